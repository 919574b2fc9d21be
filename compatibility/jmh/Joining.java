package bench;

import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;

@State(Scope.Thread)
public class Joining {
    int count;

    @Benchmark
    public void join(Blackhole hole) {
        hole.consume("number " + count++);
    }
}
