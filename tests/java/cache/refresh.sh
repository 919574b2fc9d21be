# modes: mixed
# Stored code that is hot in a long run is profiled and compiled again; and stored code is what its facts give.
cat > Work.java <<'END'
import java.nio.file.*;

public class Work {
    static int spin(int x) {
        for (int i = 0; i < 100_000; i++) x = x % 3 == 0 ? x / 3 + i : x * 5 + 1;
        return x;
    }
    public static void main(String[] args) throws Exception {
        int sum = 0;
        for (int i = 0; i < 50; i++) sum += spin(i);
        while (args.length > 0 && !Files.readString(Path.of("log")).contains("Work.spin(int) is profiled again")) {
            for (int i = 0; i < 20; i++) spin(i);
        }
        for (int i = 0; i < 50; i++) sum += spin(i);
        System.out.println(sum);
    }
}
END
"$JAVA_HOME/bin/javac" Work.java || exit
expected=$("$JAVA_HOME/bin/java" Work)
run() { "$JAVA" -Xbatch -XX:+VerifyStoredCode -XX:+PrintCompilation "$@" > out; grep -cx -- "$expected" out; }
run Work
run Work
echo "compiled in a short run: $(grep -c ' 4 .*Work::spin' out)"
run -XX:ProfileAgainMillis=0 -Xlog:cache+code:file=log Work long
grep -q ' 4 .*Work::spin' out && echo "compiled in a long run"
