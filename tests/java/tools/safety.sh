# modes: mixed
# Bad requests harm nothing, the files are private and go at exit, and the flags that shut tools out do so.
. "$HERE/support/lib.sh"
compile Target.java Client.java
ctl=$(dirname "$DEWAR")/dewarctl
published() { until [[ -s $(echo /tmp/hsperfdata_*/"$PID") ]]; do sleep 0.02; done; }

start Target
published
echo "a socket before any tool asks: $([[ -e /tmp/.java_pid$PID ]] && echo yes || echo no)"
"$ctl" explain --pid "$PID" | head -1
stat -c %A /tmp/hsperfdata_*/"$PID" "/tmp/.java_pid$PID"
"$JAVA" Client "$PID"
rm "/tmp/.java_pid$PID"
echo "after the socket was removed: $("$ctl" explain --pid "$PID" | head -1)"
stop
echo "left behind: $(find /tmp/hsperfdata_*/"$PID" "/tmp/.java_pid$PID" 2> /dev/null | wc -l)"

start -XX:+DisableAttachMechanism Target
published
"$ctl" explain --pid "$PID" 2>&1 | sed "s/$PID/PID/"
stop
"$ctl" top $$ 2>&1 | sed "s/$$/PID/"
