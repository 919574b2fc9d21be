// modes: int mixed comp
// flags: -XX:+UseSerialGC -Xmx64m
import com.sun.management.*;
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** Notifications, thresholds, the frames that hold monitors, and the diagnostic beans. */
public class Beans {
    static class Outer { }
    static class Inner { }
    static class Method { synchronized void run(Object inner, boolean show) { inner(inner, show); } }

    static final BlockingQueue<Notification> NEWS = new LinkedBlockingQueue<>();
    static Object kept;

    static Notification next(String type) throws InterruptedException {
        for (;;) {
            Notification news = NEWS.poll(60, TimeUnit.SECONDS);
            if (news.getType().equals(type)) return news;
        }
    }

    static void listen(Object bean) { ((NotificationEmitter) bean).addNotificationListener((news, x) -> NEWS.add(news), null, null); }

    static void collections() throws Exception {
        ManagementFactory.getGarbageCollectorMXBeans().stream().filter(it -> it.getName().equals("MarkSweepCompact")).forEach(Beans::listen);
        System.gc();
        var news = GarbageCollectionNotificationInfo.from((CompositeData) next(GarbageCollectionNotificationInfo.GARBAGE_COLLECTION_NOTIFICATION).getUserData());
        GcInfo info = news.getGcInfo();
        System.out.println(news.getGcName() + ", " + news.getGcAction() + ", " + news.getGcCause() + ", number " + info.getId());
        System.out.println("eden shrank: " + (info.getMemoryUsageAfterGc().get("Eden Space").getUsed() < info.getMemoryUsageBeforeGc().get("Eden Space").getUsed()));
    }

    static void thresholds() throws Exception {
        listen(ManagementFactory.getMemoryMXBean());
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream().filter(it -> it.getName().equals("Tenured Gen")).findAny().get();
        old.setUsageThreshold(16 << 20);
        System.out.println("exceeded: " + old.isUsageThresholdExceeded());
        kept = new byte[20 << 20];
        System.gc();
        for (String type : List.of(MemoryNotificationInfo.MEMORY_THRESHOLD_EXCEEDED, MemoryNotificationInfo.MEMORY_COLLECTION_THRESHOLD_EXCEEDED)) {
            var news = MemoryNotificationInfo.from((CompositeData) next(type).getUserData());
            System.out.println(type + ": " + news.getPoolName() + " " + news.getCount() + " " + (news.getUsage().getUsed() > 20 << 20));
            old.setCollectionUsageThreshold(16 << 20);
            System.gc();
        }
        System.out.println("exceeded: " + old.isUsageThresholdExceeded() + ", crossings " + old.getUsageThresholdCount());
    }

    static void inner(Object inner, boolean show) {
        synchronized (inner) {
            if (!show) return;
            long[] me = {Thread.currentThread().getId()};
            for (MonitorInfo monitor : ManagementFactory.getThreadMXBean().getThreadInfo(me, true, false)[0].getLockedMonitors())
                System.out.println(monitor.getClassName() + " is held by " + monitor.getLockedStackFrame().getMethodName());
        }
    }

    static void outer(Object outer, Method method, Object inner, boolean show) { synchronized (outer) { method.run(inner, show); } }

    static void waiting() throws Exception {
        Object lock = new Object();
        Thread thread = new Thread(() -> { synchronized (lock) { try { lock.wait(); } catch (InterruptedException e) { } } });
        synchronized (lock) {
            thread.start();
            while (thread.getState() != Thread.State.BLOCKED) Thread.yield();
        }
        while (thread.getState() != Thread.State.WAITING) Thread.yield();
        ThreadInfo info = ManagementFactory.getThreadMXBean().getThreadInfo(thread.getId());
        System.out.println("blocked " + info.getBlockedCount() + ", waited " + info.getWaitedCount());
        thread.interrupt();
    }

    static void diagnostics() throws Exception {
        var flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        flags.setVMOption("HeapDumpOnOutOfMemoryError", "true");
        flags.setVMOption("HeapDumpPath", "elsewhere");
        System.out.println(flags.getVMOption("HeapDumpOnOutOfMemoryError").getValue() + " " + flags.getVMOption("HeapDumpPath").getValue());
        try { flags.setVMOption("MaxHeapSize", "1"); } catch (IllegalArgumentException e) { System.out.println("MaxHeapSize is fixed"); }

        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        String[] signature = {String[].class.getName()};
        String dump = (String) server.invoke(commands, "threadPrint", new Object[] {new String[] {"-l"}}, signature);
        System.out.println(dump.contains("at Beans.diagnostics(") + " " + dump.contains("Locked ownable synchronizers"));
        System.out.println(((String) server.invoke(commands, "vmSystemProperties", null, null)).contains("java.home="));
        try {
            server.invoke(commands, "gcClassHistogram", new Object[] {new String[] {"-nonsense"}}, signature);
        } catch (RuntimeMBeanException e) {
            System.out.println(e.getCause().getClass());
        }
    }

    public static void main(String[] args) throws Exception {
        collections();
        thresholds();
        Object outer = new Outer(), inner = new Inner();
        Method method = new Method();
        for (int i = 0; i <= 50_000; i++) outer(outer, method, inner, i % 50_000 == 0);
        waiting();
        diagnostics();
    }
}
