package wide;

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.ByteBuffer;
import org.openjdk.jmh.annotations.*;

/** JNI and foreign calls in both directions, and memory outside the heap. The library is {@code natives.c}. */
@State(Scope.Thread)
public class Natives {
    private static final MethodHandle ADD, APPLY;
    private static final MemorySegment CALLBACK;

    static {
        System.loadLibrary("natives");
        Linker linker = Linker.nativeLinker();
        ADD = linker.downcallHandle(SymbolLookup.loaderLookup().findOrThrow("add"), FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT));
        APPLY = linker.downcallHandle(SymbolLookup.loaderLookup().findOrThrow("apply"), FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));
        try {
            MethodHandle twice = MethodHandles.lookup().findStatic(Natives.class, "twice", MethodType.methodType(int.class, int.class));
            CALLBACK = linker.upcallStub(twice, FunctionDescriptor.of(JAVA_INT, JAVA_INT), Arena.global());
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    private int count;
    private final int[] small = new int[100], large = new int[1000];
    private final MemorySegment segment = Arena.ofAuto().allocate(4096, 8);
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(4096);

    private static native int add(int a, int b);
    private static native int callBack(int i);
    private static native int sum(int[] array);
    private static native String echo(String text);
    private native int readCount();

    static int twice(int i) { return 2 * i; }

    @Benchmark public int jni() { return add(count, 1); }
    @Benchmark public int jniCallBack() { return callBack(count); }
    @Benchmark public int jniField() { return readCount(); }
    @Benchmark public int jniArray() { return sum(small); }
    @Benchmark public int jniLargeArray() { return sum(large); }
    @Benchmark public Object jniString() { return echo("a line of text"); }
    @Benchmark public int downcall() throws Throwable { return (int) ADD.invokeExact(count, 1); }
    @Benchmark public int upcall() throws Throwable { return (int) APPLY.invokeExact(CALLBACK, count); }
    @Benchmark public long arena() { try (Arena arena = Arena.ofConfined()) { return arena.allocate(64).address(); } }

    @Benchmark public int sumSegment() {
        int sum = 0;
        for (int i = 0; i < 1024; i++) sum += segment.getAtIndex(JAVA_INT, i);
        return sum;
    }

    @Benchmark public int sumBuffer() {
        int sum = 0;
        for (int i = 0; i < 4096; i += 4) sum += buffer.getInt(i);
        return sum;
    }
}
