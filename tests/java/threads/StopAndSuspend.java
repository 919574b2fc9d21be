// jdk: 17

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** `Thread.stop`, `suspend` and `resume`, on threads that compute, sleep, wait and park. */
@SuppressWarnings("removal")
public class StopAndSuspend {
    static final Object lock = new Object();
    static volatile long progress;

    static void count() { for (;;) progress++; }

    static void stopWhile(String name, Thread.State state, Check.Action body) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(1);
        Thread thread = new Thread(() -> Check.action(name, () -> { started.countDown(); body.run(); }));
        thread.start();
        started.await();
        long before = progress;
        while (state == Thread.State.RUNNABLE ? progress < before + 300_000 : thread.getState() != state) Thread.sleep(1);
        thread.stop();
        thread.join();
    }

    public static void main(String[] args) throws InterruptedException {
        stopWhile("computing", Thread.State.RUNNABLE, () -> { synchronized (lock) { count(); } });
        stopWhile("sleeping", Thread.State.TIMED_WAITING, () -> Thread.sleep(100_000));
        stopWhile("waiting", Thread.State.WAITING, () -> { synchronized (lock) { lock.wait(); } });
        stopWhile("parked", Thread.State.WAITING, () -> { for (;;) LockSupport.park(); });
        Check.action("itself", Thread.currentThread()::stop);

        Thread unborn = new Thread(() -> System.out.println("ran"));
        unborn.stop();
        unborn.start();
        unborn.join();

        Thread counter = new Thread(StopAndSuspend::count);
        progress = 0;
        counter.start();
        while (progress < 300_000) Thread.sleep(1);
        counter.suspend();
        long seen = progress;
        System.gc();
        Thread.sleep(20);
        Check.value("suspended", () -> progress == seen);
        counter.resume();
        while (progress == seen) Thread.sleep(1);
        counter.suspend();
        counter.stop();
        counter.join();

        Thread sleeper = new Thread(() -> { Thread.currentThread().suspend(); System.out.println("resumed"); });
        sleeper.start();
        while (sleeper.isAlive()) sleeper.resume();
    }
}
