import java.lang.instrument.*;
import java.nio.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;

/** Prints a checksum for each case from the one numbered in the argument on. Neither threads nor an agent may change it. */
public class Fuzz {
    static final int TAME_CALLS = 200, CALLS = 330;
    static final boolean THREADED = Boolean.getBoolean("fuzz.threaded");
    static final Map<Thread, In> RUNNING = new ConcurrentHashMap<>();
    static Instrumentation agent;

    public static void premain(String options, Instrumentation given) { agent = given; }

    public static void main(String[] args) throws Exception {
        Deque<FutureTask<Long>> started = new ArrayDeque<>();
        if (THREADED) start(Fuzz::disturb, false);
        for (int number = Integer.parseInt(args[0]); number < Cases.COUNT; number++) {
            Case subject = (Case) Class.forName("C".concat(Integer.toString(number))).getDeclaredConstructor().newInstance();
            if (!THREADED) {
                System.out.println(checksum(subject));
                continue;
            }
            started.add(new FutureTask<>(() -> checksum(subject)));
            start(started.getLast(), number % 4 != 0);
            if (started.size() == 4) System.out.println(started.remove().get());
        }
        for (var task : started) System.out.println(task.get());
    }

    static long checksum(Case subject) throws Exception {
        In in = new In(subject.seed());
        if (THREADED) RUNNING.put(Thread.currentThread(), in);
        long sum = 0;
        for (int call = 0; call < CALLS; call++) {
            in.advance(call >= TAME_CALLS);
            try {
                sum = sum * 31 + subject.call(in);
            } catch (RuntimeException thrown) {
                sum = sum * 31 + thrown.getClass().getName().hashCode() + (thrown instanceof Problem problem ? In.hash(problem.box) : 0);
            }
            sum += in.state();
        }
        if (THREADED) RUNNING.remove(Thread.currentThread());
        Patched.redefine(false);
        return sum;
    }

    static void start(Runnable task, boolean virtual) throws Exception {
        if (virtual && Runtime.version().feature() >= 21) {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
            return;
        }
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
    }

    /** Stops the cases at any of their polls, moves their objects, and contends for their monitors. */
    static void disturb() {
        for (int round = 0; ; round++) {
            RUNNING.forEach((thread, in) -> {
                thread.getStackTrace();
                // One at a time, since cases take them in any order.
                for (Object lock : new Object[] {in, in.boxes[0], in.boxes[1], in.boxes[2], in.boxes[3]}) {
                    if (lock != null) synchronized (lock) { lock.hashCode(); }
                }
            });
            if (round % 64 == 0) System.gc();
            java.util.concurrent.locks.LockSupport.parkNanos(300_000);
        }
    }
}

/** With an agent, its method is redefined while callers are running. Without, a flag has the same effect. */
final class Patched {
    static boolean isRedefined;

    static int scale(In in, int x) { return x * (in.patched ? 22222 : 11111); }

    static void redefine(boolean patched) {
        if (patched == isRedefined) return;
        isRedefined = patched;
        try (var file = Patched.class.getResourceAsStream("Patched.class")) {
            byte[] bytes = file.readAllBytes();
            // The constant, after the instruction that pushes it.
            int at = new String(bytes, "ISO-8859-1").indexOf(new String(new char[] {0x11, 11111 >> 8, 11111 & 255}));
            if (patched) ByteBuffer.wrap(bytes).putShort(at + 1, (short) 22222);
            Fuzz.agent.redefineClasses(new ClassDefinition(Patched.class, bytes));
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }
}

interface Case { long seed(); long call(In in); }

final class Box implements Cloneable {
    int i; long l; double d; byte b; char c; short s; boolean z; Box next;

    Box(int i, long l) { this.i = i; this.l = l; }
    int get() { return i + b; }
    synchronized int add(int more) { return i += more; }
    Box with(int other) { return new Box(other, l); }
    Box link(Box other) { Box first = new Box(i, l); first.next = other; return first; }
    Box last() { Box box = this; for (int n = 0; n < 4 && box.next != null; n++) box = box.next; return box; }
    Box copy() { try { return (Box) clone(); } catch (CloneNotSupportedException e) { throw new AssertionError(e); } }
}

record Pair(int first, long second) { }

class Problem extends RuntimeException {
    final Box box;
    Problem(Box box) { super(null, null, false, false); this.box = box; }
}

interface Weighed { default int weigh(int x) { return x ^ 5; } }
interface Shape extends Weighed { int size(int x); default int scale(int x) { return size(x) + size(1); } }
class Square implements Shape { final int side; Square(int side) { this.side = side; } public int size(int x) { return side * x; } }
class Cube extends Square { Cube(int side) { super(side); } public int size(int x) { return super.size(x) * side; } public int weigh(int x) { return -x; } }
class Line implements Shape { int length; Line(int length) { this.length = length; } public int size(int x) { return length += x; } }
class Dot implements Shape { Dot(int ignored) { } public int size(int x) { return x >> 1; } public int scale(int x) { return 0; } }

/** A case's inputs. They are tame at first, so that the compiler speculates, and then some are extreme, null or of another class. */
final class In {
    static final int LENGTH = 48;
    static final int[] EXTREME = {0, -1, 1, Integer.MIN_VALUE, Integer.MAX_VALUE, -7, 65536, Integer.MIN_VALUE + 1};
    static final double[] ODD = {0, -0d, Double.NaN, Double.POSITIVE_INFINITY, -1e300, 2.5, 4e9, Double.MIN_VALUE};
    static final IntUnaryOperator[] OPERATORS = {x -> x + 1, x -> -x, x -> 100 / x};

