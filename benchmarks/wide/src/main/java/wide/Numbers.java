package wide;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import jdk.incubator.vector.*;
import org.openjdk.jmh.annotations.*;

/** Arithmetic on 256 or 2,560 elements, with and without the Vector API. */
public class Numbers extends Sized {
    private static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;
    private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
    private float[] floats;
    private int[] ints;
    private byte[] bytes;

    @Setup public void fill() {
        floats = new float[256 * scale];
        ints = new int[floats.length];
        Arrays.setAll(ints, i -> i * i);
        bytes = new byte[floats.length];
        new java.util.Random(1).nextBytes(bytes);
    }

    private double sum(DoubleUnaryOperator function) {
        double sum = 0;
        for (int i = 0; i < ints.length; i++) sum += function.applyAsDouble(0.5 + i / 64d);
        return sum;
    }

    @Benchmark public double sin() { return sum(Math::sin); }
    @Benchmark public double log() { return sum(Math::log); }
    @Benchmark public double pow() { return sum(x -> Math.pow(x, 1.7)); }
    @Benchmark public double remainder() { return sum(x -> x % 0.7); }
    @Benchmark public double round() { return sum(x -> Math.round(x) + Math.floor(x)); }
    @Benchmark public void scale() { for (int i = 0; i < floats.length; i++) floats[i] = floats[i] * 0.5f + 1; }

    @Benchmark public void vectorScale() {
        for (int i = 0; i < floats.length; i += FLOATS.length()) FloatVector.fromArray(FLOATS, floats, i).mul(0.5f).add(1).intoArray(floats, i);
    }

    @Benchmark public int vectorSum() {
        IntVector sum = IntVector.zero(INTS);
        for (int i = 0; i < ints.length; i += INTS.length()) sum = sum.add(IntVector.fromArray(INTS, ints, i));
        return sum.reduceLanes(VectorOperators.ADD);
    }

    @Benchmark public float vectorDotMasked() {
        FloatVector sum = FloatVector.zero(FLOATS);
        for (int i = 0; i < floats.length - 3; i += FLOATS.length()) {
            FloatVector part = FloatVector.fromArray(FLOATS, floats, i, FLOATS.indexInRange(i, floats.length - 3));
            sum = part.fma(part, sum);
        }
        return sum.reduceLanes(VectorOperators.ADD);
    }

    @Benchmark public int vectorCount() {
        VectorSpecies<Byte> species = ByteVector.SPECIES_PREFERRED;
        int count = 0;
        for (int i = 0; i < bytes.length; i += species.length()) count += ByteVector.fromArray(species, bytes, i).lt((byte) ' ').trueCount();
        return count;
    }

    @Benchmark public int vectorWiden() {
        IntVector sum = IntVector.zero(IntVector.SPECIES_256);
        for (int i = 0; i < bytes.length; i += 8) {
            Vector<Integer> wide = ByteVector.fromArray(ByteVector.SPECIES_64, bytes, i).castShape(IntVector.SPECIES_256, 0);
            sum = sum.add(wide.mul(wide));
        }
        return sum.reduceLanes(VectorOperators.ADD);
    }
}
