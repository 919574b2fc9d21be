// modes: mixed
// flags: -Xmx512m -XX:MaxMetaspaceSize=48m -XX:IdleCollectionMillis=200

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/** Resident memory: flat while loaders come and go, and given back when the program is idle. */
public class Footprint {
    public static class Plugin implements IntSupplier {
        static int calls;
        public int getAsInt() { return ++calls + "constant".length(); }
    }

    static class Once extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static long residentMegabytes() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) * 4096 >> 20;
    }

    /** Returns the most memory that was resident meanwhile. */
    static long churn(byte[] bytes, int loaders) throws Exception {
        long most = 0;
        for (int i = 0; i < loaders; i++) {
            if (((IntSupplier) new Once().define(bytes).getConstructor().newInstance()).getAsInt() != 9) throw new AssertionError();
            if (i % 500 == 0) most = Math.max(most, residentMegabytes());
        }
        return most;
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Footprint.class.getResourceAsStream("Footprint$Plugin.class").readAllBytes();
        long early = churn(bytes, 50_000), late = churn(bytes, 50_000);
        System.out.println("flat: " + (late < early * 1.25 ? true : early + " MB, then " + late));

        List<Object> kept = new ArrayList<>();
        try {
            while (true) kept.add(new Once().define(bytes));
        } catch (OutOfMemoryError error) {
            kept.clear();
            System.out.println(error.getMessage() + ", and then room again: " + (churn(bytes, 1000) > 0));
        }

        for (int i = 0; i < 2000; i++) kept.add(new byte[100_000]);
        long busy = residentMegabytes();
        kept.clear();
        while (residentMegabytes() > busy - 150) Thread.sleep(50);
        System.out.println("given back");
    }
}