    int i, j, k, n, m; long l; float f; double d; boolean z, wild, rare, patched;
    Box box; Shape shape; Object object; String text; IntUnaryOperator op; int[] ints, more;
    final int[][] grid = new int[4][LENGTH];
    final byte[] bytes = new byte[LENGTH]; final short[] shorts = new short[LENGTH]; final char[] chars = new char[LENGTH];
    final long[] longs = new long[LENGTH]; final float[] floats = new float[LENGTH]; final double[] doubles = new double[LENGTH];
    final Box[] boxes = {new Box(1, 2), new Box(3, 4), new Box(5, 6), new Box(7, 8)};
    final Shape[] shapes = {new Square(2), new Cube(3), new Line(4), new Dot(5)};
    Object[] objects = new Object[4];
    final ByteBuffer buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    final AtomicInteger counter = new AtomicInteger();
    private long random;
    private int turn;

    In(long seed) {
        random = seed;
        for (int index = 0; index < LENGTH; index++) refill(index);
    }

    private int next() { return (int) ((random = random * 6364136223846793005L + 1442695040888963407L) >>> 32); }
    private int below(int limit) { return (next() >>> 1) % limit; }
    private boolean odd() { return wild && below(14) == 0; }

    private void refill(int index) {
        int value = next();
        for (int[] row : grid) row[index] = value >> below(32);
        bytes[index] = (byte) value; shorts[index] = (short) value; chars[index] = (char) (value >> 8);
        longs[index] = (long) value * next(); floats[index] = value / 1e6f; doubles[index] = value / 7d;
    }

    void advance(boolean isWild) {
        wild = isWild;
        rare = wild && below(4) == 0;
        i = odd() ? EXTREME[below(8)] : below(200) - 20;
        j = odd() ? EXTREME[below(8)] : below(1000) + 1;
        k = odd() ? below(70) - 6 : below(4);
        n = odd() ? below(30) - 3 : below(12);
        m = odd() ? below(60) - 3 : 4 + below(LENGTH - 8);
        l = odd() ? (long) EXTREME[below(8)] << 32 : (long) next() << below(24);
        d = odd() ? ODD[below(8)] : next() / 1024d;
        f = (float) (odd() ? ODD[below(8)] : below(100) / 8d);
        z = next() < 0;
        box = odd() && odd() ? null : boxes[below(4)];
        shape = odd() && z ? null : shapes[wild ? below(4) : 0];
        object = odd() ? shape : odd() ? null : odd() ? text : boxes[0];
        text = odd() ? "\u4e16\u754c abc" : z ? "some text, with abc in it" : "ab";
        op = OPERATORS[wild ? below(3) : 0];
        ints = odd() ? (z ? null : new int[below(20)]) : grid[0];
        more = odd() ? grid[0] : grid[1];
        objects = odd() ? new Box[4] : objects instanceof Box[] ? new Object[4] : objects;
        refill(below(LENGTH));
    }

    /** A part of what a call may have written, and another part each time. */
    long state() {
        long sum = counter.get() + hash(boxes[turn & 3]) + hash(objects[turn & 3]);
        for (int index = turn++ & 3; index < LENGTH; index += 4) {
            sum = sum * 7 + grid[0][index] + 3L * grid[1][index] + grid[2][index] - grid[3][index] + bytes[index] + shorts[index] + chars[index]
                + longs[index] + Float.floatToIntBits(floats[index]) + Double.doubleToLongBits(doubles[index]);
        }
        return sum;
    }

    static int hash(Object object) {
        if (object instanceof Box box) {
            return box.i + 3 * Long.hashCode(box.l) + Double.hashCode(box.d) + box.b + 5 * box.c + box.s + (box.z ? 9 : 0) + (box.next == null ? 0 : box.next.i);
        }
        if (object instanceof Shape shape) return shape.size(0) + shape.weigh(2);
        if (object instanceof int[] array) return array.length == 0 ? 0 : array[0];
        return object instanceof Object[] ? 2 : Objects.hashCode(object);
    }

    void patch() { if (Fuzz.agent == null) patched = true; else Patched.redefine(true); }
    static void pause() { if (Fuzz.THREADED) Thread.yield(); }
    static int sum(int... values) { int sum = 0; for (int value : values) sum += value; return sum; }
    static int depth(int levels) { return levels == 0 ? 1 : 2 * depth(levels - 1) + levels; }
    static int checked(int value) { if (value == Integer.MIN_VALUE || value == -7) throw new Problem(null); return value; }
}
