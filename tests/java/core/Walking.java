import java.lang.StackWalker.Option;
import java.lang.invoke.*;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;

/** {@code StackWalker}, other threads' traces, and who counts as the caller. */
public class Walking {
    static final StackWalker WALKER = StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE);

    static <T> T below(int depth, Callable<T> body) throws Exception { return depth == 0 ? body.call() : below(depth - 1, body); }

    static long depth() { return WALKER.walk(frames -> frames.filter(f -> f.getMethodName().equals("below")).count()); }

    static List<String> shown(StackTraceElement[] trace) {
        return Arrays.stream(trace).filter(e -> e.isNativeMethod() || e.getMethodName().equals("below")).map(e -> e.toString()).toList();
    }

    static class Asking { public static Class<?> caller() { return WALKER.getCallerClass(); } }

    public static void main(String[] args) throws Throwable {
        Check.value("frames", () -> below(1, () -> WALKER.walk(frames -> frames.map(f -> Arrays.asList(f.getClassName(),
            f.getMethodName(), f.getDescriptor(), f.getLineNumber(), f.getByteCodeIndex(), f.getFileName(), f.isNativeMethod())).toList())));
        for (int n : new int[] {0, 1, 2, 3, 4, 5, 6, 7, 8, 20, 50, 300}) Check.value("depth " + n, () -> below(n, Walking::depth));
        Check.value("a walk within a walk", () -> below(40, () -> WALKER.walk(frames ->
            frames.filter(f -> f.getMethodName().equals("below")).mapToLong(f -> depth()).sum())));
        Check.value("a walk that throws", () -> WALKER.walk(frames -> { throw new IllegalStateException("stop"); }));
        Check.value("a closed walk", () -> WALKER.walk(frames -> frames).count());
        Check.value("hidden frames", () -> StackWalker.getInstance(Option.SHOW_HIDDEN_FRAMES)
            .walk(frames -> frames.anyMatch(f -> f.getClassName().contains("$$Lambda"))));
        Check.value("direct caller", () -> Asking.caller());
        Check.value("reflective caller", () -> Asking.class.getMethod("caller").invoke(null));
        MethodHandle caller = MethodHandles.lookup().findStatic(Asking.class, "caller", MethodType.methodType(Class.class));
        Check.value("caller through a handle", () -> caller.invoke());
        Check.value("sensitive method, by reflection", () ->
            ((MethodHandles.Lookup) MethodHandles.class.getMethod("lookup").invoke(null)).lookupClass());

        CountDownLatch started = new CountDownLatch(1), release = new CountDownLatch(1);
        Thread other = new Thread(() -> Check.action("other", () -> below(2, () -> { started.countDown(); release.await(); return 0; })));
        Check.value("unstarted thread", () -> other.getStackTrace());
        other.start();
        started.await();
        while (other.getState() != Thread.State.WAITING) Thread.sleep(1);
        Check.value("waiting thread", () -> shown(other.getStackTrace()));
        Check.value("among all threads", () -> shown(Thread.getAllStackTraces().get(other)));
        release.countDown();
        other.join();
        Check.value("ended thread", () -> other.getStackTrace());
    }
}
