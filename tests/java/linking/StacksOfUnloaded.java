// modes: int
// flags: -XX:CollectEvery=200
import java.lang.management.ManagementFactory;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Another thread's stack is described correctly, even if its classes become unreachable meanwhile. */
public class StacksOfUnloaded {
    public static class Deep {
        static { down(900); }
    }

    public static void down(int depth) { if (depth > 0) down(depth - 1); else LockSupport.parkNanos(1_000_000); }

    static class Loader extends ClassLoader {
        void run(byte[] bytes) throws Exception {
            Class.forName(defineClass(null, bytes, 0, bytes.length).getName(), true, this);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Deep.class.getResourceAsStream("StacksOfUnloaded$Deep.class").readAllBytes();
        Thread[] worker = new Thread[1];
        List<Supplier<StackTraceElement[]>> ways = List.of(() -> worker[0].getStackTrace(), () -> {
            var info = ManagementFactory.getThreadMXBean().getThreadInfo(worker[0].getId(), 1000);
            return info == null ? new StackTraceElement[0] : info.getStackTrace();
        });
        for (var way : ways) {
            worker[0] = new Thread(() -> {
                for (int i = 0; i < 30; i++) {
                    try { new Loader().run(bytes); } catch (Exception e) { throw new Error(e); }
                    System.gc();
                }
            });
            worker[0].start();
            int wrong = 0;
            while (worker[0].isAlive()) {
                for (var frame : way.get()) if (frame.getClassName().endsWith("Deep") && frame.getLineNumber() != 11) wrong++;
            }
            System.out.println(wrong + " wrong");
        }
    }
}
