import java.io.*;
import java.lang.invoke.SerializedLambda;
import java.lang.reflect.Method;
import java.util.*;
import java.util.function.*;
import java.util.stream.Stream;

/** The classes behind lambdas and method references: their shape, conversions, serial form, and what they load. */
public class LambdaClasses {
    interface Marker { }
    interface Wide { Object take(Object value); }
    interface Narrow { String take(String value); }
    interface Generic<T> { T take(T value); }
    interface Both extends Generic<String>, Narrow { }
    interface Stored extends Function<Integer, Object>, Serializable { }
    interface Noisy { int MARK = say("Noisy is initialised"); void run(); default void idle() { } }
    interface Broken { int MARK = Integer.parseInt("x"); void run(); default void idle() { } }
    static class Parent { String inherited() { return "inherited"; } static String shared() { return "shared"; } }
    static class Child extends Parent implements Serializable { Child(long seed) { } }

    static int say(String text) { System.out.println(text); return 0; }
    static long twice(long value) { return 2 * value; }
    static Object boxed(Object value) { return value; }
    @SuppressWarnings("unchecked") static <T> T anything(Object value) { return (T) value; }

    static List<String> sorted(Object[] items) {
        return Stream.of(items).map(item -> item.toString().replaceAll("\\$\\$Lambda(\\$\\d+)?/0x\\p{XDigit}+", "<lambda>")).sorted().toList();
    }

    static void shape(String name, Object lambda) {
        Class<?> c = lambda.getClass();
        Check.value(name, () -> List.of(sorted(new Object[] {c.getName()}), c.getName().contains("Lambda$"), c.getModifiers(), c.isHidden(),
            c.isSynthetic(), c.getNestHost(), c.getProtectionDomain() == LambdaClasses.class.getProtectionDomain(), List.of(c.getInterfaces()),
            sorted(c.getDeclaredFields()), sorted(c.getDeclaredConstructors()), sorted(c.getDeclaredMethods()),
            Stream.of(c.getDeclaredMethods()).filter(Method::isBridge).count()));
    }

    static Object copy(Object original) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        new ObjectOutputStream(bytes).writeObject(original);
        return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    static void serialForm(String name, Object lambda) {
        Check.value(name, () -> {
            Method replace = lambda.getClass().getDeclaredMethod("writeReplace");
            replace.setAccessible(true);
            return List.of((SerializedLambda) replace.invoke(lambda), copy(lambda).getClass().getInterfaces().length);
        });
    }

    /** Run in a loader that reports what it is asked for. */
    public static class Guest implements Runnable {
        interface Task<T> { T run(Input input); }
        static class Input { }
        static class Output { }
        static class Captured { }
        record Pair(Input first, int second) { }

        public void run() {
            Captured captured = null;
            Task<Output> task = input -> captured == null ? null : new Output();
            task.run(null);
            System.out.println("text " + hashCode() * 0 + '.');
            new Pair(null, 1).hashCode();
        }
    }

    static class Reporting extends ClassLoader {
        @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("LambdaClasses")) return super.loadClass(name, resolve);
            System.out.println("asked for " + name);
            try (InputStream in = getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    public static void main(String[] args) throws Exception {
        long big = args.length + (1L << 40);
        String text = "text" + args.length;
        double ratio = args.length + 0.5;
        shape("plain", (Runnable) () -> { });
        shape("capturing", (Supplier<String>) () -> text + big + ratio);
        shape("marked", (Runnable & Marker & Serializable) () -> { });
        shape("bridged", (Both) value -> value);
        shape("serialisable", (Stored) value -> big);

        Supplier<Runnable> maker = () -> () -> { };
        Check.value("one instance", () -> maker.get() == maker.get());
        Check.value("through a bridge", () -> ((Generic) (Both) value -> value + "!").take("a"));
        Check.value("wrong argument", () -> ((Generic) (Both) value -> value).take(1));
        Check.value("widened", () -> ((IntToDoubleFunction) LambdaClasses::twice).applyAsDouble(-3));
        Check.value("unboxed and widened", () -> ((Function<Character, Object>) LambdaClasses::twice).apply('a'));
        Check.value("null unboxed", () -> ((Function<Integer, Long>) LambdaClasses::twice).apply(null));
        Check.value("boxed", () -> ((DoubleFunction<Object>) LambdaClasses::boxed).apply(1.5));
        Check.value("result unboxed", () -> ((ToLongFunction<Object>) LambdaClasses::<Integer>anything).applyAsLong(7));
        Check.value("result of another type", () -> ((Predicate<Object>) LambdaClasses::anything).test(7));
        Check.action("result dropped", () -> ((LongConsumer) LambdaClasses::twice).accept(1));
        Check.value("constructor", () -> ((IntFunction<Child>) Child::new).apply(1).inherited());
        Check.value("inherited", () -> ((Function<Child, String>) Child::inherited).apply(new Child(0)) + ((Supplier<String>) Child::shared).get());
        Check.value("null receiver", () -> ((Function<Child, String>) Child::inherited).apply(null));
        Check.value("interface method", () -> ((ToIntFunction<List<?>>) List::size).applyAsInt(List.of(1, 2)));
        Check.value("static interface method", () -> ((Supplier<List<?>>) List::of).get());
        Check.value("Object's method, of an interface", () -> ((Function<Runnable, Object>) Runnable::getClass).apply(new Thread()));
        Check.value("frames", () -> ((Supplier<Object>) () -> new Throwable().getStackTrace()[1].getMethodName().startsWith("lambda$main")).get());
        Check.action("initialises its interface", () -> { say("before"); Noisy noisy = () -> { }; });
        for (int i = 0; i < 2; i++) Check.action("whose initialiser fails", () -> {
            try {
                Broken broken = () -> { };
            } catch (Error error) {
                say(error.getClass() + " " + error.getCause().getClass());
            }
        });

        serialForm("serial lambda", (Stored) value -> text + big + ratio + value);
        serialForm("serial static", (Stored) Integer::toBinaryString);
        serialForm("serial virtual", (Stored) Integer::byteValue);
        serialForm("serial bound", (Stored) new ArrayList<>(List.of(1))::get);
        serialForm("serial interface", (Stored) List.of(1)::get);
        serialForm("serial constructor", (Stored) Child::new);
        serialForm("serial inherited", (Function<Child, String> & Serializable) Child::inherited);
        Check.value("copied", () -> ((Stored) copy((Stored) value -> text + big + value)).apply(3));

        ((Runnable) new Reporting().loadClass("LambdaClasses$Guest").getConstructor().newInstance()).run();
    }
}
