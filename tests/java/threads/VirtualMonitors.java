// jdk: 25+
// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/** Virtual threads leave their carriers, of which there are two, while they hold monitors, wait for them and wait on them. */
public class VirtualMonitors {
    static class Gate {}
    static class Held {}

    static final Object gate = new Gate();
    static final ScopedValue<Integer> DEPTH = ScopedValue.newInstance();
    static final ArrayDeque<Integer> buffer = new ArrayDeque<>();
    static long total;
    static boolean open;

    static class Pinned { static int value; static { synchronized (gate) { value = 1; } } }

    static Thread start(Check.Action body) {
        return Thread.startVirtualThread(() -> {
            try {
                body.run();
            } catch (Throwable thrown) {
                System.out.println("failed: " + thrown);
            }
        });
    }

    static List<Thread> start(int count, Check.Action body) { return IntStream.range(0, count).mapToObj(i -> start(body)).toList(); }

    static void await(List<Thread> threads, Thread.State state) throws InterruptedException {
        for (Thread thread : threads) while (thread.getState() != state) Thread.sleep(1);
    }

    static synchronized double add(long amount, double kept, String text) {
        long seen = total;
        if (seen % 16 == 0) Thread.yield();
        total = seen + amount;
        return kept + text.length();
    }

    static void holdAndEnter() {
        Object held = new Held();
        synchronized (held) {
            synchronized (held) {
                synchronized (gate) { total += Thread.holdsLock(held) ? 1 : 0; }
            }
            held.notify();
        }
    }

    static int overflow(int depth) {
        try {
            return ScopedValue.where(DEPTH, depth).call(() -> overflow(depth + 1));
        } catch (StackOverflowError e) {
            return DEPTH.get() == depth - 1 ? 0 : 1;
        }
    }

    public static void main(String[] args) throws Exception {
        List<Thread> blocked;
        synchronized (gate) {
            blocked = start(100, VirtualMonitors::holdAndEnter);
            await(blocked, Thread.State.BLOCKED);
            Check.value("blocked in", () -> blocked.get(0).getStackTrace()[0].getMethodName());
            Path dump = Path.of("threads.txt").toAbsolutePath();
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpThreads(dump.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
            for (String line : List.of("waiting to lock <VirtualMonitors$Gate", "locked <VirtualMonitors$Gate", "virtual BLOCKED")) {
                Check.value(line, () -> Files.readAllLines(dump).stream().filter(it -> it.contains(line)).count());
            }
            System.gc();
        }
        await(blocked, Thread.State.TERMINATED);
        Check.value("entered", () -> total);

        AtomicInteger interrupted = new AtomicInteger();
        List<Thread> waiting = start(100, () -> {
            synchronized (gate) {
                try {
                    while (!open) gate.wait();
                } catch (InterruptedException e) {
                    if (Thread.holdsLock(gate) && !Thread.interrupted() && e.getStackTrace()[0].getMethodName().equals("wait0")) interrupted.incrementAndGet();
                }
            }
        });
        await(waiting, Thread.State.WAITING);
        waiting.subList(0, 30).forEach(Thread::interrupt);
        await(waiting.subList(0, 30), Thread.State.TERMINATED);
        synchronized (gate) {
            open = true;
            gate.notifyAll();
            await(waiting.subList(30, 100), Thread.State.BLOCKED);
        }
        await(waiting, Thread.State.TERMINATED);
        Check.value("interrupted", interrupted::get);
        await(start(100, () -> { synchronized (gate) { gate.wait(3); gate.notify(); } }), Thread.State.TERMINATED);
        start(() -> Check.action("wait without the monitor", gate::wait)).join();

        total = 0;
        Check.Action adding = () -> { for (int i = 0; i < 1500; i++) if (add(1, i, "ab") != i + 2) throw new AssertionError(); };
        List<Thread> adders = start(20, adding);
        Check.action("a platform thread among them", adding);
        await(adders, Thread.State.TERMINATED);
        Check.value("total", () -> total);

        total = 0;
        List<Thread> consumers = start(10, () -> {
            for (int i = 0; i < 300; i++) {
                synchronized (buffer) {
                    while (buffer.isEmpty()) buffer.wait(i % 2);
                    total += buffer.remove();
                    buffer.notifyAll();
                }
            }
        });
        for (int i = 0; i < 3000; i++) {
            synchronized (buffer) {
                while (buffer.size() > 3) buffer.wait();
                buffer.add(i);
                buffer.notifyAll();
            }
        }
        await(consumers, Thread.State.TERMINATED);
        Check.value("consumed", () -> total);

        Thread holder = start(() -> { synchronized (gate) { LockSupport.park(); } });
        await(List.of(holder), Thread.State.WAITING);
        Thread pinned = start(() -> Check.value("pinned", () -> Pinned.value));
        await(List.of(pinned), Thread.State.BLOCKED);
        LockSupport.unpark(holder);
        pinned.join();
        start(() -> Check.value("bindings after an overflow", () -> overflow(0) + " " + DEPTH.isBound())).join();
    }
}
