import static jdk.incubator.vector.VectorOperators.*;

import com.sun.management.ThreadMXBean;
import java.lang.invoke.*;
import java.lang.management.ManagementFactory;
import java.lang.reflect.*;
import java.nio.*;
import java.util.*;
import jdk.incubator.vector.*;
import jdk.incubator.vector.Vector;

/**
 * Prints a checksum for each operation of the Vector API on each species. With a number, it takes one case in so many. With a
 * second argument, it names instead the cases that still allocate when they are warm.
 */
public class VectorApi {
    static final int ROUNDS = 24;
    static final List<Class<?>> TYPES = List.of(byte.class, short.class, int.class, long.class, float.class, double.class);
    static final double[] ODD = {0, -0d, 1, -1, Double.NaN, 1 / 0d, -1 / 0d, 0x1p31, -0x1p31, 0x1p63, -0x1p63, 127, -128, 32767, -32768};

    /** What the next class that is loaded takes for its constants. */
    public static Object[] constants;

    static Object kept;

    public interface Operation { void run(Object a, Object b, long mask, int number, byte[] result) throws Throwable; }

    /** Each copy of this class is compiled for one species and one operator. */
    @SuppressWarnings({"unchecked", "rawtypes"})
    public static class Copy implements Operation {
        static final VectorSpecies S = (VectorSpecies) constants[0];
        static final int KIND = (int) constants[1];
        static final Object OP = constants[2];

        static void put(long number, byte[] result) { for (int i = 0; i < 8; i++) result[i] = (byte) (number >> 8 * i); }

        public void run(Object first, Object second, long bits, int number, byte[] result) throws Throwable {
            Vector a = S.fromArray(first, 1), b = S.fromArray(second, 0), out = null;
            VectorMask m = VectorMask.fromLong(S, bits);
            switch (KIND) {
                case 0 -> out = a.lanewise((Unary) OP);
                case 1 -> out = a.lanewise((Binary) OP, b);
                case 2 -> out = a.lanewise((Binary) OP, b, m);
                case 3 -> out = a.lanewise((Binary) OP, number);
                case 4 -> out = a.lanewise((Ternary) OP, b, a.neg(), m);
                case 5 -> put(a.compare((Comparison) OP, b).toLong() + 3 * a.compare((Comparison) OP, b.neg(), m).toLong(), result);
                case 6 -> put(a.test((Test) OP).toLong(), result);
                case 7 -> put(a.reduceLanesToLong((Associative) OP) + 31 * b.reduceLanesToLong((Associative) OP, m), result);
                case 8 -> out = a.castShape((VectorSpecies) OP, 0);
                case 9 -> out = a.convert((Conversion) OP, 0);
                case 10 -> out = a.reinterpretShape((VectorSpecies) OP, 0);
                case 11 -> out = a.slice(number & S.length() - 1, b);
                case 12 -> out = a.rearrange(S.iotaShuffle(number, 3, true)).blend(b.addIndex(1), m.not());
                case 13 -> put(m.trueCount() + 100 * m.firstTrue() + 10000 * m.lastTrue() + (m.anyTrue() ? 1 << 20 : 0) + (m.allTrue() ? 1 << 21 : 0), result);
                case 14 -> out = m.indexInRange(3, number).or(a.lt(b)).andNot(a.eq(b)).toVector();
                case 15 -> {
                    // The last round takes a branch that is a trap, with vectors and masks in use.
                    Vector sum = S.zero();
                    for (int i = 0; i < 20; i++) {
                        sum = sum.add(a, m).max(b);
                        m = m.eq(sum.lt(a));
                        if (number == Byte.MIN_VALUE && i == 7) System.gc();
                    }
                    out = sum.blend(b, m);
                }
                case 16 -> kept = number % 2 == 0 ? m.and(a.lt(b)) : a.sub(b);
                case 17 -> {
                    if (a instanceof IntVector v) {
                        int[] map = new int[S.length()], copy = ((int[]) second).clone();
                        for (int i = 0; i < map.length; i++) map[i] = i * 3 + number & map.length - 1;
                        IntVector.fromArray(S, copy, 1, map, 0, m).withLane(1, v.lane(0)).intoArray(copy, 0, map, 0);
                        IntVector.fromArray(S, copy, copy.length - 1, S.indexInRange(0, 1)).add(v).intoArray(copy, 1, m);
                        put(Arrays.hashCode(copy), result);
                    } else if (a instanceof ByteVector v) {
                        boolean[] flags = new boolean[S.length()];
                        m.intoArray(flags, 0);
                        ByteVector.fromArray(S, (byte[]) second, 1, VectorMask.fromArray(S, flags, 0)).withLane(3, v.lane(7)).intoArray(result, 0, m.not().or(a.lt(b)));
                    } else if (a instanceof DoubleVector v) {
                        out = DoubleVector.fromArray(S, (double[]) second, 1, m).withLane(0, v.lane(S.length() - 1));
                    }
                }
                default -> out = (Vector) ((MethodHandle) OP).invokeExact(a, m);
            }
            if (out != null) out.reinterpretAsBytes().intoArray(result, 0);
        }
    }

    static Operation copy(Object... values) throws Exception {
        constants = values;
        byte[] bytes = VectorApi.class.getResourceAsStream("VectorApi$Copy.class").readAllBytes();
        return (Operation) MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass().getConstructor().newInstance();
    }

