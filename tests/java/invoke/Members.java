import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.stream.Stream;

/** What reflection tells of classes and their members, and calls through it. */
public class Members {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.METHOD, ElementType.PARAMETER, ElementType.RECORD_COMPONENT})
    @interface Tag { long value() default 1L << 40; double ratio() default 0.5; float part() default 2; String name() default "é"; }

    sealed interface Shape permits Point, Open { default int sides() { return 0; } }
    record Point(@Tag(3) int x, List<@Tag String> labels) implements Shape { }
    protected static non-sealed class Open implements Shape {
        static volatile @Tag long count;
        private Open(short seed) throws java.io.IOException { if (seed < 0) throw new java.io.IOException(); }
        @Tag <T extends Number> double mix(@Tag T first, double second, char... rest) { return first.intValue() + second; }
        public int sides() { return 4; }
    }

    static List<String> sorted(Object[] items) { return Stream.of(items).map(String::valueOf).sorted().toList(); }

    public static void main(String[] args) throws Exception {
        class Local { }
        Object anonymous = new Object() { };
        for (Class<?> c : List.of(void.class, int.class, int[][].class, Open[].class, Tag.class, Shape.class, Point.class,
                Open.class, Local.class, anonymous.getClass())) {
            Check.value(c.getName(), () -> Arrays.asList(c.getModifiers(), c.getSimpleName(), c.getSuperclass(),
                sorted(c.getInterfaces()), c.getDeclaringClass(), c.getEnclosingMethod(), c.getNestHost(), c.isRecord(),
                c.isSealed(), c.getSigners(), c.desiredAssertionStatus(), c.getModule().getName(), c.getPackageName()));
            Check.value("  members", () -> List.of(sorted(c.getDeclaredFields()), sorted(c.getDeclaredMethods()),
                sorted(c.getDeclaredConstructors())));
        }
        Check.value("member classes", () -> sorted(Members.class.getDeclaredClasses()));
        Check.value("nest", () -> sorted(Point.class.getNestMembers()));
        for (RecordComponent part : Point.class.getRecordComponents()) {
            Check.value("component", () -> List.of(part, part.getAccessor(), part.getAnnotatedType().getType(),
                part.getAnnotations().length));
        }
        Check.value("parameters", () -> Point.class.getDeclaredConstructors()[0].getParameters());
        Method mix = Open.class.getDeclaredMethod("mix", Number.class, double.class, char[].class);
        Tag tag = mix.getAnnotation(Tag.class);
        Check.value("annotations", () -> List.of(tag.value(), tag.ratio(), tag.part(), (int) tag.name().charAt(0), mix.toGenericString(),
            mix.getParameterAnnotations()[0].length, mix.getAnnotatedReturnType().getAnnotations().length,
            Open.class.getDeclaredField("count").getAnnotatedType().getAnnotations().length));

        Constructor<Open> make = Open.class.getDeclaredConstructor(short.class);
        Open open = make.newInstance((byte) 1);
        Check.value("constructor throws", () -> make.newInstance((short) -1));
        Check.value("widened", () -> mix.invoke(open, 1, 'a', null));
        Check.value("selected", () -> Shape.class.getMethod("sides").invoke(open));
        Check.value("inherited default", () -> Shape.class.getMethod("sides").invoke(new Point(0, null)));
        Check.value("method throws", () -> mix.invoke(open, null, 1, null));
        Object[][] wrong = {{open, 1, true, null}, {open, "", 1, null}, {open, 1, null, null}, {open}, {"", 1, 1, null}, {null, 1, 1, null}};
        for (Object[] call : wrong) {
            Check.value("refused", () -> {
                try {
                    return mix.invoke(call[0], Arrays.copyOfRange(call, 1, call.length));
                } catch (RuntimeException refusal) {
                    return refusal.getClass();
                }
            });
        }
        Check.value("many calls", () -> {
            double sum = 0;
            for (int i = 0; i < 200; i++) sum += (Double) mix.invoke(make.newInstance((short) i), i, 1, null);
            return sum;
        });
        Check.value("absent", () -> Class.forName("no.Such", false, null));
        Check.value("boot package", () -> List.of(String.class.getPackage(), sorted(Package.getPackages()).contains("package java.util")));
    }
}
