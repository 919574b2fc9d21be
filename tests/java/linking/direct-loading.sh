# modes: mixed stress
# Classes that Dewar finds by itself have the packages, sealing, signers, code sources and errors that the JDK's loaders
# give them, on an empty cache and on a filled one.
tool() { "$JAVA_HOME/bin/$1" -J-XX:TieredStopAtLevel=1 "${@:2}" >&2 || exit 99; }
source_file() { mkdir -p "$(dirname "src/$1")"; echo "$2" > "src/$1.java"; }
for class in open/A open/B sealed/A sealed/B far/A signed/A signed/B late/A late/B versioned/A versioned/B loose/A gone/A; do
    source_file $class "package ${class%/*}; public class ${class#*/} { }"
done
source_file broken/A 'package broken; public class A extends gone.A { }'
cat > src/Main.java <<'END'
import java.io.File;
import java.lang.reflect.Field;
import java.net.*;
import java.nio.file.*;
import java.security.CodeSource;
import java.util.*;

public class Main {
    static final String HERE = new File("").getAbsolutePath();

    static void show(ClassLoader loader, String name, boolean byVm) {
        String text;
        try {
            Class<?> c = byVm ? Class.forName(name, false, loader) : loader.loadClass(name);
            Package p = c.getClassLoader().getDefinedPackage(c.getPackageName());
            CodeSource source = c.getProtectionDomain().getCodeSource();
            text = Arrays.asList(c.getClassLoader().getName(), c.getModule().getName(), source.getLocation(), source.getCodeSigners() != null,
                c.getSigners() != null, p.isSealed(), p.getImplementationVersion(), p.getSpecificationTitle(),
                Arrays.stream(c.getFields()).map(Field::getName).filter(n -> n.startsWith("v")).toList()).toString();
        } catch (Throwable thrown) {
            text = thrown + " " + thrown.getCause() + (loader.getName() == "app" && thrown instanceof Exception ? thrown.getStackTrace()[0] : "");
        }
        System.out.println(name + ": " + text.replace(HERE, ""));
    }

    static void showAll(ClassLoader loader, boolean byVm) {
        for (String name : List.of("open.A", "open.B", "sealed.A", "sealed.B", "far.A", "signed.A", "signed.B", "versioned.A", "versioned.B",
                "loose.A", "broken.A", "no.Such", "open.a", "java.sql.Date", "java.sql.Absent", "com.sun.tools.javac.Main")) {
            show(loader, name, byVm);
        }
    }

    static class Extensible extends URLClassLoader {
        Extensible(URL[] urls) { super("extensible", urls, null); }
        void add(String file) throws Exception { addURL(new File(file).toURI().toURL()); }
    }

    public static void main(String[] args) throws Exception {
        showAll(Main.class.getClassLoader(), args.length == 0);
        System.out.println(Class.forName(Main.class.getModule(), "late.A"));
        List<URL> urls = new ArrayList<>();
        for (String file : System.getProperty("java.class.path").split(":")) urls.add(new File(file).toURI().toURL());
        for (boolean byVm : List.of(true, false)) {
            showAll(new URLClassLoader("url", urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader()), byVm);
        }
        Extensible loader = new Extensible(new URL[0]);
        show(loader, "late.A", true);
        Files.copy(Path.of("late.jar"), Path.of("moving.jar"), StandardCopyOption.REPLACE_EXISTING);
        loader.add("moving.jar");
        show(loader, "late.A", true);
        Files.delete(Path.of("moving.jar"));
        show(loader, "late.B", true);
        loader.add("main.jar");
        loader.close();
        show(loader, "open.A", true);
    }
}
END
tool javac -d all $(find src -name '*.java')
for version in 11 99; do
    source_file v$version/A "package versioned; public class A { public int v$version; }"
    tool javac -d main/META-INF/versions/$version src/v$version/A.java
done
put() { local into=$1; shift; for class; do mkdir -p "$into/$(dirname $class)"; cp all/$class.class "$into/$class.class"; done; }
put main Main 'Main$Extensible' open/A sealed/A versioned/A versioned/B broken/A
put second open/B sealed/B signed/B
put far far/A open/A
put signed signed/A
put late late/A late/B
put 'lib/a folder' loose/A
printf '%s\n' 'Class-Path: missing.jar lib/far.jar' 'Multi-Release: true' 'Implementation-Version: 1.2' '' \
    'Name: sealed/' 'Sealed: true' 'Specification-Title: a title that is long enough to be continued on another line' > main.txt
printf '%s\n' 'Class-Path: ../main.jar a%20folder/' > far.txt
tool jar cfm main.jar main.txt $(cd main && for part in *; do [ $part = META-INF ] || echo -C main $part; done)
mkdir versions && mv main/META-INF versions
cat > AddVersions.java <<'END'
import java.nio.file.*;
class AddVersions {
    public static void main(String[] args) throws Exception {
        try (var jar = FileSystems.newFileSystem(Path.of("main.jar")); var files = Files.walk(Path.of("versions"))) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                Path target = jar.getPath(Path.of("versions").relativize(file).toString());
                Files.createDirectories(target.getParent());
                Files.copy(file, target);
            }
        }
    }
}
END
"$JAVA_HOME/bin/java" -XX:TieredStopAtLevel=1 AddVersions.java || exit 99
tool jar cfm lib/far.jar far.txt -C far .
for name in second signed late; do tool jar cf0 $name.jar -C $name .; done
tool keytool -genkeypair -keyalg EC -alias test -dname CN=test -keystore keys -storepass test-only
tool jarsigner -keystore keys -storepass test-only signed.jar test
echo 'not a jar' > text.jar

for _ in 1 2; do "$JAVA" -cp main.jar:signed.jar:second.jar:late.jar Main; done
"$JAVA" -cp main.jar:signed.jar:second.jar:late.jar Main by-java
"$JAVA" -cp text.jar:second.jar:main.jar:signed.jar Main
