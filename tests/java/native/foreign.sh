# jdk: 21+
# Calls to and from C with every kind of argument and result, often enough to be compiled, and a shared arena that is closed
# under a compiled loop.
cat > foreign.c <<'END'
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

typedef struct { long a; double b; } Mixed;
typedef struct { double x, y; } Pair;
typedef struct { long a, b, c; } Large;

double registers(int a, double b, long c, float d, short e, signed char f, bool g, long h) { return a + b + c + d + e + f + g + 2 * h; }
long stacked(long a, long b, long c, long d, long e, long f, long g, int h, double i) { return a + b + c + d + e + f + 10 * g + 100 * h + i; }
float halve(float x) { return x / 2; }
signed char narrow(int x) { return x; }
int fail(int code) { errno = code; return -1; }
Mixed mixed(Mixed m) { return (Mixed) {m.a + 1, m.b * 2}; }
Pair pair(Pair p) { return (Pair) {p.y, p.x}; }
Large large(Large l) { return (Large) {l.c, l.b, l.a}; }
int apply(int (*f)(int), int x) { return f(x) + 1; }
double back(double (*f)(long, long, long, long, long, long, long, float, double)) { return f(1, 2, 3, 4, 5, 6, 7, 0.5f, 0.25); }
double back_mixed(Mixed (*f)(Mixed)) { Mixed m = f((Mixed) {3, 1.5}); return m.a + m.b; }
static void *start(void *f) { return (void *) (long) ((int (*)(int)) f)(-1); }
long on_thread(void *f) { pthread_t t; void *result; pthread_create(&t, 0, start, f); pthread_join(t, &result); return (long) result; }
END
cat > Calls.java <<'END'
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.file.Path;
import java.util.Arrays;

public class Calls {
    static final Linker LINKER = Linker.nativeLinker();
    static final SymbolLookup LIBRARY = SymbolLookup.libraryLookup(Path.of("libforeign.so").toAbsolutePath(), Arena.global());
    static final StructLayout MIXED = MemoryLayout.structLayout(JAVA_LONG, JAVA_DOUBLE), PAIR = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_DOUBLE),
        LARGE = MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG, JAVA_LONG);
    static final MethodHandle REGISTERS = c("registers", JAVA_DOUBLE, JAVA_INT, JAVA_DOUBLE, JAVA_LONG, JAVA_FLOAT, JAVA_SHORT, JAVA_BYTE, JAVA_BOOLEAN, JAVA_LONG),
        STACKED = c("stacked", JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_DOUBLE),
        HALVE = c("halve", JAVA_FLOAT, JAVA_FLOAT), NARROW = c("narrow", JAVA_BYTE, JAVA_INT), APPLY = c("apply", JAVA_INT, ADDRESS, JAVA_INT),
        FAIL = LINKER.downcallHandle(LIBRARY.find("fail").get(), FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));

    static class Step { int next(int x) { return x + 1; } }
    static class Leap extends Step { @Override int next(int x) { return x + 100; } }
    static Step step = new Step();

    static MethodHandle c(String name, MemoryLayout result, MemoryLayout... arguments) {
        return LINKER.downcallHandle(LIBRARY.find(name).get(), FunctionDescriptor.of(result, arguments));
    }

    static MemorySegment stub(String name, MemoryLayout result, MemoryLayout... arguments) throws Exception {
        FunctionDescriptor type = FunctionDescriptor.of(result, arguments);
        return LINKER.upcallStub(MethodHandles.lookup().findStatic(Calls.class, name, type.toMethodType()), type, Arena.global());
    }

    /** Near the end, it collects and invalidates the compiled code that is in the downcall. */
    static int callback(int x) throws Exception {
        if (x == 39_990) {
            System.gc();
            step = (Step) Class.forName("Calls$Leap").getDeclaredConstructor().newInstance();
        }
        return x < 0 ? (Thread.currentThread().isDaemon() ? 7 : 8) : x;
    }

    static int unchecked(int x) { try { return callback(x); } catch (Exception e) { throw new AssertionError(e); } }
    static double sum(long a, long b, long c, long d, long e, long f, long g, float h, double i) { return a + b + c + d + e + f + 100 * g + h + i; }
    static MemorySegment twice(MemorySegment mixed) { mixed.set(JAVA_DOUBLE, 8, 2 * mixed.get(JAVA_DOUBLE, 8)); return Arena.global().allocate(MIXED).copyFrom(mixed); }

    static double round(int i, MemorySegment state, MemorySegment callback) throws Throwable {
        int[] young = {i};
        return (double) REGISTERS.invokeExact(-i, 0.5, 3L * i, 1.25f, (short) -2, (byte) -3, i % 2 == 0, 1L << 33)
            + (long) STACKED.invokeExact(1L, 2L, 3L, 4L, 5L, 6L, (long) i, -7, 2.0) + (float) HALVE.invokeExact((float) i) + (byte) NARROW.invokeExact(i)
            + (int) FAIL.invokeExact(state, i % 30) * state.get(JAVA_INT, 0) + (int) APPLY.invokeExact(callback, i) + step.next(young[0]);
    }

    static long total(MemorySegment segment) {
        long total = 0;
        while (true) {
            for (long offset = 0; offset < segment.byteSize(); offset += 8) total += segment.get(JAVA_LONG, offset);
            if (total != 0) return total;
        }
    }

    public static void main(String[] args) throws Throwable {
        Arena arena = Arena.ofAuto();
        MemorySegment state = arena.allocate(Linker.Option.captureStateLayout()), callback = stub("unchecked", JAVA_INT, JAVA_INT);
        double total = 0;
        for (int i = 0; i < 40_000; i++) total += round(i, state, callback);
        System.out.println(total);
        MemorySegment words = arena.allocate(LARGE).copyFrom(MemorySegment.ofArray(new long[] {5, Double.doubleToLongBits(1.5), 9}));
        for (var name : new String[] {"mixed", "pair", "large"}) {
            StructLayout layout = name.equals("mixed") ? MIXED : name.equals("pair") ? PAIR : LARGE;
            System.out.println(name + Arrays.toString(((MemorySegment) c(name, layout, layout).invoke(arena, words)).toArray(JAVA_LONG)));
        }
        System.out.println(c("back", JAVA_DOUBLE, ADDRESS).invoke(stub("sum", JAVA_DOUBLE, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_FLOAT, JAVA_DOUBLE)));
        System.out.println(c("back_mixed", JAVA_DOUBLE, ADDRESS).invoke(stub("twice", MIXED, MIXED)));
        int before = Thread.activeCount();
        System.out.println(c("on_thread", JAVA_LONG, ADDRESS).invoke(callback) + " " + (Thread.activeCount() - before));

        // Memory of this size is unmapped when it is freed.
        for (int attempt = 0; attempt < 4; attempt++) {
            Arena shared = Arena.ofShared();
            MemorySegment segment = shared.allocate(40 << 20, 8);
            Thread reader = new Thread(() -> { try { total(segment); } catch (IllegalStateException e) { System.out.println("closed"); } });
            reader.start();
            Thread.sleep(100);
            while (shared.scope().isAlive()) try { shared.close(); } catch (IllegalStateException busy) { Thread.yield(); }
            reader.join();
        }
    }
}
END
release=$("$JAVA_HOME/bin/javac" -version | grep -o '[0-9]*' | head -1)
gcc -shared -fPIC -O1 -o libforeign.so foreign.c -lpthread
"$JAVA_HOME/bin/javac" --enable-preview --release "$release" Calls.java
$JAVA --enable-preview --enable-native-access=ALL-UNNAMED Calls
