# modes: mixed
# A heap above 32 GB has larger reference units. The programs touch little of it, and run twice to meet the cache.
cat > Main.java <<'END'
public class Main {
    public static void main(String[] args) {
        System.out.println(Runtime.getRuntime().maxMemory() >> 30 >= Long.parseLong(args[0]) * 9 / 10);
    }
}
END
"$JAVA_HOME/bin/javac" -d . -sourcepath "$HERE/../../support" Main.java "$HERE"/{Shapes,StorePaths,IdentityAndLocks}.java \
    "$HERE/../jit/VectorLoops.java" || exit
for size in 40 40 200; do
    "$JAVA" -Xmx${size}g Main $size
    "$JAVA" -Xmx${size}g StorePaths
done
for program in Shapes IdentityAndLocks VectorLoops; do "$JAVA" -Xmx100g $program; done
