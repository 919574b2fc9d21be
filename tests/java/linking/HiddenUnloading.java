// modes: mixed
// flags: -XX:MaxMetaspaceSize=24m -Xmx64m
import java.lang.invoke.*;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.lang.ref.*;
import java.lang.reflect.Array;
import java.util.*;
import java.util.function.IntSupplier;

/** A hidden class that is not STRONG goes as soon as nothing uses it, and no sooner. */
public class HiddenUnloading {
    public static class Body implements IntSupplier {
        static final String TEXT = "number " + Integer.parseInt("42");
        public static int answer() { return Integer.parseInt(TEXT.substring(7)); }
        public int getAsInt() { return answer(); }
    }

    interface Keeper { Object keep(Lookup hidden) throws Throwable; }
    static byte[] bytes;

    static Lookup define(Lookup beside, ClassOption... options) throws Exception {
        return beside.defineHiddenClass(bytes, true, options);
    }

    static IntSupplier instance(Class<?> type) throws Exception { return (IntSupplier) type.getConstructor().newInstance(); }

    static Reference<?> prepare(Object[] kept, Keeper keeper, ClassOption... options) throws Throwable {
        Lookup hidden = define(MethodHandles.lookup(), options);
        kept[0] = keeper.keep(hidden);
        return new WeakReference<>(hidden.lookupClass());
    }

    static Object check(String name, Keeper keeper, ClassOption... options) throws Throwable {
        Object[] kept = new Object[1];
        Reference<?> reference = prepare(kept, keeper, options);
        System.gc();
        System.out.println(name + (reference.refersTo(null) ? ": unloaded" : ": kept"));
        return kept[0];
    }

    static MethodHandle answer(Lookup hidden) throws Exception {
        return hidden.findStatic(hidden.lookupClass(), "answer", MethodType.methodType(int.class));
    }

    /** Each shape of a method handle has classes of its own. */
    static void spinForms(int count) throws Throwable {
        Class<?>[] types = {int.class, long.class, float.class, double.class, Object.class};
        for (int shape = 0; shape < count; shape++) {
            List<Class<?>> parameters = new ArrayList<>();
            for (int rest = shape; rest > 0; rest /= types.length) parameters.add(types[rest % types.length]);
            MethodHandles.exactInvoker(MethodType.methodType(int.class, parameters));
        }
    }

    static double lateSite(MethodHandle handle) throws Throwable { return (double) handle.invoke(1f, 2L, 3f, 4.0, 5f, 6L); }
    static double sum(float a, long b, float c, double d, float e, long f) { return a + b + c + d + e + f; }

    public static void main(String[] args) throws Throwable {
        bytes = HiddenUnloading.class.getResourceAsStream("HiddenUnloading$Body.class").readAllBytes();
        check("nothing", hidden -> null);
        check("strong", hidden -> null, ClassOption.STRONG);
        check("array", hidden -> Array.newInstance(hidden.lookupClass(), 1, 1));
        Class<?> nestmate = (Class<?>) check("nestmate", hidden -> define(hidden, ClassOption.NESTMATE).lookupClass());
        Class<?> mirror = (Class<?>) check("mirror", Lookup::lookupClass);
        IntSupplier object = (IntSupplier) check("instance", hidden -> instance(hidden.lookupClass()));
        MethodHandle handle = (MethodHandle) check("handle", HiddenUnloading::answer);

        spinForms(2100);
        MethodHandle adder = MethodHandles.lookup().findStatic(HiddenUnloading.class, "sum",
            MethodType.methodType(double.class, float.class, long.class, float.class, double.class, float.class, long.class));
        System.out.println(lateSite(adder));

        // Together they are several times the limit.
        byte[] small = bytes;
        bytes = new Asm(52, 0x21, "Large", "~Object").attribute("Padding" + " ##0".repeat(5000)).bytes();
        for (int i = 0; i < 4000; i++) define(MethodHandles.lookup());
        bytes = small;
        try {
            System.out.println(new long[1 << 26].length);
        } catch (OutOfMemoryError softReferencesAreCleared) {
            for (int i = 0; i < 300; i++) define(MethodHandles.lookup());
        }
        System.out.println(lateSite(adder));
        System.out.println(nestmate.getNestHost().isHidden() + " " + instance(mirror).getAsInt());
        System.out.println(object.getAsInt() + " " + (int) handle.invokeExact());
    }
}
