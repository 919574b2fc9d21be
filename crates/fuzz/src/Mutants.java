import java.lang.reflect.*;
import java.nio.file.*;

/** Prints a checksum for each file `N.mutant` from the argument on, or 0 if the class in it is refused. */
public class Mutants extends ClassLoader {
    /** A damaged class may name any other, but gets only those that can do no harm. */
    @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        boolean isHarmless = name.startsWith("java.lang.") && (name.endsWith("Exception") || name.endsWith("Error"))
            ||  name.matches("java[.]lang[.](Object|String|Throwable|Runnable|Number|Integer|Long)");
        if (isHarmless) return super.loadClass(name, resolve);
        throw new ClassNotFoundException(name);
    }

    long checksum(byte[] bytes) {
        Method run;
        try {
            run = Class.forName(defineClass(null, bytes, 0, bytes.length).getName(), true, this).getDeclaredMethod("run", int.class, long.class, int[].class);
            run.setAccessible(true);
        } catch (LinkageError | ReflectiveOperationException | SecurityException refused) {
            return 0;
        }
        long sum = 1;
        int[] array = new int[48];
        for (int call = 0; call < 6; call++) {
            try {
                sum = 31 * sum + (Long) run.invoke(null, call * 37 - 40, sum, call == 5 ? null : array);
            } catch (Exception thrown) {
                sum = 31 * sum + (thrown.getCause() == null ? thrown : thrown.getCause()).getClass().getName().hashCode();
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        for (int number = Integer.parseInt(args[0]); Files.exists(Path.of(number + ".mutant")); number++) {
            System.out.println(new Mutants().checksum(Files.readAllBytes(Path.of(number + ".mutant"))));
        }
    }
}

/** Something with stack maps to damage. */
class Sample implements Runnable {
    static final long LIMIT = 1L << 40;
    int count; Object link;

    Sample(int count) { this.count = count; }
    public void run() { count++; }

    static long run(int i, long l, int[] array) {
        Sample sample = new Sample(i > 0 ? i : -i);
        Number number = (i & 1) == 0 ? (Number) Integer.valueOf(i) : (Number) Long.valueOf(l);
        double d = l;
        try {
            sample.link = i < 50 ? array : new String[] {"text"};
            array[i] = i;
        } catch (ArrayIndexOutOfBoundsException | NullPointerException e) {
            sample.link = e;
        }
        ((Runnable) sample).run();
        switch (i & 3) { case 0: d *= 2; case 1: l += LIMIT; break; case 2: sample.link = sample; }
        return sample.link instanceof int[] ints ? ints.length + l : sample.count + number.longValue() + (long) d;
    }
}
