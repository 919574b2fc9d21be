# --finalization=disabled, between runs that share compiled code with it.
# jdk: 21+
# modes: int mixed
cat > Main.java <<'END'
public class Main implements Cloneable {
    static volatile boolean finalized;
    static Object last;

    @Override protected void finalize() { finalized = true; }

    static void make() throws Exception { last = new Main().clone(); }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 30_000; i++) make();
        do {
            System.gc();
            System.runFinalization();
        } while (args[0].equals("enabled") && !finalized);
        System.out.println(finalized);
    }
}
END
"$JAVA_HOME/bin/javac" -nowarn Main.java 2> /dev/null || exit
for choice in disabled disabled enabled disabled; do
    "$JAVA" --finalization=$choice Main $choice
done
