import static jdk.incubator.vector.VectorOperators.*;

import java.util.*;
import java.util.function.IntToLongFunction;
import jdk.incubator.vector.*;

/** Vectors that stay in use across calls, exceptions, locks, yields, collections and traps. Prints a checksum for each case. */
public class VectorFlow {
    static final VectorSpecies<Integer> I = IntVector.SPECIES_256, HALF = IntVector.SPECIES_128;
    static final VectorSpecies<Long> L = LongVector.SPECIES_512;
    static final VectorSpecies<Double> D = DoubleVector.SPECIES_256;
    static final int ROUNDS = 120;
    static final int[] INTS = new Random(1).ints(400).toArray();
    static final long[] LONGS = new Random(2).longs(400).toArray();
    static final Object LOCK = new Object();
    static Object kept;

    static IntVector at(int index) { return IntVector.fromArray(I, INTS, index); }
    static long hash(IntVector v) { return v.mul(at(7)).reduceLanes(ADD); }
    static boolean isLate(int n) { return n >= ROUNDS - 3; }

    static long calls(int n) {
        LongVector a = LongVector.fromArray(L, LONGS, n), b = a.add(n);
        IntVector c = at(n);
        VectorMask<Integer> m = c.lt(0);
        for (int i = 0; i < 10; i++) {
            kept = new long[3000];
            synchronized (LOCK) { a = a.add(b); }
            if (i == 3) Thread.yield();
            if (i == 5 && n % 50 == 19) System.gc();
            c = c.add(Integer.toString(i + n).hashCode(), m);
            m = m.not().or(c.lt(i));
        }
        return a.lanewise(XOR, b).reduceLanes(ADD) + hash(c) + m.toLong();
    }

    static long exceptions(int n) {
        IntVector a = at(n), b = at(n + 1);
        for (int i = 0; i < 10; i++) {
            try {
                a = a.add(b);
                b = b.sub(at(i == 4 && n % 3 == 0 ? 399 : i));
                a = a.mul(Integer.parseInt(i == 6 ? "x" : "3") / (isLate(n) ? i : 1));
            } catch (RuntimeException e) {
                b = b.lanewise(XOR, a);
            }
        }
        return hash(a) * 31 + hash(b);
    }

    static long many(int n) {
        IntVector a = at(n), b = at(1), c = at(2), d = at(3), e = at(4), f = at(5), g = at(6), h = at(7), i = at(8), j = at(9);
        IntVector k = at(10), l = at(11), m = at(12), o = at(13), p = at(14), q = at(15), r = at(16), s = at(17), t = at(18);
        double x = n, y = 2;
        for (int step = 0; step < 25; step++) {
            IntVector first = a;
            a = b; b = c; c = d.add(first); d = e; e = f; f = g; g = h; h = i; i = j; j = k;
            k = l; l = m; m = o; o = p; p = q; q = r; r = s; s = t; t = first;
            double old = x;
            x = y + 1; y = old;
            if (isLate(n) && step == 11) kept = new StringBuilder();
        }
        IntVector sum = a.sub(b).add(c).mul(d).sub(e).add(f).mul(g).sub(h).add(i).sub(j).mul(k).add(l).sub(m).add(o).mul(p).sub(q).add(r).sub(s);
        return hash(sum.add(t)) + (long) (x * 7 + y);
    }

    static long changing(int n) {
        IntVector a = at(n), b = at(3);
        for (int i = 0; i < 12; i++) {
            a = a.add(i);
            b = b == null ? at(i) : b.mul(3);
            if (n > ROUNDS - 30 && i == 5) a = IntVector.fromArray(HALF, INTS, n);
            if (n > ROUNDS - 40 && i == 8) b = null;
        }
        return a.reduceLanes(ADD) + hash(b);
    }

    static long scalars(int n) {
        IntVector a = at(n);
        double x = n + 0.37;
        float y = -n * 1.7f;
        int[] ints = new int[300];
        for (int i = 0; i < ints.length; i++) ints[i] = INTS[i] * n + 1;
        long sum = 0;
        for (int i = 0; i < ints.length; i++) sum += ints[i];
        for (int i = 1; i < 9; i++) {
            x = Math.sqrt(Math.abs(-x)) + Math.floor(y) + Math.rint(x) / i + Math.max(x, y) % 5 + Math.fma(x, 0.5, y) + Math.copySign(i, y);
            y = Math.min((float) x, y) + Math.signum(y) - Math.round(y) + (float) sum % 3 + Math.abs(y) / 3;
            sum += (long) x + (int) y + (x < y ? 1 : 2) + Double.doubleToLongBits(x) + Float.floatToRawIntBits(y) + Math.round(x) + (int) (x * 1e30);
            a = a.add((int) sum);
        }
        return sum + hash(a);
    }

    /** The processor has none of these. The arguments make the results exact. */
    static long functions(int n) {
        DoubleVector k = DoubleVector.broadcast(D, n + 1);
        return Math.round(k.mul(3).lanewise(HYPOT, k.mul(4)).add(k.lanewise(POW, k.div(k))).add(k.sub(k).lanewise(EXPM1)).reduceLanes(ADD));
    }

    /** JDK 25 looks each up in a native library, by the species and the processor's features. */
    static void everyFunction() {
        for (VectorShape shape : VectorShape.values()) {
            for (VectorSpecies<?> species : List.of(shape.withLanes(float.class), shape.withLanes(double.class))) {
                for (Unary op : List.of(SIN, TANH, ASIN, CBRT, LOG1P, EXPM1)) {
                    if (species.zero().lanewise(op).reduceLanesToLong(ADD) != 0) throw new AssertionError(species + " " + op);
                }
            }
        }
    }

    static long longLoop(int n) {
        IntVector a = at(n), b = at(0);
        for (int i = 0; i < (n == 0 ? 70_000 : 3); i++) {
            a = a.add(b).lanewise(ROL, 3);
            if (i == 69_000) b = b.neg();
        }
        return hash(a);
    }

    static void show(String name, IntToLongFunction test) {
        long sum = 0;
        for (int n = 0; n < ROUNDS; n++) sum = 31 * sum + test.applyAsLong(n);
        System.out.println(name + " " + sum);
    }

    public static void main(String[] args) throws Exception {
        everyFunction();
        show("functions", VectorFlow::functions);
        show("calls", VectorFlow::calls);
        show("exceptions", VectorFlow::exceptions);
        show("many", VectorFlow::many);
        show("changing", VectorFlow::changing);
        show("scalars", VectorFlow::scalars);
        show("long loop", VectorFlow::longLoop);
        if (Runtime.version().feature() >= 21) {
            Runnable again = () -> show("calls on a virtual thread", VectorFlow::calls);
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, again)).join();
        }
    }
}
