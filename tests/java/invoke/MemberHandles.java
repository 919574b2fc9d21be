import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.*;
import java.util.*;

/** How method handles resolve and select their members. */
public class MemberHandles {
    interface Named { default String name() { return "default"; } String title(); static String of() { return "static"; } private String own() { return "private"; } }
    interface Titled extends Named { }
    abstract static class Base implements Titled { protected long count; static String shared = "shared"; final String fixed() { return "final"; } }
    static class Leaf extends Base { public String title() { return "leaf"; } public String toString() { return "a leaf"; } }

    static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
    static final MethodType TEXT = methodType(String.class);

    /** The handle's result on {@code arguments}, and the kind of reference that it reveals. */
    static void use(String name, Check.Case find, Object... arguments) {
        Check.value(name, () -> {
            try {
                MethodHandle handle = (MethodHandle) find.run();
                return Arrays.asList(handle.invokeWithArguments(arguments), LOOKUP.revealDirect(handle).getReferenceKind());
            } catch (ReflectiveOperationException | ClassCastException refusal) {
                return refusal.getClass();
            }
        });
    }

    public static void main(String[] args) throws Throwable {
        Leaf leaf = new Leaf();
        for (Class<?> through : List.of(Named.class, Titled.class, Base.class, Leaf.class)) {
            for (String name : List.of("name", "title", "toString", "fixed", "own", "of", "absent")) {
                use("virtual " + through.getSimpleName() + "." + name, () -> LOOKUP.findVirtual(through, name, TEXT), leaf);
                use("static " + through.getSimpleName() + "." + name, () -> LOOKUP.findStatic(through, name, TEXT));
                use("reflected " + through.getSimpleName() + "." + name, () -> LOOKUP.unreflect(through.getMethod(name)), leaf);
            }
        }
        MethodHandles.Lookup inLeaf = MethodHandles.privateLookupIn(Leaf.class, LOOKUP);
        Check.value("special default", () -> inLeaf.findSpecial(Base.class, "name", TEXT, Leaf.class).invoke(leaf));
        use("wrong receiver", () -> LOOKUP.findVirtual(Named.class, "name", TEXT), "text");
        use("constructor", () -> LOOKUP.findConstructor(Leaf.class, methodType(void.class)));
        use("setter", () -> LOOKUP.findSetter(Leaf.class, "count", long.class), leaf, 7L);
        use("getter", () -> LOOKUP.unreflectGetter(Base.class.getDeclaredField("count")), leaf);
        use("static getter", () -> LOOKUP.findStaticGetter(Leaf.class, "shared", String.class));
        use("static field as an instance's", () -> LOOKUP.findGetter(Leaf.class, "shared", String.class), leaf);
        use("private in another module", () -> LOOKUP.findVirtual(String.class, "isLatin1", methodType(boolean.class)), "");
        Check.value("an array's clone", () -> LOOKUP.findVirtual(int[].class, "clone", methodType(Object.class)).invoke(new int[] {1}));
        Check.value("an array's clone, publicly", () ->
            MethodHandles.publicLookup().findVirtual(int[].class, "clone", methodType(Object.class)).invoke(new int[] {2}));
        MethodHandle of = LOOKUP.findStatic(Named.class, "of", TEXT);
        Check.value("an invoker", () -> LOOKUP.findVirtual(MethodHandle.class, "invokeExact", TEXT).invoke(of));
        Check.value("invoke, by reflection", () -> MethodHandle.class.getMethod("invoke", Object[].class).invoke(of, (Object) new Object[0]));
        MutableCallSite site = new MutableCallSite(of);
        MethodHandle current = site.dynamicInvoker();
        Check.value("retargeted", () -> {
            Set<String> seen = new TreeSet<>();
            for (int i = 0; i < 30_000; i++) {
                if (i == 29_999) site.setTarget(MethodHandles.constant(String.class, "changed"));
                seen.add((String) current.invokeExact());
            }
            return seen;
        });
    }
}
