package wide;

import java.lang.ref.*;
import java.util.*;
import org.openjdk.jmh.annotations.*;

/** Tables that the VM or the collector keeps, and arrays; 100 or 1,000 items. */
public class Heap extends Sized {
    private String[] names;
    private int[] numbers;

    @Setup public void fill() {
        names = new String[100 * scale];
        Arrays.setAll(names, i -> "name" + i);
        numbers = new Random(1).ints(names.length).toArray();
    }

    private Object keyed(Map<Object, String> map) {
        for (String name : names) map.put(new Object(), name);
        return map;
    }

    @Benchmark public void intern() { for (int i = 0; i < names.length; i++) names[i] = new String(names[i]).intern(); }
    @Benchmark public Object identityMap() { return keyed(new IdentityHashMap<>()); }
    @Benchmark public Object weakMap() { return keyed(new WeakHashMap<>()); }
    @Benchmark public Object softReferences() { return Arrays.stream(names).map(SoftReference::new).toArray(); }
    @Benchmark public Object newArray() { return new long[numbers.length]; }
    @Benchmark public Object newMatrix() { return new int[10 * scale][10]; }
    @Benchmark public Object cloneArray() { return names.clone(); }
    @Benchmark public Object copyChecked() { return Arrays.copyOf(Arrays.copyOf(names, names.length, Object[].class), names.length, String[].class); }
    @Benchmark public void fillArray() { Arrays.fill(numbers, scale); }
    @Benchmark public Object sort() { int[] copy = numbers.clone(); Arrays.sort(copy); return copy; }
    @Benchmark public Object join() { return String.join(",", names); }
    @Benchmark public Object format() { return String.format("%s %d %.2f", names[0], scale, 0.5); }
}
