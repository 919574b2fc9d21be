# modes: mixed
# A panic in the compiler costs that compilation and no more.
cat > Main.java <<'END'
public class Main {
    static int step(int x) { return x < 0 ? -x : x * 31 + 7; }
    public static void main(String[] args) {
        int x = 0;
        for (int i = 0; i < 100_000; i++) x = step(x);
        System.out.println(x);
    }
}
END
"$JAVA_HOME/bin/javac" Main.java || exit
DEWAR_CACHE=off "$JAVA" -Xbatch -XX:FailCompilation=1 -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Main::* \
    -XX:+PrintCompilation Main | grep -oE 'SKIPPED: Fault|^-?[0-9]+$'
