import java.lang.management.ManagementFactory;
import java.util.SplittableRandom;

/**
 * Keeps a heap of a given size alive and changes it steadily, for measuring the collector's pauses. Run it with
 * {@code -Xlog:gc}: {@code scripts/pauses} does, and sums up the log from the line "steady" on.
 *
 * <p>Arguments: the live megabytes, and how many times to replace all of them.
 */
public final class Pauses {
    private record Entry(long key, byte[] value, Entry older) {}

    /** About what a slot's two entries and their values take. */
    private static final int BYTES_PER_SLOT = 230;

    private static long checksum;

    private static Entry entry(long key) {
        return new Entry(key, new byte[48 + (int) (key & 63)], new Entry(~key, new byte[48], null));
    }

    public static void main(String[] args) {
        Entry[] table = new Entry[(int) ((Long.parseLong(args[0]) << 20) / BYTES_PER_SLOT)];
        long steps = (long) (table.length * Double.parseDouble(args[1]));
        for (int slot = 0; slot < table.length; slot++) {
            table[slot] = entry(slot);
        }
        System.gc();
        System.out.println("steady");

        SplittableRandom random = new SplittableRandom(1);
        Entry[] recent = new Entry[64];
        long start = System.nanoTime();
        for (long step = 0; step < steps; step++) {
            table[random.nextInt(table.length)] = entry(step);
            // As in a service, most of what is allocated dies young.
            for (int i = 0; i < 4; i++) {
                recent[(int) (step * 4 + i) & 63] = entry(i);
            }
            checksum += table[random.nextInt(table.length)].value().length + recent[0].key();
        }
        double seconds = (System.nanoTime() - start) / 1e9;
        System.out.printf("throughput %.0f steps/s, checksum %d, %s%n", steps / seconds, checksum, ManagementFactory.getRuntimeMXBean().getVmName());
    }
}
