import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Starts a million virtual threads, waits until all have parked, wakes them and joins them. */
public class ManyThreads {
    static volatile boolean isWoken;

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[args.length > 0 ? Integer.parseInt(args[0]) : 1_000_000];
        CountDownLatch started = new CountDownLatch(threads.length);
        for (int i = 0; i < threads.length; i++) {
            threads[i] = Thread.startVirtualThread(() -> {
                started.countDown();
                while (!isWoken) LockSupport.park();
            });
        }
        started.await();
        isWoken = true;
        for (Thread thread : threads) LockSupport.unpark(thread);
        for (Thread thread : threads) thread.join();
        System.out.println(threads.length + " threads have ended");
    }
}
