package wide;

import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;
import org.openjdk.jmh.annotations.*;

/** Locks, and making and switching threads. */
@State(Scope.Benchmark)
public class Threading {
    private static final int TURNS = 200;
    private static final ThreadLocal<int[]> LOCAL = ThreadLocal.withInitial(() -> new int[1]);
    private static final ScopedValue<Integer> SCOPED = ScopedValue.newInstance();
    private final Object monitor = new Object();
    private final ReentrantLock lock = new ReentrantLock();
    private int count;

    private interface Blocking { void run() throws InterruptedException; }

    private static void together(Thread.Builder builder, Blocking... tasks) throws InterruptedException {
        Thread[] threads = new Thread[tasks.length];
        for (int i = 0; i < tasks.length; i++) {
            Blocking task = tasks[i];
            threads[i] = builder.start(() -> {
                try {
                    task.run();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            });
        }
        for (Thread thread : threads) thread.join();
    }

    private void takeTurns(int parity) throws InterruptedException {
        for (int i = 0; i < TURNS; i++) {
            synchronized (monitor) {
                while ((count & 1) != parity) monitor.wait();
                count++;
                monitor.notify();
            }
        }
    }

    private static void handOver(Thread.Builder builder) throws InterruptedException {
        SynchronousQueue<Integer> queue = new SynchronousQueue<>();
        together(builder, () -> { for (int i = 0; i < TURNS; i++) queue.put(i); }, () -> { for (int i = 0; i < TURNS; i++) queue.take(); });
    }

    private static void yieldBelow(int frames) {
        if (frames > 0) yieldBelow(frames - 1);
        else for (int i = 0; i < TURNS; i++) Thread.yield();
    }

    @Benchmark public int monitor() { synchronized (monitor) { return count++; } }
    @Benchmark @Threads(2) public int contendedMonitor() { return monitor(); }
    @Benchmark @Threads(8) public int crowdedMonitor() { return monitor(); }
    @Benchmark public int lock() { lock.lock(); try { return count++; } finally { lock.unlock(); } }
    @Benchmark @Threads(2) public int contendedLock() { return lock(); }
    @Benchmark public void notifyNobody() { synchronized (monitor) { monitor.notifyAll(); } }
    @Benchmark public boolean holdsLock() { return Thread.holdsLock(monitor); }
    @Benchmark public void waitAndNotify() throws Exception { together(Thread.ofPlatform(), () -> takeTurns(0), () -> takeTurns(1)); }
    @Benchmark public void waitAndNotifyVirtual() throws Exception { together(Thread.ofVirtual(), () -> takeTurns(0), () -> takeTurns(1)); }
    @Benchmark public void start() throws Exception { together(Thread.ofPlatform(), () -> {}); }
    @Benchmark public void startVirtual() throws Exception { together(Thread.ofVirtual(), () -> {}); }
    @Benchmark public void handOver() throws Exception { handOver(Thread.ofPlatform()); }
    @Benchmark public void handOverVirtual() throws Exception { handOver(Thread.ofVirtual()); }
    @Benchmark public void yieldVirtual() throws Exception { together(Thread.ofVirtual(), () -> yieldBelow(10)); }
    @Benchmark public void yieldVirtualDeep() throws Exception { together(Thread.ofVirtual(), () -> yieldBelow(100)); }
    @Benchmark public int threadLocal() { return LOCAL.get()[0]++; }
    @Benchmark public int scopedValue() { return ScopedValue.where(SCOPED, count).call(SCOPED::get); }
    @Benchmark public long clock() { return System.nanoTime() + System.currentTimeMillis(); }
    @Benchmark public Object instant() { return java.time.Instant.now(); }
}
