# modes: mixed
# timeout: 120
# A client attaches by pid, starts the management agent and connects over loopback, as JConsole does.
. "$HERE/support/lib.sh"
compile Target.java JmxClient.java
start -Xmx128m -Dcolour=teal -cp . Target
ask loopback
ask retain
ask deadlock
"$JAVA_HOME/bin/java" -XX:TieredStopAtLevel=1 -cp . JmxClient "$PID"
echo "client exit $?"
stop
