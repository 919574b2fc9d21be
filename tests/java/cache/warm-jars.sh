# modes: mixed
# Warming a fat jar runs none of its code, and a program from the jar within then needs no quick compilation.
mkdir -p classes fat/BOOT-INF/lib
cat > Work.java <<'END'
public class Work {
    static { System.out.println("initialised"); }
    static int step(int i) { return i % 3 == 0 ? i / 3 : i * 3 + 1; }
    public static void main(String[] args) {
        int sum = 0;
        for (int i = 0; i < 1000; i++) sum += step(i);
        System.out.println(sum);
    }
}
END
"$JAVA_HOME/bin/javac" -d classes Work.java || exit
"$JAVA_HOME/bin/jar" -c -f fat/BOOT-INF/lib/work.jar -C classes .
"$JAVA_HOME/bin/jar" -c -f fat.jar -C fat .
ctl=$(dirname "$DEWAR")/dewarctl
"$ctl" warm fat.jar 2> /dev/null
"$JAVA" -Xbatch -XX:+PrintCompilation -cp classes Work | grep -E 'Work::step|^[0-9a-z]+$'
"$ctl" warm missing.jar 2>&1 | grep -o '^cannot read missing.jar'
