# modes: mixed
# The flags that steer the tiers, as -XX:+PrintCompilation shows them.
cat > Work.java <<'END'
public class Work {
    static int step(int i) { return i % 3 == 0 ? half(i) : i * 3 + 1; }
    static int half(int i) { return i < 0 ? 0 : i / 2; }
    public static void main(String[] args) throws Exception {
        int sum = step(0);
        Thread.sleep(Integer.parseInt(args[1]));
        for (int i = Integer.parseInt(args[0]); i > 0; i--) sum += step(i);
    }
}
END
"$JAVA_HOME/bin/javac" Work.java || exit
run() {
    DEWAR_CACHE=off "$JAVA" -Xbatch -XX:+PrintCompilation -XX:CompileCommand=quiet -XX:CompileCommand=exclude,Work::main "${@:3}" Work "$1" "$2"
}
tiers() { echo "$*:" $(run "$@" | grep -v 'made not' | sed -nE 's/.* ([1-4]) +Work::step .*/\1/p'); }
tiers 150 0
tiers 250 0
tiers 9000 0
tiers 9000 0 -server -XX:CICompilerCount=3
tiers 9000 0 -client
for level in 0 1 2 3; do tiers 9000 0 -XX:TieredStopAtLevel=$level; done
tiers 450 0 -XX:-TieredCompilation -XX:CompileThreshold=500
tiers 550 0 -XX:-TieredCompilation -XX:CompileThreshold=500
tiers 9000 0 -XX:CompileCommand=exclude,Work::step
tiers 250 3100 -XX:CounterHalfLifeTime=1
tiers 250 3100 -XX:CounterHalfLifeTime=1 -XX:-UseCounterDecay
run 9000 0 -XX:+PrintInlining | grep -o 'Work::half .*inline.*' | tail -1
run 9000 0 -XX:+PrintInlining -XX:CompileCommand=dontinline,Work::half | grep -o 'Work::half .*forbidden' | tail -1
