# modes: int mixed
# The trace shows each instruction of the chosen methods, with the frame as it leaves it.
cat > Traced.java <<'END'
public class Traced {
    static long scale(int count, String text) {
        try {
            return 10L / count + text.length();
        } catch (ArithmeticException e) {
            return -1;
        }
    }
    public static void main(String[] args) {
        System.out.println(scale(2, "a\n") + scale(0, null));
    }
}
END
"$JAVA_HOME/bin/javac" Traced.java || exit
"$JAVA" -XX:+TraceBytecodes -XX:TraceMethods=Traced::scale Traced
