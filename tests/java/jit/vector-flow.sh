# modes: mixed
# Vectors keep their lanes through whatever happens to the optimised code that holds them.
module=--add-modules=jdk.incubator.vector
export DEWAR_CACHE=off
"$JAVA_HOME/bin/javac" -nowarn $module -d . "$HERE/support/VectorFlow.java" || exit
"$JAVA_HOME/bin/java" $module -XX:TieredStopAtLevel=1 VectorFlow > expected || exit
for flag in -XX:UseAVX=3 -XX:UseAVX=2 -XX:UseAVX=0 -XX:DeoptimizeEvery=37; do
  "$JAVA" $module -Xbatch -XX:Tier3InvocationThreshold=10 -XX:Tier4InvocationThreshold=40 -XX:+VerifyIR $flag VectorFlow |
    diff expected - && echo "the same with $flag"
done
