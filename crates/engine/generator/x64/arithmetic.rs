//! Arithmetic, conversions and comparisons. Floating-point values lie on the stack, and in `rax`, as their bits.

use dewar_classfile::op;

use super::{leaf, next, simple};
use crate::table::Table;

/// How one width of number is handled.
#[derive(Clone, Copy)]
struct Width {
    /// The distance of the `long` and `double` opcodes from those for `int` and `float`.
    index: u8,
    a: &'static str,
    c: &'static str,
    d: &'static str,
    /// Takes the left operand off the stack, into `rcx`.
    pop_left: &'static str,
    /// The suffix of the SSE instructions, and the move between the register files.
    sse: &'static str,
    mov: &'static str,
}

const NARROW: Width = Width { index: 0, a: "eax", c: "ecx", d: "edx", pop_left: "pop rcx", sse: "ss", mov: "movd" };
const WIDE: Width =
    Width { index: 1, a: "rax", c: "rcx", d: "rdx", pop_left: "pop rcx; pop rcx", sse: "sd", mov: "movq" };

fn integers(table: &mut Table, Width { index, a, c, d, pop_left, .. }: Width) {
    for (opcode, name) in [(op::IADD, "add"), (op::IMUL, "imul"), (op::IAND, "and"), (op::IOR, "or"), (op::IXOR, "xor")]
    {
        simple(table, opcode + index, &format!("{pop_left}; {name} {a}, {c}"));
    }
    simple(table, op::ISUB + index, &format!("{pop_left}; sub {c}, {a}; mov {a}, {c}"));
    simple(table, op::INEG + index, &format!("neg {a}"));
    for (opcode, name) in [(op::ISHL, "shl"), (op::ISHR, "sar"), (op::IUSHR, "shr")] {
        simple(table, opcode + index, &format!("mov ecx, eax; pop rax; {name} {a}, cl"));
    }
    // The machine's division faults on the least number divided by -1.
    let extend = ["cdq", "cqo"][usize::from(index)];
    for (opcode, result, by_minus_one) in [(op::IDIV, a, format!("neg {a}")), (op::IREM, d, "xor eax, eax".into())] {
        let next = next(1);
        let text = format!(
            "{pop_left}; xchg rax, rcx; lea {d}, [rcx + 1]; cmp {d}, 1; jbe 2f
             {extend}; idiv {c}; mov {a}, {result}; {next}
             2: je dewar_zero_divisor; {by_minus_one}; {next}"
        );
        table.plain(opcode + index, text);
    }
}

fn floats(table: &mut Table, Width { index, a, c, pop_left, sse, mov, .. }: Width) {
    let operands = format!("{pop_left}; {mov} xmm0, {c}; {mov} xmm1, {a}");
    for (opcode, name) in [(op::FADD, "add"), (op::FSUB, "sub"), (op::FMUL, "mul"), (op::FDIV, "div")] {
        simple(table, opcode + index, &format!("{operands}; {name}{sse} xmm0, xmm1; {mov} {a}, xmm0"));
    }
    let remainder = leaf(["float_remainder", "double_remainder"][usize::from(index)]);
    simple(table, op::FREM + index, &format!("{operands}; {remainder}; {mov} {a}, xmm0"));
    simple(table, op::FNEG + index, &format!("btc {a}, {}", 31 + 32 * index));

    // An unordered comparison sets the carry flag, and so counts as "below".
    let drop_filler = "pop rcx; ".repeat(index.into());
    let sign = "seta al; sbb al, 0; movsx eax, al";
    simple(table, op::FCMPL + index * 2, &format!("{operands}; {drop_filler} ucomi{sse} xmm0, xmm1; {sign}"));
    simple(table, op::FCMPG + index * 2, &format!("{operands}; {drop_filler} ucomi{sse} xmm1, xmm0; {sign}; neg eax"));
}

/// Adjusts the stack for a top value that changes its width.
fn resize(from: Width, to: Width) -> &'static str {
    ["pop rcx", "", "push rax"][usize::from(1 + to.index - from.index)]
}

fn conversions(table: &mut Table) {
    simple(table, op::I2L, "push rax; movsxd rax, eax");
    simple(table, op::L2I, "pop rcx");
    simple(table, op::I2B, "movsx eax, al");
    simple(table, op::I2C, "movzx eax, ax");
    simple(table, op::I2S, "movsx eax, ax");
    for (opcode, from, to) in
        [(op::I2F, NARROW, NARROW), (op::I2D, NARROW, WIDE), (op::L2F, WIDE, NARROW), (op::L2D, WIDE, WIDE)]
    {
        let convert = format!("xorps xmm0, xmm0; cvtsi2{} xmm0, {}; {} {}, xmm0", to.sse, from.a, to.mov, to.a);
        simple(table, opcode, &format!("{}; {convert}", resize(from, to)));
    }
    for (opcode, from, to) in [(op::F2D, NARROW, WIDE), (op::D2F, WIDE, NARROW)] {
        let convert =
            format!("{} xmm0, {}; cvt{}2{} xmm0, xmm0; {} {}, xmm0", from.mov, from.a, from.sse, to.sse, to.mov, to.a);
        simple(table, opcode, &format!("{}; {convert}", resize(from, to)));
    }
    // The machine gives the least integer for all that is out of range, where Java saturates and takes NaN as 0.
    for (opcode, from, to) in
        [(op::F2I, NARROW, NARROW), (op::F2L, NARROW, WIDE), (op::D2I, WIDE, NARROW), (op::D2L, WIDE, WIDE)]
    {
        let (Width { sse, mov, a: source, .. }, a, next) = (from, to.a, next(1));
        let text = format!(
            "{}; {mov} xmm0, {source}; cvtt{sse}2si {a}, xmm0; cmp {a}, 1; jo 2f; {next}
             2: xorps xmm1, xmm1; ucomi{sse} xmm0, xmm1; jp 3f; jb 4f; not {a}; jmp 4f
             3: xor eax, eax
             4: {next}",
            resize(from, to)
        );
        table.plain(opcode, text);
    }
}

pub fn templates(table: &mut Table) {
    for width in [NARROW, WIDE] {
        integers(table, width);
        floats(table, width);
    }
    conversions(table);
    simple(table, op::LCMP, "pop rcx; pop rcx; pop rdx; cmp rcx, rax; setg al; setl dl; sub al, dl; movsx eax, al");
}
