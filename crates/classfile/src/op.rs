//! The opcode table (JVMS 6.5): each instruction's number, name, length, control flow and effect on the stack.

use crate::BasicType;

/// Where control goes after an instruction, exceptions aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// To the target or to the next instruction.
    Branch,
    Goto,
    Switch,
    Jsr,
    Ret,
    Return,
    Throw,
}

/// What an instruction does to the operand stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Pops values of these types, given as descriptor letters with the deepest first, and pushes one or `Void`.
    /// `astore` also takes a return address.
    Fixed { pops: &'static [u8], push: BasicType },
    /// Pops slots of any type, and pushes those with these numbers. The deepest is number 0.
    Shuffle { pops: u8, pushes: &'static [u8] },
    /// The operands decide, or (`jsr`) the value has no Java type.
    Varies,
}

#[derive(Clone, Copy, Debug)]
pub struct Info {
    pub name: &'static str,
    /// In bytes; 0 for the switches and `wide`, whose operands decide.
    pub length: u8,
    pub flow: Flow,
    pub effect: Effect,
}

/// None for the numbers that class files must not use.
#[inline]
pub fn info(opcode: u8) -> Option<&'static Info> {
    TABLE.get(usize::from(opcode))
}

pub fn name(opcode: u8) -> &'static str {
    info(opcode).map_or("<illegal>", |info| info.name)
}

/// The opcodes are `0..COUNT`.
pub const COUNT: usize = JSR_W as usize + 1;

const fn fixed(pops: &'static str, push: &'static str) -> Effect {
    let push = if push.is_empty() { BasicType::Void } else { BasicType::from_letter(push.as_bytes()[0]) };
    Effect::Fixed { pops: pops.as_bytes(), push }
}

macro_rules! opcodes {
    ($($constant:ident = $number:literal, $name:ident, $length:literal, $flow:ident, $effect:expr;)*) => {
        $(pub const $constant: u8 = $number;)*

        /// Indexed by opcode.
        pub static TABLE: [Info; COUNT] =
            [$(Info { name: stringify!($name), length: $length, flow: Flow::$flow, effect: $effect }),*];
    };
}

