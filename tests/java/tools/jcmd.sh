# modes: mixed
# The diagnostic commands that operators use most.
. "$HERE/support/lib.sh"
compile Target.java
start -Xmx96m -Dcolour=teal -cp . Target first second
jcmd() { tool jcmd "$PID" "$@"; }

echo "help offers: $(jcmd help | grep -x -E 'GC\.(run|class_histogram|heap_dump|heap_info)|Thread\.print|VM\.(version|flags|uptime|command_line|system_properties)' | sort | xargs)"
ask property
echo "properties: $(jcmd VM.system_properties | grep -E '^(colour|set\.later)=' | sort | xargs)"
jcmd VM.command_line > reply
grep '^java_command:' reply
fact "jvm_args" grep -E '^jvm_args:.*-Xmx96m -Dcolour=teal' reply
fact "VM.flags gives the heap limit" grep -e '-XX:MaxHeapSize=100663296' <(jcmd VM.flags)
fact "VM.uptime" grep -x -E '[0-9]+\.[0-9]+ s' <(jcmd VM.uptime)
fact "VM.version names the JDK" grep "JDK $(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$JAVA_HOME/release")" <(jcmd VM.version)
ask weak
ask release
jcmd GC.run > /dev/null
ask cleared
echo "GC.run cleared a weak reference: $REPLY"
ask foos
echo "GC.class_histogram: $(jcmd GC.class_histogram | awk '$4 == "Target$Foo" { print $2 }')"
fact "Thread.print" grep -F 'at Target.main(Target.java:' <(jcmd Thread.print)
jcmd No.such_command > reply 2>&1
echo "unknown command: exit $?, $(grep -o 'Unknown diagnostic command' reply)"
ask churn
echo "the target carries on: $REPLY"
stop
