// flags: -Xbatch

import java.lang.invoke.MethodHandles;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.zip.*;

/** Checksums, Base64, hashes and string searches on random ranges, and caller-sensitive calls, until all are compiled. */
public class TextKernels {
    interface Kernel { long run(Random random) throws Exception; }

    static void probe(String name, Kernel kernel) {
        Random random = new Random(1);
        long sum = 0;
        for (int i = 0; i < 6000; i++) {
            try {
                sum = sum * 31 + kernel.run(random);
            } catch (Exception thrown) {
                sum = sum * 31 + (thrown instanceof IndexOutOfBoundsException ? 1 : thrown.getClass().getName().hashCode());
            }
        }
        System.out.println(name + " " + sum);
    }

    static byte[] bytes(Random random) {
        byte[] bytes = new byte[random.nextInt(random.nextInt(30) == 0 ? 1500 : 100)];
        random.nextBytes(bytes);
        return bytes;
    }

    static String text(Random random, int longest, String alphabet) {
        char[] chars = new char[random.nextInt(longest)];
        for (int i = 0; i < chars.length; i++) chars[i] = alphabet.charAt(random.nextInt(8) == 0 ? random.nextInt(alphabet.length()) : 0);
        return new String(chars);
    }

    static long plainHash(byte[] bytes) {
        long hash = 0;
        for (byte b : bytes) hash = hash * 33 + b;
        return hash;
    }

    static class Asking { static Class<?> caller() { return MethodHandles.lookup().lookupClass(); } }

    public static void main(String[] args) throws Exception {
        for (Checksum checksum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            probe(checksum.getClass().getSimpleName(), random -> {
                byte[] bytes = bytes(random);
                checksum.update(random.nextInt());
                checksum.update(bytes, random.nextInt(8), bytes.length - random.nextInt(40));
                return checksum.getValue();
            });
        }
        probe("base64", random -> {
            int kind = random.nextInt(3);
            Base64.Encoder encoder = List.of(Base64.getEncoder(), Base64.getUrlEncoder(), Base64.getMimeEncoder()).get(kind);
            byte[] text = (random.nextBoolean() ? encoder : encoder.withoutPadding()).encode(bytes(random)), decoded = new byte[text.length];
            if (random.nextInt(4) == 0 && text.length > 0) text[random.nextInt(text.length)] = (byte) "=-+ \u00e9".charAt(random.nextInt(5));
            try {
                int count = List.of(Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder()).get(kind).decode(text, decoded);
                return plainHash(text) + plainHash(Arrays.copyOf(decoded, count));
            } catch (IllegalArgumentException refused) {
                return refused.getMessage().hashCode();
            }
        });
        probe("find text", random -> text(random, random.nextBoolean() ? 40 : 600, "ab\u00e9").indexOf(text(random, 6, "ba\u00e9"), random.nextInt(50) - 5));
        probe("find char", random -> text(random, 80, "a\u20ac\uac20\uffff").indexOf("\u20ac\uffffb".charAt(random.nextInt(3)), random.nextInt(50) - 5));
        probe("copy chars", random -> {
            String text = text(random, 60, random.nextBoolean() ? "a\u00ff" : "a\u00ff\u0100");
            char[] chars = new char[70];
            text.getChars(random.nextInt(4), text.length() - random.nextInt(3), chars, random.nextInt(20));
            String joined = new StringBuilder("\u20ac").append(text).append(chars, 3, 20).substring(random.nextInt(3));
            return plainHash(new String(chars, random.nextInt(9), 60).concat(joined).getBytes(StandardCharsets.UTF_8))
                + (joined.equals(new String(joined.toCharArray())) ? 1 : 0);
        });
        probe("hashes", random -> {
            byte[] bytes = bytes(random);
            short[] shorts = new short[bytes.length];
            for (int i = 0; i < shorts.length; i++) shorts[i] = (short) random.nextInt();
            String text = text(random, 150, "a\uffff");
            return Arrays.hashCode(bytes) + 3L * Arrays.hashCode(shorts) + 5L * Arrays.hashCode(random.ints(bytes.length).toArray())
                + 7L * text.hashCode() + 11L * Arrays.hashCode(text.toCharArray());
        });
        java.lang.reflect.Method lookup = MethodHandles.class.getMethod("lookup");
        List<Callable<Class<?>>> callers = List.of(Asking::caller, () -> ((MethodHandles.Lookup) lookup.invoke(null)).lookupClass());
        probe("callers", random -> callers.get(random.nextInt(2)).call().getName().hashCode());
    }
}
