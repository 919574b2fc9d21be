//! Constants, local variables and the shuffles of the operand stack.

use dewar_classfile::op::{self, Effect};

use super::{length, next, simple};
use crate::table::Table;

/// Makes room for a value of this many slots, which then goes in `rax`.
pub fn make_room(slots: u16) -> String {
    "push rax; ".repeat(slots.into())
}

/// Drops the value of this many slots that is on top.
pub fn discard(slots: u16) -> String {
    "pop rax; ".repeat(slots.into())
}

/// The slots of each of `iload`, `lload`, `fload`, `dload` and `aload`, and of the other families in that order.
const SLOTS: [u16; 5] = [1, 2, 1, 2, 1];

/// The address of a local's value, after code that finds it.
#[derive(Clone, Copy)]
enum Local {
    Fixed(u8),
    Operand,
    Wide,
}

impl Local {
    fn find(self, slots: u16) -> (&'static str, String) {
        let last = i32::from(slots) - 1;
        match self {
            Self::Fixed(number) => ("", format!("[r12 - {}]", (i32::from(number) + last) * 8)),
            Self::Operand => ("movzx edx, byte ptr [r13 + 1]", format!("[r12 + rdx*8 - {}]", (255 + last) * 8)),
            Self::Wide => ("movzx edx, word ptr [r13 + 2]; neg rdx", format!("[r12 + rdx*8 - {}]", last * 8)),
        }
    }

    fn load(self, slots: u16) -> String {
        let (find, address) = self.find(slots);
        format!("{find}; {} mov rax, {address}", make_room(slots))
    }

    fn store(self, slots: u16) -> String {
        let (find, address) = self.find(slots);
        format!("{find}; mov {address}, rax; {}", discard(slots))
    }

    /// An increment writes the whole slot, so that the next load of it is forwarded from the store.
    fn increment(self, amount: &str) -> String {
        let (find, address) = self.find(1);
        format!("{find}; movsx rsi, {amount}; add {address}, rsi")
    }

    fn ret(self) -> String {
        let (find, address) = self.find(1);
        format!(
            "{find}; mov edx, {address}; movsxd rdi, dword ptr [rbp + $frame_method]
             movsxd r13, dword ptr [r14 + rdi + $method_code]; add r13, r14; add r13, rdx; {}",
            next(0)
        )
    }
}

fn constants(table: &mut Table) {
    let mut constant =
        |opcode, slots, bits: u64| simple(table, opcode, &format!("{} mov rax, {bits}", make_room(slots)));
    constant(op::ACONST_NULL, 1, 0);
    (op::ICONST_M1..=op::ICONST_5).zip(-1i32..).for_each(|(opcode, value)| constant(opcode, 1, (value as u32).into()));
    (op::LCONST_0..=op::LCONST_1).zip(0..).for_each(|(opcode, value)| constant(opcode, 2, value));
    (op::FCONST_0..).zip([0f32, 1.0, 2.0]).for_each(|(opcode, value)| constant(opcode, 1, value.to_bits().into()));
    (op::DCONST_0..).zip([0f64, 1.0]).for_each(|(opcode, value)| constant(opcode, 2, value.to_bits()));
    simple(table, op::BIPUSH, "push rax; movsx eax, byte ptr [r13 + 1]");
    simple(table, op::SIPUSH, "push rax; movsx eax, word ptr [r13 + 1]");

    for (suffix, index, length) in [("", "byte", 2), ("_W", "word", 3)] {
        let entry = format!("push rax; movzx ecx, {index} ptr [r13 + 1]; mov rdx, [rbp + $frame_pool]");
        let offset = format!("{entry}; movsxd rdx, dword ptr [rdx + rcx*4]");
        let mirror = "movsxd rdx, dword ptr [r14 + rdx + $class_mirror]";
        let next = next(length);
        table.named(&format!("LDC_NUMBER{suffix}"), format!("{entry}; mov eax, [rdx + rcx*4]; {next}"));
        table.named(&format!("LDC_OBJECT{suffix}"), format!("{offset}; mov eax, [r14 + rdx]; {next}"));
        table.named(&format!("LDC_CLASS{suffix}"), format!("{offset}; {mirror}; mov eax, [r14 + rdx]; {next}"));
        table.named(&format!("LDC_SCRATCH{suffix}"), format!("push rax; mov rax, [r15 + $thread_scratch]; {next}"));
    }
    let (room, next) = (make_room(2), next(3));
    let entry = "movzx ecx, word ptr [r13 + 1]; mov rdx, [rbp + $frame_pool]";
    table.named("LDC2_NUMBER", format!("{room} {entry}; mov rax, [rdx + rcx*4]; {next}"));
    table.named("LDC2_SCRATCH", format!("{room} mov rax, [r15 + $thread_scratch]; {next}"));
}

