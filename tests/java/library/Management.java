import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.ThreadInfo;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import sun.misc.Signal;

/** Deadlocks, thread information, pools, flags and signal handlers. */
public class Management {
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static Object sink;

    interface Body { void run() throws Exception; }

    static Thread daemon(String name, Body body) {
        Thread thread = new Thread(() -> { try { body.run(); } catch (Exception e) { throw new Error(e); } }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void deadlocks() throws Exception {
        System.out.println("no deadlock: " + THREADS.findDeadlockedThreads());
        StringBuilder monitor = new StringBuilder();
        ReentrantLock lock = new ReentrantLock();
        CyclicBarrier both = new CyclicBarrier(2);
        daemon("parked", () -> { synchronized (monitor) { both.await(); lock.lock(); } });
        daemon("blocked", () -> { lock.lock(); both.await(); synchronized (monitor) { sink = monitor; } });
        while (THREADS.findDeadlockedThreads() == null) Thread.sleep(1);
        System.out.println("among monitors alone: " + THREADS.findMonitorDeadlockedThreads());
        Arrays.stream(THREADS.getThreadInfo(THREADS.findDeadlockedThreads(), true, true)).map(Management::describe).sorted().forEach(System.out::println);
    }

    static String describe(ThreadInfo info) {
        return List.of(info.getThreadName(), info.getThreadState(), info.getLockInfo().getClassName(), info.getLockOwnerName(),
            info.getLockedMonitors().length, info.getLockedSynchronizers().length, info.getStackTrace()[0].getClassName()).toString();
    }

    public static void main(String[] args) throws Exception {
        deadlocks();
        long before = THREADS.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 1000; i++) sink = new byte[10_000];
        System.out.println("megabytes allocated: " + (THREADS.getCurrentThreadAllocatedBytes() - before) / 1_000_000);

        System.gc();
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            pool.resetPeakUsage();
            if (pool.getMemoryManagerNames().length == 0 || pool.getUsage().getUsed() > pool.getPeakUsage().getCommitted()) System.out.println("odd: " + pool.getName());
        }
        System.out.println("last collection: " + ManagementFactory.getPlatformMXBeans(com.sun.management.GarbageCollectorMXBean.class).stream()
            .anyMatch(bean -> bean.getLastGcInfo() != null && !bean.getLastGcInfo().getMemoryUsageAfterGc().isEmpty()));
        HotSpotDiagnosticMXBean flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        System.out.println(flags.getVMOption("ObjectAlignmentInBytes").getValue() + " " + flags.getVMOption("DisableExplicitGC").getValue());
        try { flags.getVMOption("Absent"); } catch (IllegalArgumentException e) { System.out.println(e.getMessage()); }

        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        for (ObjectName name : server.queryNames(new ObjectName("java.lang:*"), null)) {
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
                try { server.getAttribute(name, attribute.getName()); } catch (RuntimeException e) {
                    if (!(e.getCause() instanceof UnsupportedOperationException)) System.out.println(name + " " + attribute.getName() + " " + e);
                }
            }
        }

        CyclicBarrier handled = new CyclicBarrier(2);
        Signal.handle(new Signal("USR1"), signal -> daemon("handler", () -> { System.out.println("handled " + signal); handled.await(); }));
        Signal.raise(new Signal("USR1"));
        handled.await();
        try { Signal.handle(new Signal("SEGV"), signal -> { }); } catch (IllegalArgumentException e) { System.out.println(e.getMessage()); }
    }
}
