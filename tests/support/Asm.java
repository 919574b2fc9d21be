import java.io.ByteArrayOutputStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;

/**
 * A small class-file assembler. Code and attribute bodies are blank-separated tokens: a mnemonic; 1, #1, ##1 (one,
 * two, four bytes); label: and >label or >>label (short or long offset); pad; a constant's index, such as C=class,
 * S=string, N=int, J=long, U=utf8, F=C.f:I, M=C.m()V, I=interface method, T=method type, H=kind,member,
 * D=bootstrap,name:type, Y=bootstrap,name()V or X=raw hex; stack(n); locals(n); catch(from,to,handler,class);
 * frame(locals|stack). A ~ stands for java/lang/.
 */
final class Asm {
    static final List<String> OPCODES = List.of("""
        nop aconst_null iconst_m1 iconst_0 iconst_1 iconst_2 iconst_3 iconst_4 iconst_5 lconst_0 lconst_1 fconst_0
        fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w iload lload fload dload aload iload_0
        iload_1 iload_2 iload_3 lload_0 lload_1 lload_2 lload_3 fload_0 fload_1 fload_2 fload_3 dload_0 dload_1
        dload_2 dload_3 aload_0 aload_1 aload_2 aload_3 iaload laload faload daload aaload baload caload saload
        istore lstore fstore dstore astore istore_0 istore_1 istore_2 istore_3 lstore_0 lstore_1 lstore_2 lstore_3
        fstore_0 fstore_1 fstore_2 fstore_3 dstore_0 dstore_1 dstore_2 dstore_3 astore_0 astore_1 astore_2 astore_3
        iastore lastore fastore dastore aastore bastore castore sastore pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1
        dup2_x2 swap iadd ladd fadd dadd isub lsub fsub dsub imul lmul fmul dmul idiv ldiv fdiv ddiv irem lrem frem
        drem ineg lneg fneg dneg ishl lshl ishr lshr iushr lushr iand land ior lor ixor lxor iinc i2l i2f i2d l2i
        l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s lcmp fcmpl fcmpg dcmpl dcmpg ifeq ifne iflt ifge ifgt ifle
        if_icmpeq if_icmpne if_icmplt if_icmpge if_icmpgt if_icmple if_acmpeq if_acmpne goto jsr ret tableswitch
        lookupswitch ireturn lreturn freturn dreturn areturn return getstatic putstatic getfield putfield
        invokevirtual invokespecial invokestatic invokeinterface invokedynamic new newarray anewarray arraylength
        athrow checkcast instanceof monitorenter monitorexit wide multianewarray ifnull ifnonnull goto_w jsr_w
        """.split("\\s+"));

    static final class Out extends ByteArrayOutputStream {
        int items;
        Out u1(int v) { write(v); return this; }
        Out u2(int v) { return u1(v >> 8).u1(v); }
        Out u4(int v) { return u2(v >> 16).u2(v); }
        Out raw(byte[] bytes) { writeBytes(bytes); return this; }
        Out item() { items++; return this; }
        Out table(Out table) { return u2(table.items).raw(table.toByteArray()); }
        Out sized(Out body) { return u4(body.size()).raw(body.toByteArray()); }
    }

    /** Defines the classes it was given and leaves every other name to its parent. */
    static final class Loader extends ClassLoader {
        final Map<String, byte[]> classes = new HashMap<>();

        Loader(ClassLoader parent, Asm... given) {
            super(parent);
            for (Asm c : given) classes.put(c.name.replace('/', '.'), c.bytes());
        }

