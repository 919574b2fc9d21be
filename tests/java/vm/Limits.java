// modes: mixed
// flags: -Xmx1g
import java.lang.reflect.Array;
import java.util.*;

/** The limits that docs/limits.md states: at each the program works, and beyond it gets an error. The argument "all" adds the costly ones. */
public class Limits {
    static class Loader extends ClassLoader {
        Class<?> define(Asm source) {
            byte[] bytes = source.bytes();
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static Asm empty(String name) { return new Asm(52, 0x21, name, "~Object"); }
    static Object run(String code) throws Throwable { return Asm.run(empty("Large").method(9, "run()I", code).load()); }

    /** Prints the class of what a thread with a small stack throws. */
    static void onSmallStack(String name, Check.Action action) throws Exception {
        Thread thread = new Thread(null, () -> attempt(name, () -> { action.run(); return "done"; }), name, 128 << 10);
        thread.start();
        thread.join();
    }

    static void attempt(String name, Check.Case body) {
        try {
            System.out.println(name + ": " + body.run());
        } catch (Throwable thrown) {
            System.out.println(name + ": " + thrown.getClass().getSimpleName());
        }
    }

    /** Defined from the top down, so that only linking and initialising have to recurse. */
    static Class<?> chain(int depth, boolean ofInterfaces) {
        Loader loader = new Loader();
        Class<?> last = loader.define(new Asm(52, ofInterfaces ? 0x601 : 0x21, "C0", "~Object"));
        for (int i = 1; i < depth; i++) {
            String name = "C" + i, parent = "C" + (i - 1);
            last = loader.define(ofInterfaces ? new Asm(52, 0x601, name, "~Object", parent) : new Asm(52, 0x21, name, parent));
        }
        return last;
    }

    static void initialise(Class<?> type) throws Exception { Class.forName(type.getName(), true, type.getClassLoader()); }

    public static void main(String[] args) throws Exception {
        attempt("longest method", () -> run("nop ".repeat(65533) + "iconst_1 ireturn"));
        attempt("one byte more", () -> run("nop ".repeat(65534) + "iconst_1 ireturn"));
        attempt("largest frame", () -> run("stack(60000) locals(60000) iconst_1 wide istore #59999 wide iload #59999 ireturn"));
        onSmallStack("a frame larger than the stack", () -> run("stack(65535) locals(65535) iconst_1 ireturn"));
        attempt("most fields", () -> {
            Asm wide = empty("Wide");
            for (int i = 0; i < 65535; i++) wide.field(1, "f" + i / 2, i % 2 == 0 ? "J" : "Ljava/lang/Object;");
            return wide.method(1, "<init>()V", "aload_0 invokespecial M=~Object.<init>()V return").load().getConstructor().newInstance() != null;
        });
        attempt("most methods", () -> {
            Asm many = new Asm(52, 0x421, "Many", "~Object");
            for (int i = 0; i < 65535; i++) many.method(0x401, "m" + i / 2 + (i % 2 == 0 ? "()V" : "()I"), null);
            return many.load().getName();
        });
        attempt("255 dimensions", () -> Array.newInstance(int.class, new int[255]).getClass().getName().length());
        attempt("256 dimensions", () -> Array.newInstance(int.class, new int[256]));
        attempt("longest array", () -> new long[Integer.MAX_VALUE].length);
        attempt("a thread that the system refuses", () -> {
            List<Thread> threads = new ArrayList<>();
            synchronized (threads) {
                // Together their stacks exceed the address space.
                while (threads.size() < 200) {
                    threads.add(new Thread(null, () -> { synchronized (threads) { } }, "large", 1L << 40));
                    threads.get(threads.size() - 1).start();
                }
            }
            return "all started";
        });
        attempt("1,000 superclasses", () -> { initialise(chain(1000, false)); return "done"; });
        attempt("300 superinterfaces", () -> { initialise(chain(300, true)); return "done"; });
        Class<?> deepest = chain(3000, false);
        onSmallStack("more superclasses than the stack holds", () -> initialise(deepest));
        if (args.length == 0) return;

        List<String> interned = new ArrayList<>();
        attempt("interned strings", () -> { for (int i = 0; ; i++) interned.add(Integer.toString(i, 36).intern()); });
        System.out.println(interned.size());
        interned.clear();
        attempt("once they are dead", () -> new String("fresh").concat("er").intern());
        List<Class<?>> classes = new ArrayList<>();
        Asm padded = empty("Padded").attribute("Padding" + " ##0".repeat(250_000));
        attempt("classes of 1 MB", () -> { while (true) classes.add(new Loader().define(padded)); });
        System.out.println(classes.size());
    }
}