fn locals(table: &mut Table) {
    for (family, slots) in (0..).zip(SLOTS) {
        simple(table, op::ILOAD + family, &Local::Operand.load(slots));
        simple(table, op::ISTORE + family, &Local::Operand.store(slots));
        for number in 0..4 {
            simple(table, op::ILOAD_0 + family * 4 + number, &Local::Fixed(number).load(slots));
            simple(table, op::ISTORE_0 + family * 4 + number, &Local::Fixed(number).store(slots));
        }
    }
    simple(table, op::IINC, &Local::Operand.increment("byte ptr [r13 + 2]"));
    table.plain(op::RET, Local::Operand.ret());
    table.typed("WIDE_LOAD", |kind| {
        (kind.slots() != 0).then(|| format!("{}; {}", Local::Wide.load(kind.slots()), next(4)))
    });
    table.typed("WIDE_STORE", |kind| {
        (kind.slots() != 0).then(|| format!("{}; {}", Local::Wide.store(kind.slots()), next(4)))
    });
    table.named("WIDE_IINC", format!("{}; {}", Local::Wide.increment("word ptr [r13 + 4]"), next(6)));
    table.named("WIDE_RET", Local::Wide.ret());
}

fn shuffle(pops: u8, pushes: &[u8]) -> String {
    let Some((top, below)) = pushes.split_last() else { return discard(pops.into()) };
    let register = |slot: u8| ["rax", "rcx", "rdx", "rsi"][usize::from(pops - 1 - slot)];
    let popped = (0..pops - 1).rev().map(|slot| format!("pop {}; ", register(slot)));
    let pushed = below.iter().map(|&slot| format!("push {}; ", register(slot)));
    popped.chain(pushed).chain((*top != pops - 1).then(|| format!("mov rax, {}", register(*top)))).collect()
}

pub fn templates(table: &mut Table) {
    simple(table, op::NOP, "");
    constants(table);
    locals(table);
    for opcode in op::POP..=op::SWAP {
        let Some(Effect::Shuffle { pops, pushes }) = op::info(opcode).map(|info| info.effect) else { unreachable!() };
        simple(table, opcode, &shuffle(pops, pushes));
    }
}

/// `aload_0`, as the first half of a fused template.
pub fn load_this() -> String {
    format!("{}; inc r13", Local::Fixed(0).load(1))
}

/// The commonest pairs, which then take one dispatch.
pub fn fusions(table: &mut Table) {
    let loads = || (op::ILOAD_0..=op::ILOAD_3).zip((0..).map(Local::Fixed)).chain([(op::ILOAD, Local::Operand)]);
    for (first, local) in loads() {
        for (second, _) in loads() {
            table.fused(
                first,
                second,
                format!("{}; add r13, {}; {}", local.load(1), length(first), table.text_of(second)),
            );
        }
    }
    let increment = Local::Operand.increment("byte ptr [r13 + 2]");
    table.fused(op::IINC, op::GOTO, format!("{increment}; add r13, 3; {}", table.text_of(op::GOTO)));
}
