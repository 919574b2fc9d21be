# modes: mixed
# A program defines its own version of a class that is in its jar. Stored code that uses the class must not load it first.
mkdir app patch
cat > app/Main.java <<'END'
import java.lang.invoke.MethodHandles;
import java.nio.file.*;

public class Main {
    static int use(boolean patched) { return patched ? Part.value() : 0; }
    public static void main(String[] args) throws Exception {
        long sum = 0;
        for (int i = 0; i < 100; i++) sum += use(false);
        MethodHandles.lookup().defineClass(Files.readAllBytes(Path.of("patch/Part.class")));
        for (int i = 0; i < 100_000; i++) sum += use(i % 2 == 0);
        System.out.println(sum);
    }
}
END
echo 'class Part { static int value() { return 1; } }' > app/Part.java
echo 'class Part { static int value() { return 2; } }' > patch/Part.java
"$JAVA_HOME/bin/javac" app/*.java && "$JAVA_HOME/bin/javac" patch/Part.java || exit
"$JAVA_HOME/bin/jar" -c -f app.jar -C app .
for _ in 1 2 3 4; do "$JAVA" -Xbatch -cp app.jar Main; done
