package litmus;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;

import java.lang.invoke.*;
import java.util.concurrent.atomic.AtomicLong;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** What the memory model and the class library promise of two threads. An outcome that is not listed is forbidden. */
public class Litmus {
    static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);

    @JCStressTest @State @Outcome(id = {"0, 1", "1, 0", "1, 1"}, expect = ACCEPTABLE)
    public static class VolatileStoreThenLoad {
        volatile int x, y;
        @Actor public void first(II_Result r) { x = 1; r.r1 = y; }
        @Actor public void second(II_Result r) { y = 1; r.r2 = x; }
    }

    @JCStressTest @State @Outcome(id = {"0, 1", "1, 0", "1, 1"}, expect = ACCEPTABLE)
    public static class FencedStoreThenLoad {
        int x, y;
        @Actor public void first(II_Result r) { x = 1; VarHandle.fullFence(); r.r1 = y; }
        @Actor public void second(II_Result r) { y = 1; VarHandle.fullFence(); r.r2 = x; }
    }

    @JCStressTest @State @Outcome(id = {"0, 0", "0, 1", "1, 1"}, expect = ACCEPTABLE)
    public static class VolatilePublication {
        int data, early; volatile int ready;
        @Actor public void writer() { data = 1; ready = 1; }
        @Actor public void reader(II_Result r) { early = data; r.r1 = ready; r.r2 = data; }
    }

    @JCStressTest @State @Outcome(id = {"0, 0", "0, 1", "1, 1"}, expect = ACCEPTABLE)
    public static class ReleaseAndAcquire {
        final int[] cells = new int[3];
        @Actor public void writer() { cells[0] = 1; INTS.setRelease(cells, 1, 1); }
        @Actor public void reader(II_Result r) { cells[2] = cells[0]; r.r1 = (int) INTS.getAcquire(cells, 1); r.r2 = cells[0]; }
    }

    @JCStressTest @State @Outcome(id = {"-1", "10"}, expect = ACCEPTABLE)
    public static class FinalFields {
        record Pair(int first, int[] rest) { }
        Pair pair; int one = 1;
        @Actor public void writer() { pair = new Pair(one, new int[] {4 * one, 5 * one}); }
        @Actor public void reader(I_Result r) { Pair seen = pair; r.r1 = seen == null ? -1 : seen.first + seen.rest[0] + seen.rest[1]; }
    }

    @JCStressTest @State @Outcome(id = "2, 2", expect = ACCEPTABLE)
    public static class Increments {
        final AtomicLong atomic = new AtomicLong(); int locked;
        @Actor public void first() { synchronized (this) { locked++; } atomic.incrementAndGet(); }
        @Actor public void second() { synchronized (this) { locked++; } atomic.updateAndGet(value -> value + 1); }
        @Arbiter public void after(II_Result r) { r.r1 = locked; r.r2 = atomic.intValue(); }
    }

    @JCStressTest @State @Outcome(id = "1, 1", expect = ACCEPTABLE)
    public static class Neighbours {
        final byte[] bytes = new byte[40], ones = {1, 1, 1};
        @Actor public void first() { System.arraycopy(ones, 0, bytes, 0, 3); for (int i = 4; i < 40; i++) bytes[i]++; }
        @Actor public void second() { bytes[3] = 1; }
        @Arbiter public void after(II_Result r) { r.r1 = bytes[2] & bytes[4]; r.r2 = bytes[3]; }
    }

    @JCStressTest @State @Outcome(id = {"0", "65535"}, expect = ACCEPTABLE)
    public static class CopiedChar {
        final char[] target = new char[1], source = {65535};
        @Actor public void writer() { System.arraycopy(source, 0, target, 0, source.length); }
        @Actor public void reader(I_Result r) { r.r1 = target[0]; }
    }

    @JCStressTest @State @Outcome(id = "true", expect = ACCEPTABLE)
    public static class HashWhileLocked {
        final Object object = new Object(); int first, second;
        @Actor public void first() { synchronized (object) { first = object.hashCode(); } }
        @Actor public void second() { second = object.hashCode(); synchronized (object) { object.notify(); } }
        @Arbiter public void after(Z_Result r) { r.r1 = first == second && first == object.hashCode(); }
    }
}