opcodes! {
    NOP = 0, nop, 1, Next, fixed("", "");
    ACONST_NULL = 1, aconst_null, 1, Next, fixed("", "L");
    ICONST_M1 = 2, iconst_m1, 1, Next, fixed("", "I");
    ICONST_0 = 3, iconst_0, 1, Next, fixed("", "I");
    ICONST_1 = 4, iconst_1, 1, Next, fixed("", "I");
    ICONST_2 = 5, iconst_2, 1, Next, fixed("", "I");
    ICONST_3 = 6, iconst_3, 1, Next, fixed("", "I");
    ICONST_4 = 7, iconst_4, 1, Next, fixed("", "I");
    ICONST_5 = 8, iconst_5, 1, Next, fixed("", "I");
    LCONST_0 = 9, lconst_0, 1, Next, fixed("", "J");
    LCONST_1 = 10, lconst_1, 1, Next, fixed("", "J");
    FCONST_0 = 11, fconst_0, 1, Next, fixed("", "F");
    FCONST_1 = 12, fconst_1, 1, Next, fixed("", "F");
    FCONST_2 = 13, fconst_2, 1, Next, fixed("", "F");
    DCONST_0 = 14, dconst_0, 1, Next, fixed("", "D");
    DCONST_1 = 15, dconst_1, 1, Next, fixed("", "D");
    BIPUSH = 16, bipush, 2, Next, fixed("", "I");
    SIPUSH = 17, sipush, 3, Next, fixed("", "I");
    LDC = 18, ldc, 2, Next, Effect::Varies;
    LDC_W = 19, ldc_w, 3, Next, Effect::Varies;
    LDC2_W = 20, ldc2_w, 3, Next, Effect::Varies;
    ILOAD = 21, iload, 2, Next, fixed("", "I");
    LLOAD = 22, lload, 2, Next, fixed("", "J");
    FLOAD = 23, fload, 2, Next, fixed("", "F");
    DLOAD = 24, dload, 2, Next, fixed("", "D");
    ALOAD = 25, aload, 2, Next, fixed("", "L");
    ILOAD_0 = 26, iload_0, 1, Next, fixed("", "I");
    ILOAD_1 = 27, iload_1, 1, Next, fixed("", "I");
    ILOAD_2 = 28, iload_2, 1, Next, fixed("", "I");
    ILOAD_3 = 29, iload_3, 1, Next, fixed("", "I");
    LLOAD_0 = 30, lload_0, 1, Next, fixed("", "J");
    LLOAD_1 = 31, lload_1, 1, Next, fixed("", "J");
    LLOAD_2 = 32, lload_2, 1, Next, fixed("", "J");
    LLOAD_3 = 33, lload_3, 1, Next, fixed("", "J");
    FLOAD_0 = 34, fload_0, 1, Next, fixed("", "F");
    FLOAD_1 = 35, fload_1, 1, Next, fixed("", "F");
    FLOAD_2 = 36, fload_2, 1, Next, fixed("", "F");
    FLOAD_3 = 37, fload_3, 1, Next, fixed("", "F");
    DLOAD_0 = 38, dload_0, 1, Next, fixed("", "D");
    DLOAD_1 = 39, dload_1, 1, Next, fixed("", "D");
    DLOAD_2 = 40, dload_2, 1, Next, fixed("", "D");
    DLOAD_3 = 41, dload_3, 1, Next, fixed("", "D");
    ALOAD_0 = 42, aload_0, 1, Next, fixed("", "L");
    ALOAD_1 = 43, aload_1, 1, Next, fixed("", "L");
    ALOAD_2 = 44, aload_2, 1, Next, fixed("", "L");
    ALOAD_3 = 45, aload_3, 1, Next, fixed("", "L");
    IALOAD = 46, iaload, 1, Next, fixed("LI", "I");
    LALOAD = 47, laload, 1, Next, fixed("LI", "J");
    FALOAD = 48, faload, 1, Next, fixed("LI", "F");
    DALOAD = 49, daload, 1, Next, fixed("LI", "D");
    AALOAD = 50, aaload, 1, Next, fixed("LI", "L");
    BALOAD = 51, baload, 1, Next, fixed("LI", "I");
    CALOAD = 52, caload, 1, Next, fixed("LI", "I");
    SALOAD = 53, saload, 1, Next, fixed("LI", "I");
    ISTORE = 54, istore, 2, Next, fixed("I", "");
    LSTORE = 55, lstore, 2, Next, fixed("J", "");
    FSTORE = 56, fstore, 2, Next, fixed("F", "");
    DSTORE = 57, dstore, 2, Next, fixed("D", "");
    ASTORE = 58, astore, 2, Next, fixed("L", "");
    ISTORE_0 = 59, istore_0, 1, Next, fixed("I", "");
    ISTORE_1 = 60, istore_1, 1, Next, fixed("I", "");
    ISTORE_2 = 61, istore_2, 1, Next, fixed("I", "");
    ISTORE_3 = 62, istore_3, 1, Next, fixed("I", "");
    LSTORE_0 = 63, lstore_0, 1, Next, fixed("J", "");
    LSTORE_1 = 64, lstore_1, 1, Next, fixed("J", "");
    LSTORE_2 = 65, lstore_2, 1, Next, fixed("J", "");
    LSTORE_3 = 66, lstore_3, 1, Next, fixed("J", "");
    FSTORE_0 = 67, fstore_0, 1, Next, fixed("F", "");
    FSTORE_1 = 68, fstore_1, 1, Next, fixed("F", "");
    FSTORE_2 = 69, fstore_2, 1, Next, fixed("F", "");
    FSTORE_3 = 70, fstore_3, 1, Next, fixed("F", "");
    DSTORE_0 = 71, dstore_0, 1, Next, fixed("D", "");
    DSTORE_1 = 72, dstore_1, 1, Next, fixed("D", "");
    DSTORE_2 = 73, dstore_2, 1, Next, fixed("D", "");
    DSTORE_3 = 74, dstore_3, 1, Next, fixed("D", "");
    ASTORE_0 = 75, astore_0, 1, Next, fixed("L", "");
    ASTORE_1 = 76, astore_1, 1, Next, fixed("L", "");
    ASTORE_2 = 77, astore_2, 1, Next, fixed("L", "");
    ASTORE_3 = 78, astore_3, 1, Next, fixed("L", "");
    IASTORE = 79, iastore, 1, Next, fixed("LII", "");
    LASTORE = 80, lastore, 1, Next, fixed("LIJ", "");
    FASTORE = 81, fastore, 1, Next, fixed("LIF", "");
    DASTORE = 82, dastore, 1, Next, fixed("LID", "");
    AASTORE = 83, aastore, 1, Next, fixed("LIL", "");
    BASTORE = 84, bastore, 1, Next, fixed("LII", "");
    CASTORE = 85, castore, 1, Next, fixed("LII", "");
    SASTORE = 86, sastore, 1, Next, fixed("LII", "");
    POP = 87, pop, 1, Next, Effect::Shuffle { pops: 1, pushes: &[] };
    POP2 = 88, pop2, 1, Next, Effect::Shuffle { pops: 2, pushes: &[] };
    DUP = 89, dup, 1, Next, Effect::Shuffle { pops: 1, pushes: &[0, 0] };
    DUP_X1 = 90, dup_x1, 1, Next, Effect::Shuffle { pops: 2, pushes: &[1, 0, 1] };
    DUP_X2 = 91, dup_x2, 1, Next, Effect::Shuffle { pops: 3, pushes: &[2, 0, 1, 2] };
    DUP2 = 92, dup2, 1, Next, Effect::Shuffle { pops: 2, pushes: &[0, 1, 0, 1] };
    DUP2_X1 = 93, dup2_x1, 1, Next, Effect::Shuffle { pops: 3, pushes: &[1, 2, 0, 1, 2] };
    DUP2_X2 = 94, dup2_x2, 1, Next, Effect::Shuffle { pops: 4, pushes: &[2, 3, 0, 1, 2, 3] };
    SWAP = 95, swap, 1, Next, Effect::Shuffle { pops: 2, pushes: &[1, 0] };
    IADD = 96, iadd, 1, Next, fixed("II", "I");
    LADD = 97, ladd, 1, Next, fixed("JJ", "J");
    FADD = 98, fadd, 1, Next, fixed("FF", "F");
    DADD = 99, dadd, 1, Next, fixed("DD", "D");
    ISUB = 100, isub, 1, Next, fixed("II", "I");
    LSUB = 101, lsub, 1, Next, fixed("JJ", "J");
    FSUB = 102, fsub, 1, Next, fixed("FF", "F");
    DSUB = 103, dsub, 1, Next, fixed("DD", "D");
    IMUL = 104, imul, 1, Next, fixed("II", "I");
    LMUL = 105, lmul, 1, Next, fixed("JJ", "J");
    FMUL = 106, fmul, 1, Next, fixed("FF", "F");
    DMUL = 107, dmul, 1, Next, fixed("DD", "D");
    IDIV = 108, idiv, 1, Next, fixed("II", "I");
    LDIV = 109, ldiv, 1, Next, fixed("JJ", "J");
    FDIV = 110, fdiv, 1, Next, fixed("FF", "F");
    DDIV = 111, ddiv, 1, Next, fixed("DD", "D");
    IREM = 112, irem, 1, Next, fixed("II", "I");
    LREM = 113, lrem, 1, Next, fixed("JJ", "J");
    FREM = 114, frem, 1, Next, fixed("FF", "F");
    DREM = 115, drem, 1, Next, fixed("DD", "D");
    INEG = 116, ineg, 1, Next, fixed("I", "I");
    LNEG = 117, lneg, 1, Next, fixed("J", "J");
    FNEG = 118, fneg, 1, Next, fixed("F", "F");
    DNEG = 119, dneg, 1, Next, fixed("D", "D");
    ISHL = 120, ishl, 1, Next, fixed("II", "I");
    LSHL = 121, lshl, 1, Next, fixed("JI", "J");
    ISHR = 122, ishr, 1, Next, fixed("II", "I");
    LSHR = 123, lshr, 1, Next, fixed("JI", "J");
    IUSHR = 124, iushr, 1, Next, fixed("II", "I");
    LUSHR = 125, lushr, 1, Next, fixed("JI", "J");
    IAND = 126, iand, 1, Next, fixed("II", "I");
    LAND = 127, land, 1, Next, fixed("JJ", "J");
    IOR = 128, ior, 1, Next, fixed("II", "I");
    LOR = 129, lor, 1, Next, fixed("JJ", "J");
    IXOR = 130, ixor, 1, Next, fixed("II", "I");
    LXOR = 131, lxor, 1, Next, fixed("JJ", "J");
    IINC = 132, iinc, 3, Next, fixed("", "");
    I2L = 133, i2l, 1, Next, fixed("I", "J");
    I2F = 134, i2f, 1, Next, fixed("I", "F");
    I2D = 135, i2d, 1, Next, fixed("I", "D");
    L2I = 136, l2i, 1, Next, fixed("J", "I");
    L2F = 137, l2f, 1, Next, fixed("J", "F");
    L2D = 138, l2d, 1, Next, fixed("J", "D");
    F2I = 139, f2i, 1, Next, fixed("F", "I");
    F2L = 140, f2l, 1, Next, fixed("F", "J");
    F2D = 141, f2d, 1, Next, fixed("F", "D");
    D2I = 142, d2i, 1, Next, fixed("D", "I");
    D2L = 143, d2l, 1, Next, fixed("D", "J");
    D2F = 144, d2f, 1, Next, fixed("D", "F");
    I2B = 145, i2b, 1, Next, fixed("I", "I");
    I2C = 146, i2c, 1, Next, fixed("I", "I");
    I2S = 147, i2s, 1, Next, fixed("I", "I");
    LCMP = 148, lcmp, 1, Next, fixed("JJ", "I");
    FCMPL = 149, fcmpl, 1, Next, fixed("FF", "I");
    FCMPG = 150, fcmpg, 1, Next, fixed("FF", "I");
    DCMPL = 151, dcmpl, 1, Next, fixed("DD", "I");
    DCMPG = 152, dcmpg, 1, Next, fixed("DD", "I");
    IFEQ = 153, ifeq, 3, Branch, fixed("I", "");
    IFNE = 154, ifne, 3, Branch, fixed("I", "");
    IFLT = 155, iflt, 3, Branch, fixed("I", "");
    IFGE = 156, ifge, 3, Branch, fixed("I", "");
    IFGT = 157, ifgt, 3, Branch, fixed("I", "");
    IFLE = 158, ifle, 3, Branch, fixed("I", "");
    IF_ICMPEQ = 159, if_icmpeq, 3, Branch, fixed("II", "");
    IF_ICMPNE = 160, if_icmpne, 3, Branch, fixed("II", "");
    IF_ICMPLT = 161, if_icmplt, 3, Branch, fixed("II", "");
    IF_ICMPGE = 162, if_icmpge, 3, Branch, fixed("II", "");
    IF_ICMPGT = 163, if_icmpgt, 3, Branch, fixed("II", "");
    IF_ICMPLE = 164, if_icmple, 3, Branch, fixed("II", "");
    IF_ACMPEQ = 165, if_acmpeq, 3, Branch, fixed("LL", "");
    IF_ACMPNE = 166, if_acmpne, 3, Branch, fixed("LL", "");
    GOTO = 167, goto, 3, Goto, fixed("", "");
    JSR = 168, jsr, 3, Jsr, Effect::Varies;
    RET = 169, ret, 2, Ret, fixed("", "");
    TABLESWITCH = 170, tableswitch, 0, Switch, fixed("I", "");
    LOOKUPSWITCH = 171, lookupswitch, 0, Switch, fixed("I", "");
    IRETURN = 172, ireturn, 1, Return, fixed("I", "");
    LRETURN = 173, lreturn, 1, Return, fixed("J", "");
    FRETURN = 174, freturn, 1, Return, fixed("F", "");
    DRETURN = 175, dreturn, 1, Return, fixed("D", "");
    ARETURN = 176, areturn, 1, Return, fixed("L", "");
    RETURN = 177, return, 1, Return, fixed("", "");
    GETSTATIC = 178, getstatic, 3, Next, Effect::Varies;
    PUTSTATIC = 179, putstatic, 3, Next, Effect::Varies;
    GETFIELD = 180, getfield, 3, Next, Effect::Varies;
    PUTFIELD = 181, putfield, 3, Next, Effect::Varies;
    INVOKEVIRTUAL = 182, invokevirtual, 3, Next, Effect::Varies;
    INVOKESPECIAL = 183, invokespecial, 3, Next, Effect::Varies;
    INVOKESTATIC = 184, invokestatic, 3, Next, Effect::Varies;
    INVOKEINTERFACE = 185, invokeinterface, 5, Next, Effect::Varies;
    INVOKEDYNAMIC = 186, invokedynamic, 5, Next, Effect::Varies;
    NEW = 187, new, 3, Next, fixed("", "L");
    NEWARRAY = 188, newarray, 2, Next, fixed("I", "L");
    ANEWARRAY = 189, anewarray, 3, Next, fixed("I", "L");
    ARRAYLENGTH = 190, arraylength, 1, Next, fixed("L", "I");
    ATHROW = 191, athrow, 1, Throw, fixed("L", "");
    CHECKCAST = 192, checkcast, 3, Next, fixed("L", "L");
    INSTANCEOF = 193, instanceof, 3, Next, fixed("L", "I");
    MONITORENTER = 194, monitorenter, 1, Next, fixed("L", "");
    MONITOREXIT = 195, monitorexit, 1, Next, fixed("L", "");
    WIDE = 196, wide, 0, Next, Effect::Varies;
    MULTIANEWARRAY = 197, multianewarray, 4, Next, Effect::Varies;
    IFNULL = 198, ifnull, 3, Branch, fixed("L", "");
    IFNONNULL = 199, ifnonnull, 3, Branch, fixed("L", "");
    GOTO_W = 200, goto_w, 5, Goto, fixed("", "");
    JSR_W = 201, jsr_w, 5, Jsr, Effect::Varies;
}
