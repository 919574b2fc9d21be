import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Whether another thread's trace shows a lambda's hidden frame depends on the JDK, and on how it is asked for. */
public class HiddenFrames {
    static long runs(StackTraceElement[] trace) {
        return Stream.of(trace).filter(frame -> frame.getMethodName().equals("run")).count();
    }

    public static void main(String[] args) {
        Thread thread = new Thread(() -> { while (true) LockSupport.park(); });
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() != Thread.State.WAITING) Thread.onSpinWait();
        System.out.println(runs(thread.getStackTrace()) + " " + runs(Thread.getAllStackTraces().get(thread)));
    }
}
