# modes: mixed
# jps lists a running VM with its main class or jar, arguments and flags, and forgets it afterwards.
. "$HERE/support/lib.sh"
compile Target.java
mine() { tool jps "$@" | awk -v pid="$PID" '$1 == pid { $1 = "PID"; print }'; }

start -Xmx64m -Dcolour=teal -cp . Target first second
echo "jps: $(mine)"
echo "jps -q: $(mine -q)"
echo "jps -m: $(mine -m)"
echo "jps -v: $(mine -v | tr ' ' '\n' | grep -x -e -Xmx64m -e -Dcolour=teal | xargs)"
stop
echo "after exit: [$(mine)]"

mkdir lib
tool jar -c -f lib/service.jar -e Target ./*.class
start -jar lib/service.jar
echo "jar: $(mine)"
echo "jar -l: $(mine -l)"
kill -KILL "$PID"
stop 2> /dev/null
echo "after being killed: [$(mine)]"
