//! Generates bytecode that verifies but that javac would never emit.
//!
//! The class `Odd<SEED>` has one method, `static long run(int, long, int[])`. Its blocks lie in any order, hand values on through
//! the operand stack, and are covered by handlers from the middle of an expression on. Each back edge spends fuel, so it ends.
//! In `OPERATIONS` and on the model of the stack, `A` is an instance of the class and `R` an `int[]`; either may be null.

use dewar_assembler::Class;
use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Every jump goes forward.
    Straight,
    Tangled,
}

/// Each type's letter in instructions, and its locals. Local 16 has the fuel, and those after it change their types.
const TYPES: [(char, char, &[u8]); 6] = [
    ('I', 'i', &[0, 4, 5]),
    ('J', 'l', &[1, 6]),
    ('F', 'f', &[8]),
    ('D', 'd', &[9]),
    ('A', 'a', &[11, 12]),
    ('R', 'a', &[3]),
];

const START: &str = ".limits 60 300, iload_0, iconst_3, imul, istore 4, lload_1, l2i, istore 5, lload_1, lneg, lstore 6
    iload_0, i2f, fstore 8, lload_1, l2d, dstore 9, bipush 12, istore 16, iconst_0, putstatic Odd.small:S
    new Odd, dup, invokespecial Odd.<init>()V, astore 11, new Odd, dup, invokespecial Odd.<init>()V, astore 12\n";

const RESULT: &str = "lload_1, lload 6, lxor, iload_0, bipush 31, imul, iload 4, iadd, bipush 31, imul, iload 5, iadd
    fload 8, f2i, iadd, dload 9, d2i, iadd, aload 11, getfield Odd.i:I, iadd, i2l, ladd, lreturn\n";

/// What it pops, what it pushes, and its variants. `#` makes a label unique.
const OPERATIONS: &[(&str, &str, &str)] = &[
    ("", "I", "iconst_m1|iconst_2|bipush 77|ldc 2147483647|ldc 65793|getstatic Odd.small:S"),
    (
        "",
        "A",
        "new Odd, dup, invokespecial Odd.<init>()V|new Odd, astore 18, aload 18, invokespecial Odd.<init>()V, aload 18",
    ),
    ("II", "I", "iadd|isub|imul|ixor|iand|ior|ishl|ishr|iushr|iconst_1, ior, irem|bipush 31, iand, idiv"),
    ("JJ", "J", "ladd|lsub|lmul|lxor"),
    ("JI", "J", "lshl|lushr|i2l, ladd"),
    ("FF", "F", "fadd|fmul|frem"),
    ("DD", "D", "dsub|dmul|ddiv"),
    ("JJ", "I", "lcmp"),
    ("FF", "I", "fcmpl|fcmpg"),
    ("DD", "I", "dcmpl|dcmpg"),
    ("I", "J", "i2l"),
    ("I", "F", "i2f"),
    ("J", "D", "l2d"),
    ("D", "J", "d2l"),
    ("J", "I", "l2i"),
    // Nothing narrows these values before they are stored, returned or passed.
    (
        "I",
        "I",
        "invokestatic Odd.toByte(I)B|invokestatic Odd.toChar(I)C|invokestatic Odd.toBoolean(I)Z|invokestatic Odd.ofByte(B)I",
    ),
    ("I", "", "putstatic Odd.small:S"),
    ("AI", "", "putfield Odd.b:B|putfield Odd.z:Z|putfield Odd.c:C|putfield Odd.i:I"),
    ("AI", "I", "dup2, putfield Odd.z:Z, pop, getfield Odd.z:Z|dup2, putfield Odd.b:B, pop, getfield Odd.b:B"),
    ("A", "I", "getfield Odd.b:B|getfield Odd.z:Z|getfield Odd.c:C|getfield Odd.i:I"),
    (
        "I",
        "I",
        "iconst_1, newarray 4, dup_x1, swap, iconst_0, swap, bastore, iconst_0, baload|iconst_1, newarray 8, dup_x1, swap, iconst_0, swap, bastore, iconst_0, baload",
    ),
    // The verifier takes any object for an interface.
    (
        "A",
        "I",
        "invokestatic Odd.toFace(Ljava/lang/Object;)Ljava/lang/Runnable;, instanceof java/lang/Runnable\
        |putstatic Odd.face:Ljava/lang/Runnable;, getstatic Odd.face:Ljava/lang/Runnable;, instanceof Odd",
    ),
    ("AI", "", "bipush 15, iand, ifne s#, dup, invokeinterface java/lang/Runnable.run()V, s#: pop"),
    ("RI", "I", "bipush 63, iand, iaload|bipush 15, iand, iaload|swap, arraylength, iadd"),
    ("RI", "", "dup, bipush 31, iand, swap, iastore"),
    // An object that is constructed on one of two paths, or never.
    (
        "I",
        "A",
        "new Odd, dup_x1, swap, ifle s#, invokespecial Odd.<init>()V, goto e#, s#: invokespecial Odd.<init>()V, e#: nop",
    ),
    ("I", "I", "new Odd, swap, bipush 100, swap, bipush 31, iand, idiv, swap, pop"),
    ("AI", "A", "bipush 31, iand, ifne s#, pop, aconst_null, s#: nop"),
    ("AA", "A", "dup2, if_acmpeq s#, swap, s#: pop"),
    ("III", "I", "ifgt s#, swap, s#: isub"),
    // Locals that change their types, overlap, and need `wide`.
    ("JI", "IJ", "istore 18, lstore 19, iload 18, lload 19|istore 20, lstore 17, iload 20, lload 17"),
    ("I", "I", ".bytes 196 54 1 40, .bytes 196 132 1 40 200 0, .bytes 196 21 1 40"),
    ("", "", "iinc 4 -3|iinc 0 1|nop|goto_w s#, s#: nop"),
    (
        "",
        "",
        "aload 11, ifnull s#, aload 11, dup, dup, monitorenter, monitorenter, monitorexit, aload 11, monitorexit, s#: nop",
    ),
];

