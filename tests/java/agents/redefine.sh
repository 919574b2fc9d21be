# Redefinition: every kind of caller reaches the new body, old frames go on in the old one, bad classes are refused, and code
# from the cache is never that of another version.
# runs: 3
cat > Main.java <<'END'
import java.lang.instrument.*;
import java.lang.invoke.*;
import java.nio.file.*;
import java.security.ProtectionDomain;
import java.util.concurrent.*;
import java.util.function.*;

public class Main {
    static Instrumentation tool;
    static final MethodHandle HANDLE;
    static {
        try {
            HANDLE = MethodHandles.lookup().findVirtual(Subject.class, "virtual", MethodType.methodType(int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public static void premain(String options, Instrumentation given) {
        tool = given;
    }

    static ClassDefinition read(String version, Class<?> type) throws Exception {
        return new ClassDefinition(type, Files.readAllBytes(Path.of(version, type.getName() + ".class")));
    }

    static void become(String version) throws Exception {
        tool.redefineClasses(read(version, Subject.class), read(version, Shape.class));
    }

    static long hot(Subject subject, Shape shape, IntSupplier reference) throws Throwable {
        long sum = 0;
        for (int i = 0; i < 100_000; i++) {
            sum += Subject.fixed() + subject.virtual() + shape.sides() + reference.getAsInt() + (int) HANDLE.invokeExact(subject);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        Subject subject = new Subject() {};
        IntSupplier reference = subject::virtual, oldLambda = subject.lambda();
        var reflected = Subject.class.getMethod("virtual");
        var running = CompletableFuture.supplyAsync(Subject::spin, task -> new Thread(task).start());
        Subject.started.await();
        for (String version : args) {
            become(version);
            System.out.println(version + ": " + hot(subject, subject, reference) + " " + reflected.invoke(subject) + " "
                + oldLambda.getAsInt() + " " + subject.lambda().getAsInt() + " " + subject.text(3) + " " + subject.line());
        }
        Subject.stops = true;
        System.out.println("old frame: " + running.get());
        System.out.println("under itself: " + Subject.around(() -> { become("two"); return Subject.fixed(); }));

        for (String bad : new String[] {"field", "method", "deleted", "modifier", "parent"}) {
            try {
                tool.redefineClasses(read("one", Shape.class), read(bad, Subject.class));
            } catch (UnsupportedOperationException e) {
                System.out.println(bad + ": " + e.getMessage());
            }
        }
        byte[] good = read("one", Subject.class).getDefinitionClassFile(), unverifiable = good.clone();
        for (int i = 0; i + 3 < good.length; i++) {
            // sipush 1000; ireturn becomes areturn.
            if (good[i] == 0x11 && good[i + 1] == 3 && good[i + 2] == (byte) 0xe8 && good[i + 3] == (byte) 0xac) unverifiable[i + 3] += 4;
        }
        for (byte[] bytes : new byte[][] {java.util.Arrays.copyOf(good, 99), unverifiable, read("one", Shape.class).getDefinitionClassFile()}) {
            try {
                tool.redefineClasses(new ClassDefinition(Subject.class, bytes));
            } catch (LinkageError e) {
                System.out.println(e.getClass());
            }
        }
        System.out.println("still two: " + Subject.fixed() + " " + subject.sides());

        tool.addTransformer(new ClassFileTransformer() {
            @Override public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                if (old != java.util.Optional.class) return null;
                var latin = java.nio.charset.StandardCharsets.ISO_8859_1;
                return new String(bytes, latin).replace("No value present", "Nothing is there").getBytes(latin);
            }
        }, true);
        tool.retransformClasses(java.util.Optional.class, Object.class, String.class, Thread.class);
        try {
            java.util.Optional.empty().get();
        } catch (RuntimeException e) {
            System.out.println(e.getMessage());
        }
    }
}
END
cat > template <<'END'
import java.util.concurrent.*;
import java.util.function.*;

interface Shape { default int sides() { return 30N; } }

public class Subject implements Shape {
    static volatile boolean stops;
    static final CountDownLatch started = new CountDownLatch(1);
    private int secret = 5;
    //FIRST
    static int fixed() { return N000; }
    public int virtual() { return secret * N; }
    IntSupplier lambda() { int captured = N; return () -> captured * 10 + N; }
    String text(int n) { return "version N " + n; }
    int line() { return new Throwable().getStackTrace()[0].getLineNumber(); }
    static int around(Callable<Integer> work) throws Exception { return work.call() + "N".charAt(0) + Integer.parseInt("N00000"); }
    static String spin() {
        started.countDown();
        while (!stops) Thread.onSpinWait();
        Supplier<String> late = () -> "lambda N";
        return "body N, " + late.get() + ", " + fixed() + ", " + new StringBuilder("unresolved N");
    }
    //LAST
}
END
variant() {
    mkdir "$1" && sed -E "s/N([^a-zA-Z]|$)/$2\1/g; $3" template > "$1/Subject.java"
    sources+=("$1")
}
variant one 1
variant two 2 's|//FIRST|\n\n|'
variant field 1 's|//LAST|int more;|'
variant method 1 's|//LAST|void more() {}|'
variant deleted 1 '/int line/d'
variant modifier 1 's/public int virtual/public final int virtual/'
variant parent 1 's/implements Shape/implements Shape, Cloneable/'
cat > Build.java <<'END'
public class Build {
    public static void main(String[] args) {
        var javac = javax.tools.ToolProvider.getSystemJavaCompiler();
        for (String version : args) javac.run(null, null, null, version + "/Subject.java");
        javac.run(null, null, null, "-cp", "one", "Main.java");
    }
}
END
printf 'Premain-Class: Main\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n' > manifest
"$JAVA_HOME/bin/java" Build.java "${sources[@]}" && "$JAVA_HOME/bin/jar" cfm agent.jar manifest || exit
"$JAVA" -javaagent:agent.jar -cp .:one Main one two one
"$JAVA" -javaagent:agent.jar -cp .:one Main two one
