import java.util.Arrays;
import java.util.concurrent.locks.ReentrantLock;

/** A stack overflow never strikes in the midst of a lock's own code, at whatever depth it comes. */
public class ReservedStack {
    static final Throwable[] ERRORS = new Throwable[10_000];
    static final ReentrantLock LOCK = new ReentrantLock();
    static int count;

    static void descend() {
        try {
            descend();
        } catch (StackOverflowError e) {
            try {
                LOCK.lock();
            } catch (StackOverflowError again) {
                ERRORS[count++] = again;
                throw again;
            }
        }
    }

    public static void main(String[] args) {
        LOCK.lock();
        for (int round = 0; round < 20; round++) {
            descend();
        }
        var frames = Arrays.stream(ERRORS, 0, count).flatMap(error -> Arrays.stream(error.getStackTrace()).limit(5));
        System.out.println("errors within the lock: " + frames.filter(frame -> frame.getClassName().endsWith("$Sync")).count());
    }
}
