import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;

/** Nanoseconds for one call of operations that lean on the VM or on its intrinsics. Arguments choose them by name. */
public class Runtimes implements Cloneable {
    interface Operation { long run(int i) throws Throwable; }

    static final long ROUND_NANOS = 40_000_000;
    static final byte[] DATA = new byte[4096];
    static final Object[] ARRAYS = {new int[8], new String[8], new long[8]};
    static final Object[] OBJECTS = {"text", 1, new HashMap<>(), new Runtimes()};
    static final char[] CHARS = "a line of text that is about as long as most".toCharArray();
    static final String TEXT = new String(CHARS), OTHER = TEXT.replace("most", "many"), WIDE = TEXT + "\u20ac";
    static final int[] INTS = new int[256];
    static List<String> chosen;
    static long sink;
    static Object kept;

    long first, second;
    Object third;

    public static int target(int i) { return i; }

    static int fail(int depth) { return depth == 0 ? Integer.parseInt("x") : fail(depth - 1) + 1; }

    static long keep(Object object) { kept = object; return 0; }

    static void time(String name, Operation operation) throws Throwable {
        if (!chosen.isEmpty() && !chosen.contains(name)) return;
        double best = Double.MAX_VALUE;
        for (int round = 0; round < 8; round++) {
            long start = System.nanoTime(), calls = 0, taken;
            do {
                for (int i = 0; i < 200; i++) sink += operation.run(i);
                calls += 200;
            } while ((taken = System.nanoTime() - start) < ROUND_NANOS);
            best = Math.min(best, (double) taken / calls);
        }
        System.out.printf("%-20s %9.1f%n", name, best);
    }

    public static void main(String[] args) throws Throwable {
        chosen = List.of(args);
        Runtimes original = new Runtimes();
        Method method = Runtimes.class.getMethod("target", int.class);
        MethodHandle[] handle = {MethodHandles.lookup().findStatic(Runtimes.class, "target", MethodType.methodType(int.class, int.class))};
        CRC32 crc = new CRC32();
        CRC32C castagnoli = new CRC32C();
        Adler32 adler = new Adler32();
        MessageDigest md5 = MessageDigest.getInstance("MD5");
        byte[] encoded = Base64.getEncoder().encode(DATA);
        BigInteger big = BigInteger.TEN.pow(600);

        time("throw-deep", i -> { try { return fail(20); } catch (NumberFormatException e) { return 1; } });
        time("new-exception", i -> keep(new Exception()));
        time("stack-trace", i -> new Exception().getStackTrace().length);
        time("stack-walker", i -> StackWalker.getInstance().walk(frames -> frames.skip(1).findFirst()).hashCode());
        time("clone", i -> keep(original.clone()));
        time("clone-array", i -> keep(((Object[]) ARRAYS[1]).clone()));
        time("first-hash", i -> new Object().hashCode());
        time("intern", i -> keep(TEXT.intern()));
        time("superclass", i -> keep(OBJECTS[i & 3].getClass().getSuperclass()));
        time("modifiers", i -> OBJECTS[i & 3].getClass().getModifiers());
        time("for-name", i -> keep(Class.forName("java.util.HashMap")));
        time("array-get", i -> keep(Array.get(ARRAYS[i % 3], 1)));
        time("reflective-call", i -> (Integer) method.invoke(null, i & 63));
        time("handle-call", i -> (int) handle[0].invokeExact(i));
        time("clock", i -> System.currentTimeMillis());
        time("notify", i -> { synchronized (original) { original.notifyAll(); } return 0; });
        time("holds-lock", i -> Thread.holdsLock(original) ? 1 : 0);
        time("jni", i -> { adler.update(i); return 0; });
        time("sin", i -> (long) Math.sin(i + 0.5));
        time("tan", i -> (long) Math.tan(i + 0.5));
        time("exp", i -> (long) Math.exp(i / 64d));
        time("log", i -> (long) Math.log(i + 1.5));
        time("pow", i -> (long) Math.pow(i + 0.5, 1.7));
        time("crc32", i -> { crc.update(DATA); return 0; });
        time("crc32c", i -> { castagnoli.update(DATA); return 0; });
        time("adler32", i -> { adler.update(DATA); return 0; });
        time("md5", i -> md5.digest(DATA)[0]);
        time("base64-encode", i -> keep(Base64.getEncoder().encode(DATA)));
        time("base64-decode", i -> keep(Base64.getDecoder().decode(encoded)));
        time("big-shift", i -> keep(big.shiftLeft(i | 1)));
        time("compare-strings", i -> TEXT.compareTo(OTHER));
        time("find-string", i -> TEXT.indexOf("most"));
        time("find-wide", i -> WIDE.indexOf('\u20ac'));
        time("string-of-chars", i -> keep(new String(CHARS)));
        time("wide-to-chars", i -> keep(WIDE.toCharArray()));
        time("hash-ints", i -> Arrays.hashCode(INTS));
        time("hash-chars", i -> Arrays.hashCode(CHARS));
        time("fill", i -> { Arrays.fill(INTS, i); return 0; });
    }
}
