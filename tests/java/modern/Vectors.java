// flags: --add-modules=jdk.incubator.vector
// javac: --add-modules=jdk.incubator.vector

import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShuffle;
import jdk.incubator.vector.VectorSpecies;

/** The Vector API, with answers that do not depend on the preferred shape. */
public class Vectors {
    static long dot(int[] a, int[] b) {
        VectorSpecies<Integer> species = IntVector.SPECIES_PREFERRED;
        long sum = 0;
        for (int i = 0; i < a.length; i += species.length()) {
            var mask = species.indexInRange(i, a.length);
            sum += IntVector.fromArray(species, a, i, mask).mul(IntVector.fromArray(species, b, i, mask)).reduceLanes(VectorOperators.ADD);
        }
        return sum;
    }

    public static void main(String[] args) {
        int[] numbers = java.util.stream.IntStream.range(0, 101).toArray();
        Check.value("dot products", () -> { long sum = 0; for (int i = 0; i < 500; i++) sum += dot(numbers, numbers); return sum; });
        Check.value("preferred shapes agree", () -> ByteVector.SPECIES_PREFERRED.length() == 8 * DoubleVector.SPECIES_PREFERRED.length());
        Check.value("longs have lanes", () -> LongVector.SPECIES_PREFERRED.length() >= 2 && LongVector.SPECIES_MAX.length() >= 2);
        IntVector eight = IntVector.fromArray(IntVector.SPECIES_256, numbers, 3);
        Check.value("shuffle", () -> eight.rearrange(VectorShuffle.iota(IntVector.SPECIES_256, 7, -1, true)));
        Check.value("blend", () -> eight.blend(-1, eight.and(1).eq(0)));
        Check.value("convert", () -> ((FloatVector) eight.convert(VectorOperators.I2F, 0)).fma(0.5f, 1f).sqrt());
        Check.value("bytes", () -> eight.reinterpretAsBytes().lanewise(VectorOperators.LSHL, 5).reduceLanesToLong(VectorOperators.MIN));
        Check.value("library function", () -> DoubleVector.broadcast(DoubleVector.SPECIES_128, 0).lanewise(VectorOperators.EXP));
    }
}
