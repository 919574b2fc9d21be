# modes: int mixed
# Heap dumps, on request and at an OutOfMemoryError, read back by a small HPROF parser.
cat > Dump.java <<'END'
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.util.*;

public class Dump {
    record Marker(long stamp, char letter, int[] numbers) { }
    static Marker marker = new Marker(-2, 'x', new int[300_000]);

    static final int[] SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};
    static final Map<Long, String> names = new HashMap<>();
    static final Map<Long, ByteBuffer> bodies = new HashMap<>();
    static final Map<Long, List<long[]>> fields = new HashMap<>();
    static ByteBuffer in;

    static ByteBuffer take(int count) { return in.position(in.position() + count).slice(in.position() - count, count); }
    static long value(ByteBuffer from, int type) { long bits = 0; for (int i = 0; i < SIZES[type]; i++) bits = bits << 8 | from.get() & 255; return bits; }

    static void read(String file) throws Exception {
        in = ByteBuffer.wrap(Files.readAllBytes(Path.of(file))).position(31);
        long root = 0, markerClass = 0, threads = 0;
        while (in.hasRemaining()) {
            int tag = in.get(), end = take(4).limit() + in.getInt() + in.position() - 4;
            if (tag == 1) names.put(in.getLong(), java.nio.charset.StandardCharsets.UTF_8.decode(take(end - in.position())).toString());
            if (tag == 2 && names.get(in.getLong(in.position() + 16)).equals("Dump$Marker")) markerClass = in.getLong(in.position() + 4);
            while (tag == 0x1c && in.position() < end) {
                int kind = in.get() & 255;
                long id = in.getLong();
                switch (kind) {
                    case 1, 2, 3 -> take(8);
                    case 8 -> threads += take(8).limit() / 8;
                    case 5, 7, 0xff -> { }
                    case 0x20 -> {
                        take(58);
                        for (int i = in.getShort(); i > 0; i--) { String name = names.get(in.getLong()); long bits = value(in, in.get()); if (name.equals("marker")) root = bits; }
                        for (int i = in.getShort(); i > 0; i--) fields.computeIfAbsent(id, k -> new ArrayList<>()).add(new long[] {in.getLong(), in.get()});
                    }
                    case 0x21 -> { take(12); bodies.put(id, take(in.getInt())); }
                    case 0x22 -> { take(4); take(in.getInt() * 8 + 8); }
                    case 0x23 -> { take(4); bodies.put(id, take(in.getInt() * SIZES[in.get()])); }
                    default -> throw new AssertionError(kind);
                }
            }
            in.position(end);
        }
        Map<String, Long> found = new TreeMap<>();
        for (long[] field : fields.get(markerClass)) found.put(names.get(field[0]), value(bodies.get(root), (int) field[1]));
        ByteBuffer numbers = bodies.get(found.remove("numbers"));
        System.out.println(found + " " + numbers.limit() + " " + numbers.getInt(numbers.limit() - 4) + " threads: " + (threads > 0));
    }

    public static void main(String[] args) throws Exception {
        marker.numbers[299_999] = 7;
        if (args[0].equals("ask")) {
            var bean = java.lang.management.ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
            bean.dumpHeap("asked.hprof", true);
            try { bean.dumpHeap("asked.hprof", false); } catch (java.io.IOException e) { System.out.println("it is not overwritten"); }
        } else if (args[0].equals("exhaust")) {
            for (Object[] list = null; ; ) list = new Object[] {list, new byte[1000]};
        } else {
            read(args[0]);
        }
    }
}
END
"$JAVA_HOME/bin/javac" Dump.java && mkdir dumps || exit
"$JAVA" Dump ask && "$JAVA" Dump asked.hprof
"$JAVA" -Xmx16m -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=dumps Dump exhaust 2>/dev/null | sed -E 's/[0-9]+/N/g'
"$JAVA" Dump dumps/java_pid*.hprof
