package wide;

import java.util.function.Supplier;
import org.openjdk.jmh.annotations.*;

/** Exceptions and stack walks, 10 or 100 frames deep. */
public class Throwing extends Sized {
    private static final RuntimeException READY = new RuntimeException();
    private Object nothing;

    private static Object below(int frames, Supplier<Object> last) {
        return frames == 0 ? last.get() : below(frames - 1, last);
    }

    private Object caught(Supplier<Object> last) {
        try {
            return below(10 * scale, last);
        } catch (RuntimeException e) {
            return e;
        }
    }

    @Benchmark public Object create() { return caught(Exception::new); }
    @Benchmark public Object throwNew() { return caught(() -> { throw new IllegalStateException(); }); }
    @Benchmark public Object throwReady() { return caught(() -> { throw READY; }); }
    @Benchmark public Object nullPointer() { return caught(() -> nothing.toString()); }
    @Benchmark public Object stackTrace() { return caught(() -> new Exception().getStackTrace()); }
    @Benchmark public Object walkTop() { return caught(() -> StackWalker.getInstance().walk(frames -> frames.skip(1).findFirst())); }
    @Benchmark public Object walkAll() { return caught(() -> StackWalker.getInstance().walk(frames -> frames.map(StackWalker.StackFrame::getMethodName).toList())); }
}
