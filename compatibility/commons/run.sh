# The published tests of Commons Lang and Commons Collections. Those that need their sources' files fail on both VMs.
# needs: org.apache.commons:commons-lang3:3.18.0 org.apache.commons:commons-lang3:3.18.0:tests
# needs: org.apache.commons:commons-collections4:4.5.0 org.apache.commons:commons-collections4:4.5.0:tests
# needs: org.junit.platform:junit-platform-console:1.13.4 org.junit.jupiter:junit-jupiter:5.13.4 org.junit-pioneer:junit-pioneer:1.9.1
# needs: org.junit.platform:junit-platform-launcher:1.13.4
# needs: org.easymock:easymock:5.6.0 org.apache.commons:commons-text:1.13.1 commons-io:commons-io:2.19.0
# needs: commons-codec:commons-codec:1.18.0 org.openjdk.jmh:jmh-core:1.37 org.hamcrest:hamcrest:3.0
for jar in "$LIB"/*-tests.jar; do
    java -Xmx2g --add-opens=java.base/java.{lang,lang.reflect,util,time,time.chrono}=ALL-UNNAMED -cp "$LIB/*" \
        org.junit.platform.console.ConsoleLauncher execute --scan-classpath "$jar" -n '.*Test' --details=summary --disable-ansi-colors > log
    grep -E '^  JUnit Jupiter:' log | sort
    grep -E 'tests (successful|failed)' log || exit
done
