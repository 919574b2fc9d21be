# Guava's published tests.
# needs: com.google.guava:guava:23.0 com.google.guava:guava-testlib:23.0 com.google.guava:guava-tests:23.0:tests
# needs: com.google.truth:truth:0.31 org.mockito:mockito-core:1.8.5 org.easymock:easymock:3.0 com.google.jimfs:jimfs:1.1
# needs: com.google.caliper:caliper:1.0-beta-2 junit:junit:4.12
classes=$(jar tf "$LIB"/guava-tests-*.jar | sed -nE '/\$|Abstract[A-Za-z]*Test|PackageSanity|FallbackAtomicHelper/d; s|/|.|g; s/Test\.class$/Test/p' | sort)
for package in $(cut -d. -f4 <<< "$classes" | uniq); do
    mapfile -t tests < <(grep -F "common.$package." <<< "$classes")
    ((${#tests[@]})) || continue
    java -Xmx2g --add-opens=java.base/{java.lang,java.util,sun.security.jca}=ALL-UNNAMED -cp "$LIB/*" org.junit.runner.JUnitCore "${tests[@]}" > log
    sed -nE 's/^[0-9]+\) //p' log | sort
    echo "$package: $(grep -E '^(OK|Tests run)' log)"
done
