//! Invoke instructions, the ways into a method, and returns.
//!
//! A callee leaves its caller's operand stack complete: the arguments gone, the result's slots there, and the top in
//! `rax`. So a call site need not know what type it gets.

use dewar_classfile::{BasicType, op};

use super::control::RESTORE;
use super::objects::{LOCK, LOOK_UP, OWN_LOCKS, UNLOCK};
use super::{POOL_ENTRY, label, next, routine, runtime, runtime_pushed};
use crate::table::Table;

/// In the order of `EntryKind`.
pub const ENTRIES: [&str; 10] = [
    "dewar_enter_slowly",
    "dewar_enter",
    "dewar_enter_locking",
    "dewar_to_compiled",
    "dewar_enter_native",
    "dewar_invoke_basic",
    "dewar_link_to_static",
    "dewar_link_to_special",
    "dewar_link_to_virtual",
    "dewar_enter_redefined",
];

/// What stands for one of [`ENTRIES`] in a thread that a debugger follows. It enters no compiled code.
pub fn followed_entry(entry: &str) -> &str {
    if ENTRIES[..4].contains(&entry) { "dewar_enter_followed" } else { entry }
}

/// Calls, or jumps to, the method in `rdi`.
pub fn enter(how: &str) -> String {
    format!("movzx ecx, byte ptr [r14 + rdi + $method_kind]; {how} [rbx + rcx*8 + 256*8]")
}

/// Leaves in `rsi` the first argument of the method in `rdi`; `pushed` bytes lie below the arguments.
fn receiver(pushed: i32) -> String {
    format!("movzx ecx, word ptr [r14 + rdi + $method_argument_slots]; mov esi, [rsp + rcx*8 + {}]", pushed - 8)
}

const CLASS_OF_RECEIVER: &str = "imul rsi, [rip + $ref_unit]; movsxd rsi, dword ptr [r14 + rsi]";

/// Replaces the method in `rdi` by the one at `rdx` in the virtual table of the class in `rsi`.
const FROM_VTABLE: &str = "add rdx, r14; movsxd rdi, dword ptr [rdx + rsi]";
const VTABLE_OFFSET: &str = "movsxd rdx, dword ptr [r14 + rdi + $method_vtable_offset]";

/// A call of the method that `find` leaves in `rdi`, with the top of the stack pushed.
fn invoke(length: u8, find: &str) -> String {
    format!("push rax; mov [rbp + $frame_bcp], r13; {find}\n6: {}; {RESTORE}; {}", enter("call"), next(length))
}

fn invokes(table: &mut Table) {
    let checked = format!("{}; test esi, esi; jz dewar_null", receiver(0));
    table.named("INVOKE_STATIC", invoke(3, POOL_ENTRY));
    table.named("INVOKE_DIRECT", invoke(3, &format!("{POOL_ENTRY}; {checked}")));
    table.named("INVOKE_SCRATCH", invoke(3, &format!("mov rdi, [r15 + $thread_scratch]; {checked}")));
    let dispatch = format!("{POOL_ENTRY}; {checked}; {VTABLE_OFFSET}; {CLASS_OF_RECEIVER}; {FROM_VTABLE}");
    table.named("INVOKE_VIRTUAL", invoke(3, &dispatch));

    let operand = "movsxd rdi, dword ptr [r13 + 1]";
    for (name, length, key) in [("INVOKE_INHERITED", 3, POOL_ENTRY), ("INVOKE_INTERFACE", 5, operand)] {
        let call = invoke(length, &format!("{key}; {checked}; {CLASS_OF_RECEIVER}; {LOOK_UP}; mov rdi, rdx"));
        table.named(name, format!("{call}\n9: mov rdx, rdi; {}; mov rdi, rax; jmp 6b", runtime_pushed("select")));
    }
    let linked =
        "movsxd rdx, dword ptr [r14 + rdi + $linkage_appendix]; movsxd rdi, dword ptr [r14 + rdi + $linkage_adapter]
                  test edx, edx; jz 2f; mov edx, [r14 + rdx]; push rdx\n2:";
    table.named("INVOKE_HANDLE", invoke(3, &format!("{POOL_ENTRY}; {linked} {checked}")));
    table.named("INVOKE_DYNAMIC", invoke(5, &format!("{operand}; {linked}")));

    // `Object.<init>` only registers objects that have a finalizer.
    let test =
        format!("{}; test byte ptr [r14 + rdx + $class_traits], $finalizer; jnz 9f", super::load_class("rdx", "rsi"));
    let register = format!("9: {}; pop rax; jmp 2b", runtime("register_finalizer"));
    table.named("INIT_OBJECT", format!("mov esi, eax; {test}\n2: pop rax; {}\n{register}", next(3)));
    table
        .named("RETURN_FROM_OBJECT_INIT", format!("mov esi, [r12]; {test}\n2: {}\n{register}", leave(BasicType::Void)));
}

