// modes: mixed comp
// flags: -Xbatch
// Loops over buffers, which are vectorised: at every length, overlapping by any number of bytes, and running out of bounds.
import java.nio.*;
import java.util.*;

public class BufferLoops {
    static final int SIZE = 1024;

    interface Kernel { long run(ByteBuffer from, ByteBuffer to, int count, int shift); }

    static void probe(String name, ByteBuffer buffer, Kernel kernel) {
        byte[] noise = new byte[SIZE];
        new Random(1).nextBytes(noise);
        for (int round = 0; round < 6000; round++) kernel.run(buffer, buffer, 64, 400);
        long hash = 0;
        for (int round = 0; round < 400; round++) {
            int shift = round < 390 ? round % 150 : new int[] {SIZE - 100, -1, Integer.MAX_VALUE - 40}[round % 3];
            try {
                hash = hash * 31 + kernel.run(buffer.put(0, noise), buffer.duplicate().order(buffer.order()), round % 71, shift);
            } catch (IndexOutOfBoundsException e) {
                hash++;
            }
            hash = hash * 31 + buffer.hashCode();
        }
        System.out.println(name + " " + hash);
    }

    public static void main(String[] args) {
        ByteBuffer direct = ByteBuffer.allocateDirect(SIZE), heap = ByteBuffer.allocate(SIZE).order(ByteOrder.LITTLE_ENDIAN);
        probe("sum", direct, (a, b, n, k) -> { int sum = 0; for (int i = k; i < k + 4 * n; i += 4) sum += a.getInt(i); return sum; });
        probe("ints", direct, (a, b, n, k) -> { for (int i = 0; i < n; i++) b.putInt(4 * i + k, a.getInt(4 * i + 70) * 3); return 0; });
        probe("longs", direct, (a, b, n, k) -> { for (int i = 0; i <= 8 * n; i += 8) b.putLong(i + k, a.getLong(i + 70) + 1); return 0; });
        probe("widths", direct, (a, b, n, k) -> { for (int i = 0; i < n; i++) b.putInt(4 * i + k, a.get(i + 70)); return 0; });
        probe("floats", heap, (a, b, n, k) -> { for (int i = 0; i < n; i++) b.putFloat(4 * i + k, a.getInt(4 * i + 70) * 0.5f); return 0; });
        probe("array", heap, (a, b, n, k) -> { byte[] c = a.array(); for (int i = 0; i < n; i++) b.put(i + k, (byte) (c[i + 70] + 1)); return 0; });
        probe("long counter", heap, (a, b, n, k) -> {
            long sum = 0, i = k;
            for (long end = (long) k + n; i < end; i++) sum += i ^ sum >> 3;
            for (long j = 3L * k; j >= 3L * k - n; j -= 3) if ((sum += j) % 1000 == 0) return j;
            return sum + i;
        });
    }
}
