import java.lang.management.ManagementFactory;
import javax.management.ObjectName;

/** Works until its argument's milliseconds of processor time are spent. Its hot methods are inlined, and have no safepoint. */
public class Busy {
    record Litter(long a, long b) { }
    static volatile Object sink;

    static long heavy(long x) { x = (x ^ x >>> 7) * x; x = (x ^ x >>> 9) * x; x = (x ^ x >>> 11) * x; return (x ^ x >>> 13) * x; }
    static long light(long x) { return x + 1; }
    static long spin(long x) { for (int i = 0; i < 20_000; i++) x = light(heavy(x)); return x; }
    static void litter(long x) { for (int i = 0; i < 500; i++) sink = new Litter(x, i); }

    public static void main(String[] args) throws Exception {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(args[0]) * 1_000_000;
        System.out.println(ProcessHandle.current().pid());
        for (long x = 1; threads.getCurrentThreadCpuTime() < end; litter(x)) x = spin(x);
        if (args.length > 1) {
            var server = ManagementFactory.getPlatformMBeanServer();
            var bean = new ObjectName("java.lang:type=MemoryManager,name=CodeCacheManager");
            while (!((double) server.getAttribute(bean, "OptimisedShare") > 0.9)) for (int i = 0; i < 100; i++) sink = spin(i);
            for (String name : new String[] {"CacheHits", "CompilationsFromCache"}) System.out.println(name + ": " + ((long) server.getAttribute(bean, name) > 0));
        }
    }
}
