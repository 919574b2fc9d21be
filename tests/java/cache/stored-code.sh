# modes: mixed
# Compiled code outlasts its process, also under a custom loader, and never outlasts a class that it inlined.
mkdir host plugin
cat > host/Host.java <<'END'
import java.nio.file.*;

public class Host {
    public static void main(String[] args) throws Exception {
        ClassLoader loader = new ClassLoader() {
            @Override
            protected Class<?> findClass(String name) throws ClassNotFoundException {
                try {
                    byte[] bytes = Files.readAllBytes(Path.of("plugin", name + ".class"));
                    return defineClass(name, bytes, 0, bytes.length);
                } catch (java.io.IOException e) {
                    throw new ClassNotFoundException(name);
                }
            }
        };
        System.out.println(loader.loadClass("Work").getMethod("run").invoke(null));
    }
}
END
cat > plugin/Work.java <<'END'
import java.util.function.IntUnaryOperator;

public class Work {
    static int step(IntUnaryOperator operator, int i) { return operator.applyAsInt(i) + 1; }
    public static long run() {
        IntUnaryOperator operator = i -> Rate.of(i);
        long sum = 0;
        for (int i = 0; i < 200_000; i++) sum += step(operator, i);
        return sum;
    }
}
END
build() {
  echo "class Rate { static int of(int i) { return i % $1; } }" > plugin/Rate.java
  "$JAVA_HOME/bin/javac" host/*.java plugin/*.java
}
run() {
  "$JAVA" -Xbatch -XX:+PrintCompilation -cp host Host > out
  echo "$1: $(tail -1 out), compiled step: $(grep -q 'Work::step' out && echo yes || echo no)"
}
build 11
run "first"
for _ in 1 2 3; do run "settling" > /dev/null; done
run "settled"
build 13
run "changed"