/// The compiler leaves a method that has any of these to the interpreter, so few do.
const RARE: &[(&str, &str, &str)] = &[
    ("", "", "jsr routine"),
    (
        "",
        "",
        "new java/lang/Object, dup, invokespecial java/lang/Object.<init>()V, dup, monitorenter
        ldc 'lock, dup, monitorenter, swap, monitorexit, monitorexit",
    ),
];

/// Each takes its first number of words, and puts a copy of them below the second number of words more.
const COPIES: [(&str, usize, usize); 6] =
    [("dup", 1, 0), ("dup_x1", 1, 1), ("dup_x2", 1, 2), ("dup2", 2, 0), ("dup2_x1", 2, 1), ("dup2_x2", 2, 2)];

struct Writer {
    random: Rng,
    text: String,
    stack: String,
    /// What is on the stack between blocks.
    carried: String,
    has_rare: bool,
    enters_loops: bool,
    /// The first and last block of each loop.
    loops: Vec<(usize, usize)>,
}

fn words(kind: char) -> usize {
    if "JD".contains(kind) { 2 } else { 1 }
}

impl Writer {
    fn emit(&mut self, code: &str) {
        self.text += &(code.replace('#', &format!("_{}", self.random.u32(..))) + "\n");
    }

    fn local(&mut self, kind: char) -> (char, u8) {
        let (_, letter, locals) = TYPES.into_iter().find(|it| it.0 == kind).expect("a type");
        (letter, locals[self.random.usize(..locals.len())])
    }

    fn load(&mut self, kind: char) {
        let (letter, local) = self.local(kind);
        self.emit(&format!("{letter}load {local}"));
        self.stack.push(kind);
    }

    /// A number is added to a local, so that it counts in the result.
    fn store(&mut self) {
        let kind = self.stack.pop().expect("a value");
        let (letter, local) = self.local(kind);
        let add = if letter == 'a' { String::new() } else { format!("{letter}load {local}, {letter}add, ") };
        self.emit(&format!("{add}{letter}store {local}"));
    }

    /// How many values below `top` make exactly this many words.
    fn values(&self, top: usize, size: usize) -> Option<usize> {
        (0..=top).find(|&count| self.stack[top - count..top].chars().map(words).sum::<usize>() == size)
    }

    fn juggle(&mut self) -> Option<()> {
        let ((name, copied, passed), top) = (self.random.choice(COPIES)?, self.stack.len());
        let first = top - self.values(top, copied)?;
        let below = first - self.values(first, passed)?;
        self.stack.insert_str(below, &self.stack.clone()[first..]);
        self.emit(name);
        Some(())
    }

    fn operate(&mut self) {
        let rare = if self.has_rare { RARE } else { &[] };
        let candidates =
            Vec::from_iter((0..3).filter_map(|_| self.random.choice(Vec::from_iter(OPERATIONS.iter().chain(rare)))));
        let present = |pops: &str| (0..=pops.len()).rfind(|&count| self.stack.ends_with(&pops[..count])).unwrap_or(0);
        let &(pops, pushes, variants) = candidates.into_iter().max_by_key(|it| present(it.0).min(1)).expect("three");
        pops[present(pops)..].chars().for_each(|kind| self.load(kind));
        let variant = self.random.choice(Vec::from_iter(variants.split('|'))).expect("a variant");
        // A subroutine's callers must all have the same stack.
        while variant.starts_with("jsr") && !self.stack.is_empty() {
            self.store();
        }
        self.emit(variant);
        self.stack.replace_range(self.stack.len() - pops.len().., pushes);
    }

    fn settle(&mut self) {
        while !self.carried.starts_with(&self.stack) {
            self.store();
        }
        self.carried.clone()[self.stack.len()..].chars().for_each(|kind| self.load(kind));
    }

