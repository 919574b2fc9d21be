package wide;

import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.function.IntUnaryOperator;
import org.openjdk.jmh.annotations.*;

/** Reflection, handles and proxies. */
@State(Scope.Thread)
public class Reflecting implements Cloneable {
    private static final MethodHandle CONSTANT;
    private static final VarHandle COUNT;

    static {
        try {
            CONSTANT = MethodHandles.lookup().findStatic(Reflecting.class, "target", MethodType.methodType(int.class, int.class));
            COUNT = MethodHandles.lookup().findVarHandle(Reflecting.class, "count", int.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public int count;
    private final Object[] arrays = {new int[8], new String[8], new long[8], new double[8]};
    private final Object[] objects = {"text", 1, new java.util.HashMap<>(), this};
    private MethodHandle handle = CONSTANT;
    private VarHandle variable = COUNT;
    private Method method;
    private Field field;
    private Constructor<StringBuilder> constructor;
    private IntUnaryOperator proxy;

    public static int target(int i) { return i + 1; }

    private int next() { return count++ & 3; }

    @Setup public void find() throws ReflectiveOperationException {
        method = Reflecting.class.getMethod("target", int.class);
        field = Reflecting.class.getField("count");
        constructor = StringBuilder.class.getConstructor();
        proxy = (IntUnaryOperator) Proxy.newProxyInstance(null, new Class<?>[] {IntUnaryOperator.class}, (_, _, args) -> args[0]);
    }

    @Benchmark public Object invoke() throws Exception { return method.invoke(null, next()); }
    @Benchmark public Object construct() throws Exception { return constructor.newInstance(); }
    @Benchmark public int readField() throws Exception { return field.getInt(this); }
    @Benchmark public Object findMethod() throws Exception { return Reflecting.class.getMethod("target", int.class); }
    @Benchmark public Object declaredMethods() { return String.class.getDeclaredMethods(); }
    @Benchmark public Object annotation() { return Reflecting.class.getAnnotation(State.class); }
    @Benchmark public Object forName() throws Exception { return Class.forName("java.util.HashMap"); }
    @Benchmark public Object superclass() { return objects[next()].getClass().getSuperclass(); }
    @Benchmark public boolean isAssignable() { return Comparable.class.isAssignableFrom(objects[next()].getClass()); }
    @Benchmark public Object arrayGet() { return Array.get(arrays[next()], 1); }
    @Benchmark public Object arrayNew() { return Array.newInstance(objects[next()].getClass(), 4); }
    @Benchmark public Object cloneObject() throws Exception { return clone(); }
    @Benchmark public int constantHandle() throws Throwable { return (int) CONSTANT.invokeExact(count); }
    @Benchmark public int variableHandle() throws Throwable { return (int) handle.invokeExact(count); }
    @Benchmark public Object adaptedHandle() throws Throwable { return handle.invoke((Object) next()); }
    @Benchmark public Object bindHandle() { return MethodHandles.insertArguments(handle, 0, count); }
    @Benchmark public Object findHandle() throws Exception { return MethodHandles.lookup().findStatic(Reflecting.class, "target", CONSTANT.type()); }
    @Benchmark public int constantVarHandle() { return (int) COUNT.getAndAdd(this, 1); }
    @Benchmark public int variableVarHandle() { return (int) variable.getVolatile(this); }
    @Benchmark public int proxy() { return proxy.applyAsInt(next()); }
}
