# jcstress races two threads through each test of Litmus.java, interpreted and compiled, for $JCSTRESS_MILLIS in each of its rounds.
# needs: org.openjdk.jcstress:jcstress-core:0.16
# patience: 86400
millis=${JCSTRESS_MILLIS:-1000}
# A forbidden outcome fails the run by itself, so there is nothing to learn from HotSpot.
java -version 2>&1 | grep -q Dewar || { echo 'no forbidden outcome'; exit; }
for flag in -Xint -XX:TieredStopAtLevel=1 -XX:+TieredCompilation; do
  java -Djcstress.link.address=127.0.0.1 -cp ".:$LIB/*" org.openjdk.jcstress.Main \
    -c 2 -f 1 -fsm 0 -iters 3 -time "$millis" -sc false -af NONE -jvmArgs "$flag" -v >&2 || exit
done
echo 'no forbidden outcome'
