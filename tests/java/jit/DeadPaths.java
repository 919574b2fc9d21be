// modes: mixed comp
// What the optimiser knows only after parsing: a cast that cannot pass, and a number that only its box still needs.
public class DeadPaths {
    static class Wide { long value; }

    static Object kept;

    static long describe(Object it) {
        return it instanceof int[] numbers ? numbers[0] + numbers[1] : it instanceof Wide wide ? wide.value : 0;
    }

    /** The loop hides the object's class from the parser, which so reads it as an array too. */
    static long sunk(long value, int mode) {
        Wide wide = new Wide();
        wide.value = value;
        Object it = wide;
        for (int i = 0; i < 2; i++) if (mode < 0) it = kept;
        return mode % 8 == 0 ? describe(it) : 0;
    }

    static int boxed(int shift, boolean rare) {
        Integer box = (8 >>> shift) + 3;
        int sum = 0;
        for (int i = 0; i < shift; i++) sum += rare ? box : i;
        return sum;
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            sum = sum * 31 + describe(new int[] {i, 1}) + sunk(0x123456789L * i, i) + boxed(i & 3, i > 199_990);
        }
        System.out.println(sum);
    }
}
