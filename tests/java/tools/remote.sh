# modes: mixed
# Remote JMX starts when the command line asks for it, and jstatd serves the counters. All listens on loopback.
. "$HERE/support/lib.sh"
compile Target.java Loopback.java
read -r jmx_port jstatd_port < <("$JAVA" Loopback)
loopback=(-Xshare:off -Djava.system.class.loader=Loopback -cp .)
agent=-Dcom.sun.management.jmxremote

start "${loopback[@]}" "$agent".{port="$jmx_port",host=127.0.0.1,authenticate=false,ssl=false,local.only=false} Target
fact "a remote client reaches it" test "$("$JAVA" Loopback "$jmx_port")" = "$PID"
tool jcmd "$PID" ManagementAgent.status | grep -E '^(Agent|Connection Type)'
tool jcmd "$PID" ManagementAgent.stop > /dev/null
fact "it still does after the agent has stopped" "$JAVA" Loopback "$jmx_port" 2> /dev/null

mkfifo jstatd-says
"$JAVA" "${loopback[@]}" -m jdk.jstatd/sun.tools.jstatd.Jstatd -p "$jstatd_port" > jstatd-says 8>&- 9<&- &
exec 7< jstatd-says
read -r -t 40 <&7 && echo "${REPLY%% (*}"
tool jstat -class "$PID@127.0.0.1:$jstatd_port" | awk 'NR == 2 { print "classes through jstatd:", ($1 > 300) }'
kill $!
stop
