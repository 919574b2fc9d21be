// jdk: 21+
// flags: -Djdk.virtualThreadScheduler.parallelism=2

import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** Frames that are parked while the heap moves, their code is invalidated, and their classes could be unloaded. */
public class Continuations {
    static class Shape { int sides() { return 3; } }
    static class Square extends Shape { @Override int sides() { return 4; } }

    static volatile Shape shape = new Shape();
    static volatile boolean stop;

    static void pause(boolean really) { if (really) LockSupport.park(); }

    /** It is compiled while `sides` has one target, and is parked when that ends. */
    static long speculate(boolean really, double scale) {
        int[] local = {7};
        pause(really);
        return (long) (shape.sides() * scale) + local[0];
    }

    static long many(int depth, long a, double b, String c, int d, float e, Object f, long g, int[] h, double i, String j) {
        if (depth == 0) Thread.yield();
        long below = depth == 0 ? 0 : many(depth - 1, a + 1, b + 1, c + "x", d, e, f, g, new int[] {depth}, i, j);
        return below + a + (long) b + c.length() + d + (long) e + f.toString().length() + g + h[0] + (long) i + j.length();
    }

    public static class Visitor implements LongSupplier {
        @Override public long getAsLong() { return stay(); }
        static long stay() { LockSupport.park(); return 42; }
    }

    static class Own extends ClassLoader {
        Class<?> visitor() throws Exception {
            try (InputStream in = getSystemResourceAsStream("Continuations$Visitor.class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(null, bytes, 0, bytes.length);
            }
        }
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static List<String> names(StackTraceElement[] trace) {
        return Stream.of(trace).filter(it -> it.getClassName().equals("Continuations")).map(StackTraceElement::getMethodName)
            .filter(name -> !name.startsWith("lambda")).toList();
    }

    static void spin(Semaphore started) {
        started.release();
        while (!stop) Thread.onSpinWait();
    }

    public static void main(String[] args) throws Exception {
        AtomicLong sum = new AtomicLong();
        Thread speculator = Thread.startVirtualThread(() -> {
            for (int i = 0; i < 60_000; i++) {
                if (i % 1000 == 0) LockSupport.unpark(Thread.currentThread());
                speculate(i % 1000 == 0, 1.5);
            }
            sum.set(speculate(true, 2.5));
        });
        await(speculator, Thread.State.WAITING);
        Check.value("parked in", () -> names(speculator.getStackTrace()));
        shape = (Shape) Class.forName("Continuations$Square").getDeclaredConstructor().newInstance();
        System.gc();
        LockSupport.unpark(speculator);
        speculator.join();
        Check.value("after a new subclass", sum::get);

        sum.set(0);
        List<Thread> threads = new ArrayList<>();
        for (int t = 0; t < 20; t++) {
            threads.add(Thread.startVirtualThread(() -> {
                for (int i = 0; i < 300; i++) sum.addAndGet(many(i % 12, i, 0.5, "", 3, 4f, List.of(i), 1L << 40, new int[1], 9, "j"));
            }));
        }
        for (Thread thread : threads) thread.join();
        Check.value("arguments of every kind", sum::get);

        Own loader = new Own();
        WeakReference<Own> weak = new WeakReference<>(loader);
        LongSupplier[] once = {(LongSupplier) loader.visitor().getConstructor().newInstance()};
        Thread visitor = Thread.startVirtualThread(() -> sum.set(take(once).getAsLong()));
        loader = null;
        await(visitor, Thread.State.WAITING);
        for (int i = 0; i < 3; i++) System.gc();
        Check.value("a parked frame keeps its loader", () -> weak.get() != null);
        LockSupport.unpark(visitor);
        visitor.join();
        for (int i = 0; i < 20 && weak.get() != null; i++) System.gc();
        Check.value("and then lets it go", () -> sum.get() + " " + (weak.get() == null));

        Semaphore started = new Semaphore(0);
        Thread spinner = Thread.startVirtualThread(() -> spin(started));
        started.acquire();
        Check.value("running in", () -> names(spinner.getStackTrace()));
        Check.value("carriers show their own frames", () -> Thread.getAllStackTraces().values().stream()
            .noneMatch(trace -> names(trace).contains("spin")));
        stop = true;
        Thread.startVirtualThread(() -> Check.value("a walk ends with the thread", () ->
            StackWalker.getInstance().walk(frames -> frames.reduce((newer, older) -> older)).get().getClassName())).join();
    }

    static LongSupplier take(LongSupplier[] once) {
        LongSupplier supplier = once[0];
        once[0] = null;
        return supplier;
    }
}
