# modes: mixed
# Dewar's own views: profile, explain, top, and the attributes that say how hot a VM is.
. "$HERE/support/lib.sh"
compile Busy.java
ctl=$(dirname "$DEWAR")/dewarctl
heaviest() { awk '{ print $NF, $0 }' "$1" | sort -rn | head -1 | sed -E 's/^[0-9]+ | [0-9]+$//g'; }

"$ctl" profile -o time -- -Xbatch Busy 600 | tail -2
heaviest time.txt
fact "the graph has it" grep '<title>Busy.heavy ' time.svg
"$ctl" profile -o time -- Busy 1 2>&1
"$ctl" explain Busy | grep -E '^(Busy|JDK image)|No code was stored' | sed -E 's/ +[0-9][0-9.]*/ N/g'
"$ctl" explain Other 2>&1 | sed "s#$DEWAR_CACHE#CACHE#"
"$JAVA" Busy 1 bean | tail -2

start Busy 100000 $'\e[2J'
until "$ctl" top --json --interval 100 "$PID" 2> /dev/null | grep -q '"optimised":\(1\|0\.[5-9]\)'; do :; done
"$ctl" top --interval 100 "$PID" | sed -n "1s/^$PID */PID /p"
echo "listed: $("$ctl" top --interval 100 | grep -c "^ *$PID ")"
"$ctl" profile --alloc --for 1 -o space "$PID" > /dev/null
heaviest space.txt
kill "$PID"
stop
