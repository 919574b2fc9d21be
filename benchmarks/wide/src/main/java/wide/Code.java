package wide;

import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.*;
import java.lang.classfile.instruction.SwitchCase;
import java.lang.constant.*;
import java.lang.invoke.MethodHandles;
import java.util.*;
import java.util.function.*;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.*;

/** Defining classes and dropping them, large methods and switches, and type checks. */
public class Code extends Sized {
    private static final class Definer extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    private byte[] straight;
    private IntUnaryOperator large, dense, sparse;
    private final Object[] objects = {"text", 1, 2L, new ArrayList<>(), new TreeMap<>(), new int[0], Optional.empty(), new StringBuilder()};
    private int count;

    /** A class whose {@code applyAsInt} has this body. */
    private static byte[] operator(Consumer<CodeBuilder> body) {
        return ClassFile.of().build(ClassDesc.of("wide.Made"), type -> type
                .withInterfaceSymbols(ClassDesc.of(IntUnaryOperator.class.getName()))
                .withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC, code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())
                .withMethodBody("applyAsInt", MethodTypeDesc.of(CD_int, CD_int), ClassFile.ACC_PUBLIC, body));
    }

    private static IntUnaryOperator instance(Class<?> type) throws ReflectiveOperationException {
        return (IntUnaryOperator) type.getConstructor().newInstance();
    }

    private byte[] switching(int step) {
        return operator(code -> {
            Label other = code.newLabel();
            List<SwitchCase> cases = IntStream.range(0, 50 * scale).mapToObj(i -> SwitchCase.of(i * step, code.newLabel())).toList();
            code.iload(1).loadConstant(cases.size()).irem().loadConstant(step).imul();
            if (step == 1) code.tableswitch(other, cases); else code.lookupswitch(other, cases);
            cases.forEach(it -> code.labelBinding(it.target()).iload(1).loadConstant(it.caseValue() % 100).ixor().ireturn());
            code.labelBinding(other).iconst_0().ireturn();
        });
    }

    private int next() { return count = count + 1 & 0xfffff; }

    @Setup public void make() throws ReflectiveOperationException {
        straight = operator(code -> {
            code.iload(1);
            for (int i = 0; i < 100 * scale; i++) code.loadConstant(i | 1).imul().iload(1).ixor();
            code.ireturn();
        });
        large = instance(new Definer().define(straight));
        dense = instance(new Definer().define(switching(1)));
        sparse = instance(new Definer().define(switching(1000)));
    }

    @Benchmark public Object define() throws Exception { return instance(new Definer().define(straight)); }
    @Benchmark public Object defineHidden() throws Exception { return instance(MethodHandles.lookup().defineHiddenClass(straight, true).lookupClass()); }
    @Benchmark public int largeMethod() { return large.applyAsInt(next()); }
    @Benchmark public int denseSwitch() { return dense.applyAsInt(next()); }
    @Benchmark public int sparseSwitch() { return sparse.applyAsInt(next()); }

    @Benchmark public int interfaceChecks() {
        int sum = 0;
        for (int i = 0; i < 8 * scale; i++) {
            Object object = objects[i & 7];
            sum += (object instanceof Comparable ? 1 : 0) + (object instanceof RandomAccess ? 2 : 0) + (object instanceof Cloneable ? 4 : 0);
        }
        return sum;
    }

    @Benchmark public int patterns() {
        int sum = 0;
        for (int i = 0; i < 8 * scale; i++) {
            sum += switch (objects[i & 7]) {
                case CharSequence text -> text.length();
                case Number number -> number.intValue();
                case Collection<?> items -> items.size();
                default -> 1;
            };
        }
        return sum;
    }
}
