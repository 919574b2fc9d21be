import java.util.function.IntToLongFunction;

/** Bytecode-bound loops, for comparing interpreters: run it with {@code -Xint}. It prints the best of five times. */
public final class Loops {
    interface Shape {
        int area();
    }

    static class Square implements Shape {
        int side = 3;
        long total;

        @Override
        public int area() {
            return side * side;
        }

        synchronized void add(int amount) {
            total += amount;
        }
    }

    static final class Cube extends Square {
        @Override
        public int area() {
            return 6 * side * side;
        }
    }

    static int counter;

    static int twice(int value) {
        return value + value;
    }

    static long staticCalls(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += twice(i);
        }
        return sum;
    }

    static long virtualCalls(int count) {
        Square[] squares = {new Square(), new Cube()};
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += squares[i & 1].area();
        }
        return sum;
    }

    static long interfaceCalls(int count) {
        Shape[] shapes = {new Square(), new Cube()};
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += shapes[i & 1].area();
        }
        return sum;
    }

    static long lockedCalls(int count) {
        Square square = new Square();
        for (int i = 0; i < count; i++) {
            square.add(i);
        }
        return square.total;
    }

    static long fields(int count) {
        Square square = new Square();
        for (int i = 0; i < count; i++) {
            square.side ^= i;
            square.total += square.side;
            counter++;
        }
        return square.total;
    }

    static long arrays(int count) {
        int[] numbers = new int[1024];
        byte[] bytes = new byte[1024];
        for (int i = 0; i < count; i++) {
            numbers[i & 1023] += bytes[(i * 7) & 1023]++;
        }
        return numbers[5];
    }

    static long objectArrays(int count) {
        Square[] squares = new Square[1024];
        for (int i = 0; i < count; i++) {
            squares[i & 1023] = new Square();
        }
        return squares[5].side;
    }

    static long integers(int count) {
        int small = 1;
        long large = 1;
        for (int i = 0; i < count; i++) {
            small = (small * 31 + i) ^ (small >>> 3);
            large = large * 6364136223846793005L + small % 7;
        }
        return large;
    }

    static long doubles(int count) {
        double x = 0.5;
        double y = 0.25;
        for (int i = 0; i < count; i++) {
            x = x * 0.999 + y / (i + 1.0);
            y = y * 0.5 + x * x - x * 0.3;
        }
        return (long) (x * 1e9);
    }

    static void time(String name, IntToLongFunction loop) {
        final int count = 3_000_000;
        long best = Long.MAX_VALUE;
        long result = 0;
        for (int round = 0; round < 5; round++) {
            long start = System.nanoTime();
            result = loop.applyAsLong(count);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("%-16s %6.1f ns an iteration (result %d)%n", name, (double) best / count, result);
    }

    public static void main(String[] args) {
        time("static calls", Loops::staticCalls);
        time("virtual calls", Loops::virtualCalls);
        time("interface calls", Loops::interfaceCalls);
        time("locked calls", Loops::lockedCalls);
        time("fields", Loops::fields);
        time("arrays", Loops::arrays);
        time("allocation", Loops::objectArrays);
        time("integers", Loops::integers);
        time("doubles", Loops::doubles);
    }
}