fn leave(kind: BasicType) -> String {
    let narrow = match kind {
        BasicType::Boolean => "and eax, 1",
        BasicType::Byte => "movsx eax, al",
        BasicType::Char => "movzx eax, ax",
        BasicType::Short => "movsx eax, ax",
        BasicType::Void => "mov rax, [r12 + 8]",
        _ => "",
    };
    let slot = 8 - 8 * i32::from(kind.slots());
    format!("{narrow}; mov rcx, [rbp + 8]; add rbp, [rbp]; mov [r12 + {slot}], rcx; lea rsp, [r12 + {slot}]; ret")
}

/// Returns from a frame that has a link, for the method in `rdi`, whose local 0 is at `r12`.
pub const LEAVE_ANY: &str = "
    movzx edx, byte ptr [r14 + rdi + $method_result_slots]; mov rcx, [rbp + 8]; add rbp, [rbp]
    neg rdx; cmovz rax, [r12 + 8]; lea rsp, [r12 + rdx*8 + 16]; push rcx; ret";

pub fn templates(table: &mut Table) {
    invokes(table);
    use BasicType::{Double, Float, Int, Long, Reference, Void};
    for (opcode, kind) in (op::IRETURN..).zip([Int, Long, Float, Double, Reference, Void]) {
        table.plain(opcode, leave(kind));
    }
    table.typed("RETURN", |kind| Some(leave(kind)));
    table.typed("RETURN_LOCKING", |kind| {
        let unlock = format!(
            "{OWN_LOCKS}; movsxd rdi, dword ptr [rbp + $frame_method]
             test byte ptr [r14 + rdi + $method_flags], $synchronized; jz 3f; cmp ecx, 8; jne 9f; {UNLOCK}"
        );
        let slowly = format!("3: test ecx, ecx; jz 2b\n9: {}; pop rax; jmp 2b", runtime("leave_locking"));
        Some(format!("{unlock}\n2: {}\n{slowly}", leave(kind)))
    });
}

/// Pushes the link and the method in `rdi`, below the return address.
pub const LINK: &str = "lea rdx, [rsp - 8]; sub rbp, rdx; push rbp; mov rbp, rdx; push rdi";
const PUSH_LOCALS: &str = "mov rcx, r12; sub rcx, rbp; push rcx";
const FIND_LOCALS: &str = "movzx ecx, word ptr [r14 + rdi + $method_argument_slots]; lea r12, [rsp + rcx*8]";

/// Makes a frame that holds only the arguments, and calls the runtime in it.
fn with_arguments(function: &str) -> String {
    format!(
        "{FIND_LOCALS}; {LINK}; push 0; push 0; {PUSH_LOCALS}; push 0; lea r11, [rip + ${function}]; call dewar_runtime"
    )
}

/// As [`with_arguments`]; then takes the frame away, and leaves the method that the function gave in `rdi`.
fn consult(function: &str) -> String {
    format!("{}; mov rdi, rax; lea rsp, [rbp + 8]; add rbp, [rbp]", with_arguments(function))
}

const LOAD_SIZES: &str = "movzx edx, word ptr [r14 + rdi + $method_max_locals]";

/// Counts the call, checks the stack, which is also the safepoint poll, and makes the frame. Locals need no clearing: the
/// frame maps know which are set. A call that the runtime has let pass comes in at `checked`.
fn make_frame(checked: &str) -> String {
    format!(
        "sub dword ptr [r14 + rdi + $method_calls_left], 1; js dewar_enter_slowly; {FIND_LOCALS}; {LOAD_SIZES}
         movzx esi, word ptr [r14 + rdi + $method_max_stack]
         add esi, edx; neg rsi; lea rsi, [r12 + rsi*8]; cmp rsi, [r15 + $thread_stack_limit]; jb dewar_enter_slowly
         {checked}: sub rcx, rdx; jz 4f; pop rsi; lea rsp, [rsp + rcx*8]; push rsi
         4: {LINK}
         movsxd r13, dword ptr [r14 + rdi + $method_code]; add r13, r14; push r13
         movsxd rcx, dword ptr [r14 + rdi + $method_pool]; add rcx, r14; push rcx; {PUSH_LOCALS}"
    )
}

