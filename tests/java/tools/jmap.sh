# modes: mixed
# jmap counts live instances exactly and writes a heap dump in HPROF format.
. "$HERE/support/lib.sh"
compile Target.java
start -Xmx128m -cp . Target
rows() { awk '$4 ~ /Target\$(Foo|Litter)/ { print $4, $2, ($3 >= $2 * 8 && $3 <= 20000 + $2 * 64 ? "plausible size" : "odd size") }' histogram | sort | paste -s -d ','; }

ask foos
ask retain
tool jmap -histo:live "$PID" > histogram
echo "exit $?: $(rows)"
echo "largest: $(awk '$1 == "1:" { print $4, ($3 > 32000000) }' histogram)"
fact "sorted by size, and the total adds up" awk '$1 ~ /^[0-9]+:$/ { if (n && $3 > last) bad = 1; last = $3; n += $2 } $1 == "Total" { total = $2 } END { exit bad || !n || n != total }' histogram
ask release
ask foos
ask foos
tool jmap -histo:live "$PID" > histogram
echo "released, then made twice: $(rows)"
tool jmap -histo "$PID" > histogram
echo "without a collection: $(rows)"

tool jmap -dump:live,format=b,file=heap.hprof "$PID" > /dev/null
echo "dump exit $?, header $(head -c 18 heap.hprof)"
fact "it names the class" grep -a -F 'Target$Foo' heap.hprof
echo "big-endian copies of Foo's field, at least one for each instance: $(($(LC_ALL=C grep -a -o -P '\x01\x23\x45\x67\x89\xab\xcd\xef' heap.hprof | wc -l) >= 2468))"
before=$(cksum < heap.hprof)
tool jmap -dump:live,format=b,file=heap.hprof "$PID" > /dev/null
fact "an existing file is left alone" test "$before" = "$(cksum < heap.hprof)"
stop
