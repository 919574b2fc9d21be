// Math's functions stay within two units in the last place of StrictMath's, which is itself within one of the truth. They have
// its special cases exactly, and give the same in every tier.
import java.util.*;
import java.util.function.DoubleBinaryOperator;

public class Transcendentals {
    static final double[] SPECIAL = {
        0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY,
        Double.MIN_VALUE, Double.MAX_VALUE, 1e22, 710, -746,
    };

    static boolean isNear(double a, double b) {
        return Double.isFinite(b) && b != 0 ? Math.abs(a - b) <= 2 * Math.ulp(b) : Double.compare(a, b) == 0;
    }

    static void check(String name, DoubleBinaryOperator fast, DoubleBinaryOperator strict) {
        int wrong = 0;
        for (double a : SPECIAL) for (double b : SPECIAL) wrong += isNear(fast.applyAsDouble(a, b), strict.applyAsDouble(a, b)) ? 0 : 1;
        Set<Long> sums = new HashSet<>();
        for (int round = 0; round < 60; round++) {
            Random random = new Random(1);
            long sum = 0;
            for (int i = 0; i < 500; i++) {
                double a = random.nextGaussian() * (1 << i % 9), b = random.nextGaussian() * 3, result = fast.applyAsDouble(a, b);
                wrong += isNear(result, strict.applyAsDouble(a, b)) ? 0 : 1;
                sum = sum * 31 + Double.doubleToLongBits(result);
            }
            sums.add(sum);
        }
        System.out.println(name + ": " + wrong + " wrong, " + sums.size() + " checksum");
    }

    public static void main(String[] args) {
        check("sin", (a, b) -> Math.sin(a), (a, b) -> StrictMath.sin(a));
        check("cos", (a, b) -> Math.cos(a), (a, b) -> StrictMath.cos(a));
        check("tan", (a, b) -> Math.tan(a), (a, b) -> StrictMath.tan(a));
        check("log", (a, b) -> Math.log(a), (a, b) -> StrictMath.log(a));
        check("exp", (a, b) -> Math.exp(a), (a, b) -> StrictMath.exp(a));
        check("pow", Math::pow, StrictMath::pow);
    }
}