/// Replaces the object in `rsi` by its field whose offset the global `offset` holds.
fn follow(offset: &str) -> String {
    format!("mov ecx, [r14 + ${offset}]; add rcx, r14; {}; mov esi, [rcx + rsi]", super::decode("rsi"))
}

fn method_handles() -> String {
    let (jump, target) = (enter("jmp"), follow("member_target"));
    let invoke_basic = format!(
        "{}; {}; {}; {target}; movsxd rdi, esi; {jump}",
        receiver(8),
        follow("handle_form"),
        follow("form_entry")
    );
    let member = format!("mov esi, [rsp + 8]; {target}; movsxd rsi, esi");
    let take_member = "pop rcx; mov [rsp], rcx; mov rdi, rsi";
    let checked = format!("{member}; {take_member}; {}; test esi, esi; jz dewar_link_slowly", receiver(8));
    // A `VarHandle` call that ignores the result links to a method that has one. The adapter drops it.
    let link_to_static = format!(
        "{member}; movzx ecx, byte ptr [r14 + rdi + $method_result_slots]; cmp cl, [r14 + rsi + $method_result_slots]
         jne dewar_to_compiled_other; {take_member}; {jump}"
    );
    let link_to_virtual = format!(
        "{checked}; {CLASS_OF_RECEIVER}; {VTABLE_OFFSET}; test edx, edx; jz 3f; jg 2f; {FROM_VTABLE}\n3: {jump}
         2: {LOOK_UP}; mov rdi, rdx; {jump}\n9: jmp dewar_link_slowly"
    );
    [
        routine("dewar_invoke_basic", &invoke_basic),
        routine("dewar_link_to_static", &link_to_static),
        routine("dewar_link_to_special", &format!("{checked}; {jump}")),
        routine("dewar_link_to_virtual", &link_to_virtual),
        routine("dewar_link_slowly", &format!("{}; {jump}", consult("link"))),
    ]
    .concat()
}

pub fn routines() -> String {
    let ([plain, frame], start) = (["dewar_checked", "dewar_checked_locking"].map(make_frame), next(0));
    let slowly = format!(
        "{}; {FIND_LOCALS}; {LOAD_SIZES}; movzx esi, byte ptr [r14 + rdi + $method_kind]
         cmp esi, $kind_bytecode; je dewar_checked; cmp esi, $kind_locking; je dewar_checked_locking; {}",
        consult("enter"),
        enter("jmp")
    );
    let locking = format!(
        "{frame}; mov ecx, [r15 + $lock_top]; sub ecx, [r15 + $lock_base]; mov [rbp + $frame_lock_depth], ecx
         movzx ecx, word ptr [r14 + rdi + $method_flags]; test ecx, $synchronized; jz 3f
         mov esi, [r12]; test ecx, $is_static; jz 2f
         movsxd rsi, dword ptr [r14 + rdi + $method_class]; movsxd rsi, dword ptr [r14 + rsi + $class_mirror]
         mov esi, [r14 + rsi]
         2: {LOCK}\n3: {start}\n9: mov esi, esi; {}; pop rax; {start}",
        runtime("lock")
    );
    let native = format!("{}; movsxd rdi, dword ptr [rbp + $frame_method]; {LEAVE_ANY}", with_arguments("call_native"));
    let followed = format!(
        "{}; {FIND_LOCALS}; {LOAD_SIZES}; cmp byte ptr [r15 + $thread_scratch], $kind_locking; je dewar_checked_locking
         jmp dewar_checked",
        consult("enter_followed")
    );
    let redefined = format!(
        "movsxd rcx, dword ptr [r14 + rdi + $method_class]; movsxd rcx, dword ptr [r14 + rcx + $class_bodies]; add rcx, r14
         movzx edx, word ptr [r14 + rdi + $method_index]; movsxd rdi, dword ptr [rcx + rdx*4]; {}",
        enter("jmp")
    );
    let returns =
        [3, 5].map(|length| format!("{} {RESTORE}; {}\n", label(&format!("dewar_return_to_{length}")), next(length)));
    [
        routine("dewar_enter", &format!("{plain}; {start}")),
        routine("dewar_enter_locking", &locking),
        routine("dewar_enter_slowly", &slowly),
        routine("dewar_enter_native", &native),
        routine("dewar_enter_followed", &followed),
        routine("dewar_enter_redefined", &redefined),
        method_handles(),
        // For a deoptimised callee whose result the call ignores. They fall through.
        format!("{} pop rax; {} pop rax\n", label("dewar_return_dropping_2"), label("dewar_return_dropping_1")),
        returns.concat(),
    ]
    .concat()
}