    static Object input(Class<?> type, Random random) {
        Object array = Array.newInstance(type, 66);
        for (int i = 0; i < 66; i++) {
            int sort = random.nextInt(4);
            double real = sort == 0 ? ODD[random.nextInt(ODD.length)] : sort == 1 ? random.nextInt(4) : random.nextGaussian() * 300;
            long whole = sort == 3 ? random.nextLong() : (long) real;
            Array.set(array, i, List.of((byte) whole, (short) whole, (int) whole, whole, (float) real, real).get(TYPES.indexOf(type)));
        }
        return array;
    }

    /** All NaNs are alike. */
    static long outcome(Operation operation, Object[] input) throws Throwable {
        byte[] result = new byte[64];
        kept = "";
        try {
            operation.run(input[0], input[1], (long) input[2], (int) input[3], result);
        } catch (ArithmeticException e) {
            return 0;
        }
        long sum = kept.toString().hashCode();
        boolean isReal = input[0] instanceof float[] || input[0] instanceof double[];
        ByteBuffer lanes = ByteBuffer.wrap(result).order(ByteOrder.LITTLE_ENDIAN);
        for (int i = 0; i < 64; i += 4) {
            boolean isNan = input[0] instanceof double[] && Double.isNaN(lanes.getDouble(i & ~7)) || isReal && Float.isNaN(lanes.getFloat(i));
            sum = sum * 1_000_003 + (isNan ? 1 : lanes.getInt(i));
        }
        return sum;
    }

    static void check(VectorSpecies<?> species, int kind, Object operator, boolean showsAllocation) throws Throwable {
        Operation operation = copy(species, kind, operator);
        List<Object[]> inputs = INPUTS.get(TYPES.indexOf(species.elementType()));
        long sum = 0;
        try {
            for (int round = 0; round < 4 * ROUNDS; round++) sum = 31 * sum + outcome(operation, inputs.get(round % (ROUNDS - 1)));
        } catch (UnsupportedOperationException | IllegalArgumentException | AssertionError e) {
            // The operator is not for this type.
            return;
        }
        String name = species + " " + kind + " " + operator;
        if (showsAllocation) {
            ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
            Object[] input = inputs.get(0);
            byte[] result = new byte[64];
            long before = threads.getCurrentThreadAllocatedBytes();
            try {
                operation.run(input[0], input[1], (long) input[2], (int) input[3], result);
            } catch (ArithmeticException e) {
                return;
            }
            if (threads.getCurrentThreadAllocatedBytes() != before) System.out.println(name);
        } else {
            System.out.println(name + " " + (sum + outcome(operation, inputs.get(ROUNDS - 1))));
        }
    }

    static final List<List<Object[]>> INPUTS = new ArrayList<>();

    public static void main(String[] args) throws Throwable {
        Random random = new Random(1);
        List<VectorSpecies<?>> all = new ArrayList<>();
        for (Class<?> type : TYPES) {
            for (int bits = 64; bits <= 512; bits *= 2) all.add(VectorSpecies.of(type, VectorShape.forBitSize(bits)));
            List<Object[]> inputs = new ArrayList<>();
            for (int round = 0; round < ROUNDS; round++) {
                long mask = round == 1 ? 0 : round == 2 ? -1 : random.nextLong();
                int number = round == ROUNDS - 1 ? Byte.MIN_VALUE : random.nextInt(70) + 1;
                inputs.add(new Object[] {input(type, random), input(type, random), mask, number});
            }
            INPUTS.add(inputs);
        }
        List<Class<?>> operators = List.of(Unary.class, Binary.class, Binary.class, Binary.class, Ternary.class, Comparison.class, Test.class, Associative.class);
        // Their results may be off by one in the last place, as `Math`'s may.
        String inexact = "A?(SIN|COS|TAN)[H2]?|EXP(M1)?|LOG.*|POW|CBRT|HYPOT";
        for (VectorSpecies<?> species : all) {
            List<Map.Entry<Integer, Object>> cases = new ArrayList<>();
            for (Field field : VectorOperators.class.getFields()) {
                if (!(field.get(null) instanceof Operator operator) || field.getName().matches(inexact)) continue;
                for (int kind = 0; kind < operators.size(); kind++) if (operators.get(kind).isAssignableFrom(field.getType())) cases.add(Map.entry(kind, operator));
                if (operator instanceof Conversion<?, ?> conversion && conversion.domainType() == species.elementType()) cases.add(Map.entry(9, operator));
            }
            for (int kind : new int[] {8, 10}) for (VectorSpecies<?> other : all) cases.add(Map.entry(kind, other));
            for (int kind = 11; kind <= 17; kind++) cases.add(Map.entry(kind, ""));
            for (Method method : Vector.class.getMethods()) {
                if (method.getName().equals(species.length() % 4 == 0 ? "compress" : "expand")) cases.add(Map.entry(18, MethodHandles.lookup().unreflect(method)));
            }
            for (var it : cases) {
                // An operator applies to many species, so fewer of its cases are taken.
                int period = Integer.parseInt(args[0]) / (it.getKey() > 10 ? 4 : 1);
                if (random.nextInt(Math.max(period, 1)) == 0) check(species, it.getKey(), it.getValue(), args.length > 1);
            }
        }
    }
}
