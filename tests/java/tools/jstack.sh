# modes: int mixed
# jstack shows states, frames and monitors in the layout that dump analysers parse, and finds deadlocks.
. "$HERE/support/lib.sh"
compile Target.java
start -cp . Target

# section NAME: a thread's state, its frames in Target and its monitor lines, without addresses.
section() {
    awk -v name="\"$1\" " 'index($0, name) == 1 && !seen++ { on = 1; next } /^$/ { on = 0 } on' dump |
        grep -E 'Thread.State|at Target\.[a-z]+\(|^\s*- .*\(a (Target|java.util.concurrent.locks.ReentrantLock)' |
        sed -E 's/<0x[0-9a-f]+>/<id>/; s/\s+/ /g' | paste -s -d ';'
}
ask idlers
tool jstack "$PID" > dump
echo "exit $?, deadlocks reported $(grep -c 'Java-level deadlock' dump)"
for name in main probe-waiter probe-sleeper; do echo "$name:$(section $name)"; done
fact "daemons are marked" grep -E '^"probe-waiter" .* daemon ' dump

ask deadlock
tool jstack "$PID" > dump
echo "exit $?, deadlocks reported $(grep -c 'Found one Java-level deadlock' dump); $(grep -E '^Found [0-9]+ deadlock' dump)"
for name in probe-monitor-a probe-monitor-b probe-lock-c probe-lock-d; do echo "$name:$(section $name)"; done
grep -o 'which is held by "[^"]*"' dump | sort
wanted=$(grep -m 1 -oP 'waiting to lock \K<\w+>(?= \(a Target\$Right)' dump)
fact "the monitor one thread wants is the one another locked" grep -F -- "- locked $wanted" dump
ask churn
echo "the target carries on: $REPLY"
stop
