// modes: mixed comp
// flags: -XX:ReservedCodeCacheSize=512k -Xbatch

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Compilation goes on when the code cache has been filled many times over, and code keeps no dead loader alive. */
public class CodeChurn {
    public static class Plugin implements IntUnaryOperator {
        static final Object[] SELF = {Plugin.class};
        public int applyAsInt(int x) {
            StringBuilder text = new StringBuilder();
            for (int i = 0; i < 2; i++) text.append((char) ('a' + x % 7));
            return text.charAt(1) + SELF.length;
        }
    }

    static class Once extends ClassLoader {
        IntUnaryOperator make(byte[] bytes) throws Exception {
            return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static long drive(IntUnaryOperator plugin) {
        long sum = 0;
        for (int i = 0; i < 21_000; i++) sum += plugin.applyAsInt(i);
        return sum;
    }

    static WeakReference<Object> useOnce(byte[] bytes) throws Exception {
        Once loader = new Once();
        drive(loader.make(bytes));
        return new WeakReference<>(loader);
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = CodeChurn.class.getResourceAsStream("CodeChurn$Plugin.class").readAllBytes();
        MemoryPoolMXBean code = ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getName().equals("CodeCache")).findAny().get();

        WeakReference<Object> loader = useOnce(bytes);
        for (int i = 0; i < 20 && !loader.refersTo(null); i++) System.gc();
        System.out.println("an inlined class is unloaded: " + loader.refersTo(null));

        List<IntUnaryOperator> kept = new ArrayList<>();
        long sum = 0;
        for (int evictions = 0; evictions < 5; ) {
            long before = code.getUsage().getUsed();
            kept.add(new Once().make(bytes));
            sum += drive(kept.get(kept.size() - 1)) + drive(kept.get(kept.size() / 2));
            if (code.getUsage().getUsed() < before) evictions++;
        }
        System.out.println("each round gave " + sum / kept.size());
    }
}
