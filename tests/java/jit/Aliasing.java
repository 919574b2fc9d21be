// modes: mixed comp
// What compiled code may keep in registers across copies and raw stores to arrays, and its answers about classes.
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.List;

public class Aliasing {
    static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
    final byte[] bytes = new byte[16];
    final Object[] objects = {1, 2, 3};
    int count;

    int step(int i) {
        int sum = bytes[4] + bytes[8] + count++ + objects[0].hashCode();
        INTS.set(bytes, 4, i);
        sum = sum * 31 + bytes[4] + count++;
        System.arraycopy(bytes, 4, bytes, 8, 4);
        objects[2] = i;
        System.arraycopy(objects, 1, objects, 0, 2);
        return sum * 31 + bytes[8] + count + objects[0].hashCode();
    }

    static int depth(Class<?> type) { return type == null ? 0 : 1 + depth(type.getSuperclass()); }

    public static void main(String[] args) {
        Aliasing it = new Aliasing();
        Class<?>[] types = {Object.class, int.class, void.class, List.class, String[].class, List[].class, java.io.EOFException.class};
        int sum = 0, depths = 0;
        for (int i = 0; i < 300_000; i++) {
            sum = sum * 31 + it.step(i);
            depths = depths * 31 + depth(types[i % types.length]);
        }
        System.out.println(sum + " " + depths);
    }
}
