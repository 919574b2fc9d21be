# modes: mixed
# A class that an earlier run verified asks its loader for the same classes, fails when they no longer fit, and leaves
# nothing of its content in the cache.
compile() { "$JAVA_HOME/bin/javac" -J-XX:TieredStopAtLevel=1 "$@" || exit 99; }
cat > Main.java <<'END'
import java.nio.file.*;

public class Main extends ClassLoader {
    static String[] folders;

    @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
        System.out.print(name + " ");
        for (String folder : folders) {
            try {
                byte[] bytes = Files.readAllBytes(Path.of(folder, name.replace('.', '/') + ".class"));
                return defineClass(name, bytes, 0, bytes.length);
            } catch (java.io.IOException absent) { }
        }
        throw new ClassNotFoundException(name);
    }

    public static void main(String[] args) throws Exception {
        folders = args;
        try {
            System.out.println(Class.forName("Hushed", true, new Main()).getField("WORD").get(null).hashCode());
        } catch (LinkageError error) {
            System.out.println(error.getClass());
        }
    }
}
END
mkdir -p one/p two three/p
echo 'public class Hushed extends p.Parent {
    public static String WORD = "swordfish";
    static Animal animal;
    static Face face;
    static int use(Cat cat, Absent absent, p.Parent other) { animal = cat; face = absent; return other.count; } }
class Animal { } class Cat extends Animal { } interface Face { } class Absent implements Face { }' > one/Hushed.java
echo 'package p; public class Parent { public int count; }' > one/p/Parent.java
echo 'class Cat { }' > two/Cat.java
echo 'package p; public class Parent { protected int count; }' > three/p/Parent.java
compile Main.java
compile one/Hushed.java one/p/Parent.java
compile two/Cat.java
compile three/p/Parent.java
rm one/Absent.class
for folders in one one 'two one' 'three one' one; do "$JAVA" Main $folders; done
rm one/Face.class
"$JAVA" Main one
echo "files that tell: $(grep -rla swordfish "$DEWAR_CACHE" 2> /dev/null | wc -l)"
