# modes: mixed
# More superclasses than the stack holds are an error, after which the jar that has them still serves.
cat > Deep.java <<'END'
import java.io.FileOutputStream;
import java.util.zip.*;
public class Deep {
    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            Check.value("deepest", () -> Class.forName("C1999"));
            Check.value("shallow", () -> Class.forName("C20"));
            Check.value("resource", () -> ClassLoader.getSystemResource("C0.class") != null);
            return;
        }
        try (var jar = new ZipOutputStream(new FileOutputStream(args[0]))) {
            for (int i = 0; i < 2000; i++) {
                jar.putNextEntry(new ZipEntry("C" + i + ".class"));
                jar.write(new Asm(52, 0x21, "C" + i, i == 0 ? "~Object" : "C" + (i - 1)).bytes());
            }
        }
    }
}
END
"$JAVA_HOME/bin/javac" -d . -sourcepath "$HERE/../../support" Deep.java && "$JAVA" Deep chain.jar || exit
"$JAVA" -Xss256k -cp .:chain.jar Deep
"$JAVA" -Xss256k -Xbootclasspath/a:chain.jar Deep
