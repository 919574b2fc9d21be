# modes: int mixed
# The appended boot class path, patched modules and a custom system loader.
run() { echo "$1:" $("$JAVA" "${@:2}" 2>/dev/null; echo "exit $?"); }
mkdir -p src/java/util patch extra
echo 'package java.util; public class Added { }' > src/java/util/Added.java
echo 'package boot; public class Extra { }' > Extra.java
cat > Find.java <<'END'
public class Find extends ClassLoader {
    public Find(ClassLoader parent) { super("own", parent); }
    public static void main(String[] args) throws Exception {
        Class<?> found = Class.forName(args[0]);
        System.out.println(found.getClassLoader() + " " + found.getModule().getName() + " " + found.getPackage().getName() + " " + getSystemClassLoader().getName());
    }
}
END
"$JAVA_HOME/bin/javac" --patch-module java.base=src -d patch src/java/util/Added.java && "$JAVA_HOME/bin/javac" -d extra Extra.java && "$JAVA_HOME/bin/javac" Find.java || exit
"$JAVA_HOME/bin/jar" cf extra.jar -C extra . || exit
run "appended directory" -Xbootclasspath/a:absent:extra Find boot.Extra
run "appended jar" -Xbootclasspath/a:extra.jar Find boot.Extra
run "patched" --patch-module java.base=patch Find java.util.Added
run "not patched" Find java.util.Added
run "system loader" -Xshare:off -Djava.system.class.loader=Find Find java.lang.String
