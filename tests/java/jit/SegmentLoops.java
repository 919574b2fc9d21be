// jdk: 22+
// modes: mixed comp
// flags: -Xbatch
// Checks of a segment's bounds and alignment leave its loops, and must still fail at the right iteration.
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.util.Arrays;

public class SegmentLoops {
    interface Kernel { void run(MemorySegment segment, long from, long to); }

    static void probe(String name, MemorySegment segment, Kernel kernel) {
        long[][] ranges = {{0, 0}, {8, 3}, {4, 77}, {200, 1100}, {2, 90}, {-4, 90}, {1L << 32, (1L << 32) + 64}, {0, 1L << 40}};
        for (int round = 0; round < 6000; round++) kernel.run(segment, 0, 128);
        for (long[] range : ranges) {
            String end = "done";
            try {
                kernel.run(segment, range[0], range[1]);
            } catch (IndexOutOfBoundsException | IllegalArgumentException e) {
                end = e.getClass().getSimpleName();
            }
            System.out.println(name + " " + end + " " + Arrays.hashCode(segment.toArray(JAVA_BYTE)));
        }
    }

    public static void main(String[] args) {
        MemorySegment outside = Arena.ofAuto().allocate(1024, 8), inside = MemorySegment.ofArray(new long[128]);
        probe("index", outside, (s, from, to) -> { for (long i = from; i < to; i++) s.setAtIndex(JAVA_INT, i, s.getAtIndex(JAVA_INT, i) * 3 + 1); });
        probe("offset", outside, (s, from, to) -> { for (long i = from; i < to; i += 4) s.set(JAVA_INT, i, s.get(JAVA_INT, i + 4) + 7); });
        probe("down", inside, (s, from, to) -> { for (long i = to - 1; i >= from; i--) s.set(JAVA_BYTE, i, (byte) (i + to)); });
        probe("int", inside, (s, from, to) -> { for (int i = 0; i < (int) to; i++) s.setAtIndex(JAVA_LONG, i + (int) from, s.getAtIndex(JAVA_LONG, i) ^ to); });
    }
}
