// modes: mixed comp
// Compiled code hands ranges of numbers to the VM to sort: at every length around a vector's, with few and extreme values.
import java.util.Arrays;
import java.util.Random;

public class Sorts {
    static final long[] ODD = {0, -1, 1, Long.MIN_VALUE, Long.MAX_VALUE, Integer.MIN_VALUE, Integer.MAX_VALUE};
    static final double[] REAL = {0, -0d, Double.NaN, 1 / 0d, -1 / 0d, Double.MIN_VALUE, -1};

    public static void main(String[] args) {
        Random random = new Random(1);
        int[] hashes = new int[4];
        for (int round = 0; round < 2400; round++) {
            int length = round % 100 == 99 ? 20 * round : round / 4, from = Math.min(length, round % 3), to = Math.max(from, length - round % 2);
            int[] ints = new int[length];
            long[] longs = new long[length];
            float[] floats = new float[length];
            double[] doubles = new double[length];
            for (int i = 0; i < length; i++) {
                int odd = random.nextInt(round % 7 == 0 ? ODD.length : 100);
                longs[i] = round % 11 == 0 ? ODD[round % ODD.length] + i % 2 : odd < ODD.length ? ODD[odd] : round % 5 == 0 ? i : random.nextLong();
                ints[i] = (int) longs[i];
                doubles[i] = odd < REAL.length ? REAL[odd] : longs[i] / 3d;
                floats[i] = (float) doubles[i];
            }
            Arrays.sort(ints, from, to);
            Arrays.sort(longs, from, to);
            Arrays.sort(floats, from, to);
            Arrays.sort(doubles, from, to);
            int[] sums = {Arrays.hashCode(ints), Arrays.hashCode(longs), Arrays.hashCode(floats), Arrays.hashCode(doubles)};
            Arrays.setAll(hashes, i -> 31 * hashes[i] + sums[i]);
        }
        System.out.println(Arrays.toString(hashes));
    }
}
