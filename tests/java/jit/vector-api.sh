# modes: mixed
# timeout: 1800
# Optimised code gives what the Vector API's own Java code gives, with AVX-512 and with AVX2. VECTOR_PERIOD=1 takes every case.
flags=(--add-modules=jdk.incubator.vector -Xbatch -XX:Tier3InvocationThreshold=10 -XX:Tier4InvocationThreshold=40 -XX:+VerifyIR)
export DEWAR_CACHE=off
"$JAVA_HOME/bin/javac" -nowarn "${flags[0]}" -d . "$HERE/support/VectorApi.java" || exit
"$JAVA" "${flags[0]}" -XX:TieredStopAtLevel=1 VectorApi "${VECTOR_PERIOD:-24}" > expected || exit
grep -q 'Species\[double' expected || exit
for level in 3 2; do
  "$JAVA" "${flags[@]}" -XX:UseAVX=$level VectorApi "${VECTOR_PERIOD:-24}" | diff expected - && echo "the same at level $level"
done
