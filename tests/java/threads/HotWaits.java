// jdk: 21+
// modes: mixed comp
/** Compiled code of a virtual thread waits again and again, and is interrupted or notified while its frames are away. */
public class HotWaits {
    static final Object LOCK = new Object();
    static int turn, interrupted, notified;

    static void await(int number) {
        synchronized (LOCK) {
            turn = number;
            try {
                while (turn == number) LOCK.wait();
                notified++;
            } catch (InterruptedException expected) {
                interrupted++;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        int turns = 12_000;
        Thread waiter = Thread.ofVirtual().start(() -> {
            for (int number = 1; number <= turns; number++) await(number);
        });
        for (int number = 1; number <= turns; Thread.yield()) {
            synchronized (LOCK) {
                if (turn != number) continue;
                if (number++ % 3 == 0) {
                    waiter.interrupt();
                } else {
                    turn = 0;
                    LOCK.notify();
                }
            }
        }
        waiter.join();
        System.out.println(interrupted + " " + notified);
    }
}