    /// A later block. In some methods it may be one in the middle of a loop.
    fn target(&mut self, from: usize, count: usize) -> usize {
        let wish = self.random.usize(from + 1..=count);
        let entered = self.loops.iter().filter(|it| !self.enters_loops && from < it.0 && (it.0..=it.1).contains(&wish));
        entered.map(|it| it.0).min().unwrap_or(wish)
    }

    /// Gives its code and its handler's.
    fn block(&mut self, number: usize, count: usize) -> [String; 2] {
        self.emit(&format!("b{number}: nop"));
        let steps = self.random.usize(2..12);
        let covered = self.random.usize(..steps);
        for step in 0..steps {
            if step == covered {
                self.emit(&format!("from{number}: nop"));
            }
            match self.random.u8(..10) {
                _ if self.stack.len() > 10 => self.store(),
                0..3 => _ = self.juggle(),
                3 if !self.stack.is_empty() => self.store(),
                _ => self.operate(),
            }
        }
        self.settle();
        self.emit(&format!("to{number}: nop"));
        for (header, _) in self.loops.clone().into_iter().rev().filter(|it| it.1 == number) {
            self.emit(&format!("iinc 16 -1, iload 16, ifgt b{header}"));
        }
        let [first, second, next] = [self.target(number, count), self.target(number, count), number + 1];
        let end = match self.random.u8(..5) {
            0 => format!("iload 4, iconst_3, iand, lookupswitch b{next} 0 b{first} 2 b{second}"),
            1 => format!("iload_0, bipush 100, if_icmplt b{next}, goto b{first}"),
            2 => format!("iload 5, ifge b{next}, goto b{next}"),
            _ => format!("goto b{next}"),
        };
        self.emit(&end);
        let code = std::mem::take(&mut self.text);

        if self.random.u8(..4) != 0 {
            let class = ["", "java/lang/RuntimeException", "java/lang/LinkageError"][self.random.usize(..3)];
            self.emit(&format!(".catch from{number} to{number} h{number} {class}, h{number}: pop, iinc 5 {number}"));
            self.stack.clear();
            self.settle();
            self.emit(&format!("goto b{second}"));
        }
        [code, std::mem::take(&mut self.text)]
    }
}

fn body(seed: u64, shape: Shape) -> String {
    let mut random = Rng::with_seed(seed);
    let carried = String::from_iter((0..random.usize(..4)).map(|_| TYPES[random.usize(..TYPES.len())].0));
    let (count, is_tangled) = (random.usize(2..9), shape == Shape::Tangled);
    let (mut loops, mut range) = (Vec::new(), (0, count - 1));
    while is_tangled && loops.len() < 3 && random.u8(..3) != 0 {
        let header = random.usize(range.0..=range.1);
        range = (header, random.usize(header..=range.1));
        loops.push(range);
    }
    let has_rare = is_tangled && random.u8(..8) == 0;
    let enters_loops = random.u8(..3) == 0;
    let mut writer =
        Writer { random, text: START.into(), stack: String::new(), carried, has_rare, enters_loops, loops };
    writer.settle();
    let start = std::mem::take(&mut writer.text) + "goto b0\n";
    let mut pieces = Vec::from_iter((0..count).flat_map(|number| writer.block(number, count)));
    writer.emit(&format!("b{count}: nop"));
    (0..writer.stack.len()).for_each(|_| writer.store());
    pieces.push(writer.text + RESULT);
    pieces.extend(has_rare.then(|| "routine: astore 17, iinc 4 5, ret 17\n".into()));
    if is_tangled && writer.random.bool() {
        writer.random.shuffle(&mut pieces);
    }
    start + &pieces.concat()
}

pub(crate) fn name(seed: u64) -> String {
    format!("Odd{seed}")
}

pub fn class(seed: u64, shape: Shape) -> Vec<u8> {
    const STATIC: u16 = 9;
    let name = name(seed);
    let fields = [("i", "I"), ("b", "B"), ("z", "Z"), ("c", "C")].into_iter();
    // This version needs no stack maps, and may have subroutines.
    fields
        .fold(Class::new(&name).version(49), |class, (name, kind)| class.field(0, name, kind))
        .field(STATIC, "small", "S")
        .field(STATIC, "face", "Ljava/lang/Runnable;")
        .method(0, "<init>()V", "aload_0, invokespecial java/lang/Object.<init>()V, return")
        .method(STATIC, "toByte(I)B", "iload_0, ireturn")
        .method(STATIC, "toChar(I)C", "iload_0, ireturn")
        .method(STATIC, "toBoolean(I)Z", "iload_0, ireturn")
        .method(STATIC, "ofByte(B)I", "iload_0, i2b, ireturn")
        .method(STATIC, "toFace(Ljava/lang/Object;)Ljava/lang/Runnable;", "aload_0, areturn")
        .method(STATIC, "run(IJ[I)J", &body(seed, shape).replace("Odd", &name))
        .bytes()
}
