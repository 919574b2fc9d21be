# modes: mixed
# Call sites behave alike whether Dewar or the JDK links them, and the classes that Dewar writes pass the verifier.
"$JAVA_HOME/bin/javac" -encoding UTF-8 -sourcepath "$HERE/../../support" -d . "$HERE"/{LambdaClasses,Concatenation}.java || exit
for program in LambdaClasses Concatenation; do
    "$JAVA" -XX:-ExpandCallSites $program > by-jdk
    "$JAVA" -Xverify:all $program | cmp - by-jdk && echo "$program: alike"
done
generates() { "$JAVA" -verbose:class "$@" Concatenation | grep -q 'InnerClassLambdaMetafactory ' && echo yes || echo no; }
export DEWAR_CACHE=off
echo "the JDK's generator runs by default: $(generates)"
echo "with the flag off: $(generates -XX:-ExpandCallSites)"
echo "with one of its properties: $(generates -Djdk.internal.lambda.disableEagerInitialization=true)"
