//! The machine code for x86-64. `dewar_layout::x64` describes the frames and the calling conventions.
//!
//! | Register | In the interpreter |
//! |---|---|
//! | `rax` | the top of the operand stack, whatever its type |
//! | `rbx` | the dispatch table, which the table of method entries follows |
//! | `rbp` | the frame |
//! | `r12` | the address of local 0 |
//! | `r13` | the current instruction |
//! | `r14`, `r15` | the heap's base, and the thread |
//!
//! A template's operands are in the machine's byte order, and a local's number `n` is stored as `255 - n`: see
//! `interpreter::prepare`. Numeric labels start at 2, because the assembler reads `1b` as a binary number.

mod adapters;
mod arithmetic;
mod calls;
mod compiled;
mod continuations;
mod control;
mod foreign;
mod natives;
mod objects;
mod stack;

use dewar_classfile::op;

use crate::table::Table;

/// Gives `rbx` this thread's dispatch table.
const LOAD_TABLE: &str = "lea rbx, [rip + dewar_dispatch]; add rbx, [r15 + $thread_dispatch]";

/// Goes on to the instruction that starts `length` bytes further.
fn next(length: u8) -> String {
    let advance = if length == 0 { String::new() } else { format!("add r13, {length}") };
    format!("movzx ecx, byte ptr [r13 + {length}]; {advance}; jmp [rbx + rcx*8]")
}

fn length(opcode: u8) -> u8 {
    op::info(opcode).expect("an opcode").length
}

/// Declares an instruction that runs `body` and goes on to the next.
fn simple(table: &mut Table, opcode: u8, body: &str) {
    table.plain(opcode, format!("{body}; {}", next(length(opcode))));
}

/// Calls a function of `interpreter::runtime` with the thread, `rsi` and `rdx`; the top of the stack has been pushed. It
/// may collect. If it throws, control does not come back.
fn runtime_pushed(function: &str) -> String {
    format!("mov [rbp + $frame_bcp], r13; lea r11, [rip + ${function}]; call dewar_runtime")
}

/// As [`runtime_pushed`], pushing the top of the stack first. It stays pushed, and the result is in `rax`.
fn runtime(function: &str) -> String {
    format!("push rax; {}", runtime_pushed(function))
}

/// Calls a function that neither collects nor throws. Only the interpreter's own registers survive, without `rax`.
fn leaf(function: &str) -> String {
    format!("mov rbx, rsp; and rsp, -16; call ${function}; mov rsp, rbx; {LOAD_TABLE}")
}

/// Loads `rdi` with the resolved constant that the instruction's two-byte operand names.
const POOL_ENTRY: &str =
    "movzx ecx, word ptr [r13 + 1]; mov rdx, [rbp + $frame_pool]; movsxd rdi, dword ptr [rdx + rcx*4]";

/// Turns the reference in a register into its object's distance from `r14`.
fn decode(register: &str) -> String {
    format!("imul {register}, [rip + $ref_unit]")
}

/// Loads the class of the object that `from` refers to, which is not null.
fn load_class(to: &str, from: &str) -> String {
    format!("mov {to}, {from}; {}; movsxd {to}, dword ptr [r14 + {to}]", decode(to))
}

/// A piece of code with a name that profilers show. Other object files of this program may use it.
fn routine(name: &str, text: &str) -> String {
    format!(".p2align 4\n{}\n.type {name}, @function\n{text}\n.size {name}, . - {name}\n", label(name))
}

fn label(name: &str) -> String {
    format!(".globl {name}; .hidden {name}; {name}:")
}

/// The instructions that the runtime resolves when they first run. It says which template to run in their place.
fn unresolved(table: &mut Table) {
    let ask = |function| {
        format!("{}; mov ecx, eax; pop rax; lea rdx, [rip + dewar_dispatch]; jmp [rdx + rcx*8]", runtime(function))
    };
    let resolve = ask("resolve");
    let constants = [op::LDC, op::LDC_W, op::LDC2_W, op::NEW, op::ANEWARRAY, op::CHECKCAST, op::INSTANCEOF];
    // `prepare` replaces each `wide`.
    for opcode in constants.into_iter().chain(op::GETSTATIC..=op::INVOKEDYNAMIC).chain([op::WIDE]) {
        table.plain(opcode, resolve.clone());
    }
    table.named("GETFIELD_OF_THIS", format!("nop; {resolve}"));
    table.named("GETFIELD_OF_COPY", format!("nop; nop; {resolve}"));
    table.named("HOOK", ask("hook"));
}

pub fn generate(table: &mut Table) -> String {
    stack::templates(table);
    arithmetic::templates(table);
    control::templates(table);
    objects::templates(table);
    calls::templates(table);
    unresolved(table);
    stack::fusions(table);

    let name = |number: usize| format!("dewar_op_{}", table.templates.get(number).unwrap_or(&table.templates[0]).name);
    let templates = table.templates.iter().enumerate().map(|(number, template)| routine(&name(number), &template.text));
    let dispatch: Vec<String> = (0..256).map(name).chain(calls::ENTRIES.map(String::from)).collect();
    let followed = [&["dewar_op_hook"; 256][..], &calls::ENTRIES.map(calls::followed_entry)].concat();
    [
        ".pushsection .text.dewar_machine, \"ax\", @progbits".into(),
        label("dewar_interpreter_start"),
        templates.collect(),
        control::routines(),
        objects::routines(),
        calls::routines(),
        label("dewar_interpreter_end"),
        adapters::routines(),
        compiled::routines(),
        continuations::routines(),
        foreign::routines(),
        natives::routines(),
        ".popsection; .pushsection .data.rel.ro, \"aw\", @progbits; .p2align 6".into(),
        label("dewar_dispatch"),
        format!(".quad {}", dispatch.join(", ")),
        format!(".org dewar_dispatch + $followed_dispatch; .quad {}", followed.join(", ")),
        ".popsection".into(),
    ]
    .join("\n")
}
