package wide;

import org.openjdk.jmh.annotations.*;

/** Operations that are timed on a small input and on one ten times as large. */
@State(Scope.Thread)
public abstract class Sized {
    @Param({"1", "10"})
    public int scale;
}
