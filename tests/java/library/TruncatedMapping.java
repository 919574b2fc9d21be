// modes: int mixed
// flags: -Xbatch
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.*;
import java.util.function.Consumer;

/** Touching a part of a mapped file that has been cut off throws soon after, and the program goes on. */
public class TruncatedMapping {
    static final int SIZE = 1 << 20, KEPT = 8192;
    static final int[] TABLE = new int[256];
    static final byte[] SMALL = new byte[100], LARGE = new byte[SIZE / 2];
    static long sum;

    static void attempt(String name, ByteBuffer buffer, Consumer<ByteBuffer> access) {
        try {
            access.accept(buffer);
            for (int i = 0; i < 1000; i++) Thread.sleep(1);
            System.out.println(name + ": nothing");
        } catch (InternalError | InterruptedException e) {
            System.out.println(name + ": " + e.getClass());
        }
    }

    public static void main(String[] args) throws Exception {
        Map<String, Consumer<ByteBuffer>> accesses = new LinkedHashMap<>();
        accesses.put("byte", b -> sum += TABLE[b.get(7) & 255]);
        accesses.put("long", b -> sum += b.getLong(8));
        accesses.put("double", b -> sum += b.getDouble(16));
        accesses.put("store", b -> b.putShort(2, (short) 300));
        accesses.put("loop", b -> { for (int i = 0; i < 64; i++) sum += b.getInt(4 * i); });
        accesses.put("copy", b -> b.get(0, SMALL));
        accesses.put("large copy", b -> b.put(0, LARGE, 0, Math.min(b.capacity(), LARGE.length)));

        var options = EnumSet.of(StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
        try (FileChannel file = FileChannel.open(Path.of("mapped"), options)) {
            ByteBuffer whole = file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
            ByteBuffer kept = whole.slice(0, 256), gone = whole.slice(KEPT, SIZE - KEPT);
            file.truncate(KEPT);
            for (int warmth : new int[] {1, 15_000}) {
                accesses.forEach((name, access) -> {
                    for (int i = 0; i < warmth; i++) access.accept(kept);
                    attempt(name, gone, access);
                });
            }
            System.out.println(kept.putInt(0, 42).getInt(0));
        }
    }
}