        @Override protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            byte[] bytes = classes.get(name);
            if (bytes == null) return super.loadClass(name, resolve);
            Class<?> known = findLoadedClass(name);
            return known != null ? known : defineClass(name, bytes, 0, bytes.length);
        }
    }

    final Map<String, Integer> constants = new HashMap<>(), labels = new HashMap<>();
    final Out pool = new Out().item(), header = new Out(), fields = new Out(), methods = new Out(), attributes = new Out();
    final String name;
    final int version;
    Out handlers, frames;
    int maxStack, maxLocals;

    Asm(int version, int flags, String name, String parent, String... interfaces) {
        this.name = name;
        this.version = version;
        header.u2(flags).u2(constant("C=" + name)).u2(parent == null ? 0 : constant("C=" + parent)).u2(interfaces.length);
        for (String i : interfaces) header.u2(constant("C=" + i));
    }

    int constant(String token) {
        token = token.replace("~", "java/lang/");
        if (constants.containsKey(token)) return constants.get(token);
        char kind = token.charAt(0);
        String v = token.substring(2);
        int dot = v.indexOf('.'), colon = v.indexOf(':'), cut = colon >= 0 ? colon : v.indexOf('(');
        Out e = new Out();
        switch (kind) {
            case 'U' -> e.u1(1).u2(v.length()).raw(v.getBytes(StandardCharsets.ISO_8859_1));
            case 'N' -> e.u1(3).u4(Integer.parseInt(v));
            case 'J' -> e.u1(5).u4((int) (Long.parseLong(v) >> 32)).u4((int) Long.parseLong(v));
            case 'C', 'S', 'T' -> e.u1(kind == 'C' ? 7 : kind == 'S' ? 8 : 16).u2(constant("U=" + v));
            case 'F', 'M', 'I' ->
                e.u1(9 + "FMI".indexOf(kind)).u2(constant("C=" + v.substring(0, dot))).u2(constant("A=" + v.substring(dot + 1)));
            case 'A' -> e.u1(12).u2(constant("U=" + v.substring(0, cut))).u2(constant("U=" + v.substring(colon >= 0 ? cut + 1 : cut)));
            case 'H' -> e.u1(15).u1(v.charAt(0) - '0').u2(constant(v.substring(2)));
            case 'D', 'Y' -> e.u1(kind == 'D' ? 17 : 18).u2(v.charAt(0) - '0').u2(constant("A=" + v.substring(2)));
            default -> e.raw(HexFormat.of().parseHex(v));
        }
        constants.put(token, pool.items);
        pool.raw(e.toByteArray()).items += kind == 'J' ? 2 : 1;
        return constants.get(token);
    }

    Out assemble(String text) {
        pass(text); // the first pass only places the labels
        return pass(text);
    }

    private Out pass(String text) {
        Out out = new Out();
        handlers = new Out();
        frames = new Out();
        maxStack = maxLocals = 12;
        int opcodeAt = 0, frameAt = -1;
        for (String t : text.isBlank() ? new String[0] : text.trim().split("\\s+")) {
            String inner = t.endsWith(")") ? t.substring(t.indexOf('(') + 1, t.length() - 1) : "";
            if (t.indexOf('=') == 1) out.u2(constant(t));
            else if (t.endsWith(":")) labels.put(t.substring(0, t.length() - 1), out.size());
            else if (t.startsWith(">>")) out.u4(at(t.substring(2)) - opcodeAt);
            else if (t.startsWith(">")) out.u2(at(t.substring(1)) - opcodeAt);
            else if (t.startsWith("##")) out.u4(Integer.parseInt(t.substring(2)));
            else if (t.startsWith("#")) out.u2(Integer.parseInt(t.substring(1)));
            else if (t.equals("pad")) out.raw(new byte[-out.size() & 3]);
            else if (t.startsWith("stack(")) maxStack = Integer.parseInt(inner);
            else if (t.startsWith("locals(")) maxLocals = Integer.parseInt(inner);
            else if (t.startsWith("catch(")) {
                String[] p = inner.split(",");
                handlers.item().u2(at(p[0])).u2(at(p[1])).u2(at(p[2])).u2(p.length > 3 ? constant("C=" + p[3]) : 0);
            } else if (t.startsWith("frame(")) {
                frames.item().u1(255).u2(out.size() - frameAt - 1);
                frameAt = out.size();
                for (String list : inner.split("\\|", -1)) frames.table(types(list));
            } else if (OPCODES.contains(t)) {
                opcodeAt = out.size();
                out.u1(OPCODES.indexOf(t));
            } else out.u1(Integer.parseInt(t));
        }
        return out;
    }

    private int at(String label) { return labels.getOrDefault(label, 0); }

    private Out types(String list) {
        Out out = new Out();
        for (String type : list.isEmpty() ? new String[0] : list.split(",")) {
            int simple = List.of("top", "int", "float", "double", "long", "null", "this").indexOf(type);
            if (simple >= 0) out.item().u1(simple);
            else if (type.startsWith("@")) out.item().u1(8).u2(at(type.substring(1)));
            else out.item().u1(7).u2(constant("C=" + type));
        }
        return out;
    }

    /** Each attribute is its name, a blank and its body. */
    private Out attributes(Out table, String... list) {
        for (String a : list) table.item().u2(constant("U=" + a.split(" ")[0])).sized(assemble(a.replaceFirst("\\S+", "")));
        return table;
    }

    Asm attribute(String... list) {
        attributes(attributes, list);
        return this;
    }

    Asm field(int flags, String name, String type, String... list) {
        fields.item().u2(flags).u2(constant("U=" + name)).u2(constant("U=" + type)).table(attributes(new Out(), list));
        return this;
    }

    Asm method(int flags, String signature, String code, String... list) {
        Out table = new Out(), nested = new Out();
        if (code != null) {
            Out body = assemble(code);
            if (frames.items > 0) nested.item().u2(constant("U=StackMapTable")).sized(new Out().table(frames));
            table.item().u2(constant("U=Code")).sized(new Out().u2(maxStack).u2(maxLocals).sized(body).table(handlers).table(nested));
        }
        int cut = signature.indexOf('(');
        methods.item().u2(flags).u2(constant("U=" + signature.substring(0, cut))).u2(constant("U=" + signature.substring(cut)));
        methods.table(attributes(table, list));
        return this;
    }

    byte[] bytes() {
        return new Out().u4(0xCAFEBABE).u4(version).table(pool).raw(header.toByteArray())
            .table(fields).table(methods).table(attributes).toByteArray();
    }

    /** Loads, links and initialises this class in a new loader that also holds the others. */
    Class<?> load(Asm... others) throws ClassNotFoundException {
        Loader loader = new Loader(Asm.class.getClassLoader(), others);
        loader.classes.put(name.replace('/', '.'), bytes());
        return Class.forName(name.replace('/', '.'), true, loader);
    }

    /** Calls the public static method run() and lets its exception through. */
    static Object run(Class<?> c) throws Throwable {
        try {
            return c.getMethod("run").invoke(null);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }
}
