import java.lang.reflect.Array;

/** Every pairing of element type and value type in {@code java.lang.reflect.Array}, and its errors. */
public class ReflectArrays {
    static final Class<?>[] TYPES = {
        boolean.class, byte.class, char.class, short.class, int.class, long.class, float.class, double.class, Number.class};
    static final Object[] VALUES = {true, (byte) -1, '\uffff', (short) -2, -3, Long.MAX_VALUE, 1.5f, 2.5, "text", null};

    public static void main(String[] args) {
        for (Class<?> type : TYPES) {
            Object array = Array.newInstance(type, 2);
            for (Object value : VALUES) {
                Check.value(type + " = " + value, () -> { Array.set(array, 1, value); return Array.get(array, 1); });
            }
            Check.value(type + " as short", () -> Array.getShort(array, 1));
            Check.value(type + " as long", () -> Array.getLong(array, 1));
            Check.value(type + " as double", () -> Array.getDouble(array, 1));
            Check.value(type + " from char", () -> { Array.setChar(array, 0, 'x'); return Array.get(array, 0); });
            Check.value(type + " from float", () -> { Array.setFloat(array, 0, 3f); return Array.get(array, 0); });
        }
        Check.value("past the end", () -> Array.get(new int[1], 1));
        Check.value("before the start", () -> Array.getInt(new int[1], -1));
        Check.value("no array", () -> Array.getLength("text"));
        Check.value("null", () -> Array.getLength(null));
        Check.value("void", () -> Array.newInstance(void.class, 1));
        Check.value("negative", () -> Array.newInstance(int.class, -1));
        Check.value("nested", () -> Array.newInstance(int[].class, 2, 1));
        Check.value("nested and negative", () -> Array.newInstance(int.class, 0, -1));
        Check.value("no dimensions", () -> Array.newInstance(int.class));
        Check.value("255 dimensions", () -> Array.newInstance(int.class, new int[255]).getClass().getName().length());
        Check.value("256 dimensions", () -> Array.newInstance(int[].class, new int[255]));
    }
}
