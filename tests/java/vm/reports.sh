# modes: int mixed
# What Dewar itself writes: logs, the thread dump, warnings and the crash report.
cat > Subject.java <<'END'
public class Subject {
    static void crash() throws Exception {
        var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).putInt(8, 0);
    }
    public static synchronized void main(String[] args) throws Exception {
        switch (args[0]) {
            case "collect" -> System.gc();
            case "crash" -> crash();
            case "wait" -> { System.out.println("waiting"); System.in.read(); }
            case "exhaust" -> { for (Object[] list = null; ; ) list = new Object[] {list, new byte[1000]}; }
        }
    }
}
END
"$JAVA_HOME/bin/javac" Subject.java 2>/dev/null || exit
ulimit -c 0
numbers() { sed -E 's/[0-9]+/N/g'; }
"$JAVA" -verbose:gc Subject collect | numbers
"$JAVA" -Xlog:gc:file=gc.log:utctime,pid Subject collect && numbers < gc.log
"$JAVA" -verbose:class Subject collect | grep -E ' (java.lang.Object|Subject) ' | sed -E 's#file:.*|jrt:.*|JDK image#...#' | numbers
"$JAVA" -XX:+UseZGC -XX:+PrintFlagsFinal -Xmx64m Subject collect 2>&1 | grep -E 'warning| MaxHeapSize' | tr -s ' '

mkfifo input
"$JAVA" Subject wait < input > dump & exec 3> input
until grep -q waiting dump; do sleep 0.05; done
kill -QUIT $!
until grep -q 'Signal Dispatcher' dump; do sleep 0.05; done
exec 3>&- && wait
sed -n '/^"main"/,/^$/p' dump | grep -E 'State|Subject|locked.*Class' | sed -E 's/<0x[0-9a-f]+>//'

{ "$JAVA" -XX:ErrorFile=report Subject crash; echo "exit $?"; } 2>/dev/null
grep -oE '^SIGSEGV at address 0x8|^(Native|Java) frames|at Subject.crash\(.*\)' report
"$JAVA" -Xmx16m -XX:+ExitOnOutOfMemoryError '-XX:OnOutOfMemoryError=echo first;echo second' Subject exhaust | grep -v '^#'; echo "exit ${PIPESTATUS[0]}"
{ "$JAVA" -Xmx16m -XX:+CrashOnOutOfMemoryError Subject exhaust; echo "exit $?"; } 2>/dev/null
