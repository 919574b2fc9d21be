//! Fields, arrays, allocation, type checks and monitors.

use dewar_classfile::{BasicType, op};

use super::stack::{discard, load_this, make_room};
use super::{POOL_ENTRY, decode, leaf, load_class, next, routine, runtime, simple};
use crate::table::Table;

fn load(kind: BasicType, address: &str) -> String {
    match kind {
        BasicType::Boolean | BasicType::Byte => format!("movsx eax, byte ptr [{address}]"),
        BasicType::Char => format!("movzx eax, word ptr [{address}]"),
        BasicType::Short => format!("movsx eax, word ptr [{address}]"),
        BasicType::Long | BasicType::Double => format!("mov rax, [{address}]"),
        _ => format!("mov eax, [{address}]"),
    }
}

/// Stores `rax`. For a reference, `rsi` is the place whose card is marked, in reference units; it is lost.
fn store(kind: BasicType, address: &str) -> String {
    match kind {
        BasicType::Boolean => format!("and eax, 1; mov [{address}], al"),
        BasicType::Byte => format!("mov [{address}], al"),
        BasicType::Char | BasicType::Short => format!("mov [{address}], ax"),
        BasicType::Long | BasicType::Double => format!("mov [{address}], rax"),
        BasicType::Reference => {
            format!("mov [{address}], eax; shr esi, $card_shift; mov byte ptr [r14 + rsi + $cards], $card_dirty")
        }
        _ => format!("mov [{address}], eax"),
    }
}

/// Where a field instruction finds the field's offset.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// In its operand. Not for a store that is volatile.
    Near,
    /// In the resolved field.
    Any,
    Static,
}

/// Leaves the offset in `rdx`, and for a static field the mirror in `rsi`.
fn find_field(place: Place) -> String {
    let offset = format!("{POOL_ENTRY}; mov edx, [r14 + rdi + $field_offset]");
    match place {
        Place::Near => "movzx edx, word ptr [r13 + 1]".into(),
        Place::Any => offset,
        Place::Static => format!("{offset}; movsxd rsi, dword ptr [r14 + rdi + $field_mirror]; mov esi, [r14 + rsi]"),
    }
}

fn get_field(place: Place, kind: BasicType) -> Option<String> {
    let (object, room) = match place {
        Place::Static => ("add rdx, r14", make_room(kind.slots())),
        _ => ("test eax, eax; jz dewar_null; mov esi, eax; add rdx, r14", make_room(kind.slots().checked_sub(1)?)),
    };
    let decode = decode("rsi");
    (kind != BasicType::Void)
        .then(|| format!("{}; {object}; {decode}; {room} {}; {}", find_field(place), load(kind, "rdx + rsi"), next(3)))
}

fn put_field(place: Place, kind: BasicType) -> Option<String> {
    let filler = "pop rsi; ".repeat(kind.slots().checked_sub(1)?.into());
    let (object, rest) = match place {
        Place::Static => (String::new(), discard(kind.slots())),
        _ => (format!("{filler} pop rsi; test esi, esi; jz dewar_null"), discard(1)),
    };
    let fence = match place {
        Place::Near => "",
        _ => "test byte ptr [r14 + rdi + $field_flags], $volatile; jz 2f; lock add dword ptr [rsp - 64], 0\n2:",
    };
    Some(format!(
        "{}; {object}; add rdx, r14; mov ecx, esi; {}; {}; {rest} {fence} {}",
        find_field(place),
        decode("rcx"),
        store(kind, "rdx + rcx"),
        next(3)
    ))
}

/// Checks the array in `rsi` and the index in `edx`, and leaves the array's address in `rdi`.
const CHECK_INDEX: &str = "test esi, esi; jz dewar_null; mov edi, esi; imul rdi, [rip + $ref_unit]; add rdi, r14
    cmp edx, [rdi + $array_length]; jae dewar_bad_index";

fn element(kind: BasicType) -> String {
    let size = kind.primitive_size().unwrap_or(4);
    format!("rdi + rdx*{size} + $array_base_{size}")
}

/// Sets the zero flag, and may jump to `7f`, if the class in `rsi` is a subtype of the one in `rdi`. It keeps both, and `rax`.
const IS_SUBTYPE: &str = "movzx ecx, byte ptr [r14 + rdi + $class_depth]; lea rdx, [r14 + rsi + $class_display]
                          cmp edi, [rdx + rcx*4]; je 7f; call dewar_is_unlisted_subtype";

fn arrays(table: &mut Table) {
    use BasicType::{Byte, Char, Double, Float, Int, Long, Reference, Short};
    for (index, kind) in (0..).zip([Int, Long, Float, Double, Reference, Byte, Char, Short]) {
        let (room, filler) = (make_room(kind.slots() - 1), "pop rdx; ".repeat((kind.slots() - 1).into()));
        simple(
            table,
            op::IALOAD + index,
            &format!("mov edx, eax; pop rsi; {CHECK_INDEX}; {room} {}", load(kind, &element(kind))),
        );
        let check = match kind {
            Byte => "movsxd rcx, dword ptr [rdi]; mov ecx, [r14 + rcx + $class_element]
                     cmp ecx, [r14 + $primitive_classes + 4 * $boolean]; jne 2f; and eax, 1\n2:"
                .into(),
            Reference => format!(
                "test eax, eax; jz 2f; push rdi; push rdx; movsxd rdi, dword ptr [rdi]
                 movsxd rdi, dword ptr [r14 + rdi + $class_element]; {}
                 {IS_SUBTYPE}; jnz dewar_bad_store\n7: pop rdx; pop rdi
                 2: lea rsi, [{}]; sub rsi, r14; mov ecx, [rip + $ref_shift]; shr rsi, cl",
                load_class("rsi", "rax"),
                element(kind)
            ),
            _ => String::new(),
        };
        let store = store(kind, &element(kind));
        simple(
            table,
            op::IASTORE + index,
            &format!("{filler} pop rdx; mov edx, edx; pop rsi; {CHECK_INDEX}; {check}; {store}; pop rax"),
        );
    }
    let length = format!("test eax, eax; jz dewar_null; {}; mov eax, [r14 + rax + $array_length]", decode("rax"));
    simple(table, op::ARRAYLENGTH, &length);
}

/// Takes `rsi` bytes, rounded down, from the thread's buffer for an object of the class in `rdi`. Leaves the reference in `rdx`,
/// and the distance from `r14` in `rsi`.
const BUMP: &str = "mov ecx, [rip + $ref_shift]; shr rsi, cl; mov rdx, [r15 + $tlab_top]; add rsi, rdx
                    cmp rsi, [r15 + $tlab_end]; ja 9f; mov [r15 + $tlab_top], rsi; mov esi, edx; shl rsi, cl
                    mov [r14 + rsi], edi";

/// Allocates an array of the class in `rdi`. Lengths that are negative or could overflow take the slow way.
fn new_array(length: u8) -> String {
    let (next, slowly) = (next(length), runtime("allocate"));
    format!(
        "movsxd rdi, dword ptr [r14 + rdi + $class_array]; test edi, edi; jz 9f; cmp eax, 0x1000000; jae 9f
         movzx ecx, byte ptr [r14 + rdi + $class_element_shift]; mov edx, eax; shl edx, cl
         add edx, [r14 + rdi + $class_size]; add edx, [rip + $ref_unit]; lea esi, [rdx - 1]; {BUMP}
         mov [r14 + rsi + $array_length], eax; mov eax, edx; {next}
         9: {slowly}; pop rcx; {next}"
    )
}

fn allocation(table: &mut Table) {
    let (next, slowly) = (next(3), runtime("allocate"));
    let size = "mov esi, [r14 + rdi + $class_size]";
    table.named("NEW", format!("{POOL_ENTRY}; {size}; {BUMP}; push rax; mov eax, edx; {next}\n9: {slowly}; {next}"));
    table.named("NEW_OBJECT_ARRAY", format!("{POOL_ENTRY}; {}", new_array(3)));
    let element = "movzx ecx, byte ptr [r13 + 1]; movsxd rdi, dword ptr [r14 + rcx*4 + $primitive_classes]";
    table.plain(op::NEWARRAY, format!("{element}; {}", new_array(2)));
    simple(table, op::MULTIANEWARRAY, &format!("{slowly}; movzx ecx, byte ptr [r13 + 3]; lea rsp, [rsp + rcx*8]"));
}

/// Takes the monitor of the object in `rsi`, or jumps to `9f`. See `LockEntry`.
pub const LOCK: &str = "
    mov rdx, [r15 + $lock_top]; cmp rdx, [r15 + $lock_end]; jae 9f; cmp esi, [rdx - 8]; je 5f
    mov r9d, esi; imul r9, [rip + $ref_unit]; mov r8, rax; mov eax, [r14 + r9 + $mark]; and eax, ~$locked; lea ecx, [rax + $locked]
    lock cmpxchg [r14 + r9 + $mark], ecx; mov rax, r8; jne 9f; jmp 6f
    5: bts rsi, 32
    6: mov [rdx], rsi; add rdx, 8; mov [r15 + $lock_top], rdx";

/// Releases the monitor on top of the lock stack, whose end is in `rdx`, or jumps to `9f`.
pub const UNLOCK: &str = "
    cmp dword ptr [rdx - 4], 0; jne 5f; mov esi, [rdx - 8]; imul rsi, [rip + $ref_unit]
    mov r8, rax; mov eax, [r14 + rsi + $mark]; and eax, ~$contended; lea ecx, [rax - $locked]
    lock cmpxchg [r14 + rsi + $mark], ecx; mov rax, r8; jne 9f
    5: sub rdx, 8; mov [r15 + $lock_top], rdx";

/// Leaves the lock stack's end in `rdx`, and in `ecx` how many bytes of it this frame has added.
pub const OWN_LOCKS: &str =
    "mov rdx, [r15 + $lock_top]; mov ecx, edx; sub ecx, [r15 + $lock_base]; sub ecx, [rbp + $frame_lock_depth]";

fn monitors(table: &mut Table) {
    let (next, check) = (next(1), "test eax, eax; jz dewar_null");
    let slowly = |function| format!("9: mov esi, eax; {}; pop rax; pop rax; {next}", runtime(function));
    table.plain(op::MONITORENTER, format!("{check}; mov esi, eax; {LOCK}; pop rax; {next}\n{}", slowly("lock")));
    let unlock = format!("{OWN_LOCKS}; jle 9f; cmp eax, [rdx - 8]; jne 9f; {UNLOCK}");
    table.plain(op::MONITOREXIT, format!("{check}; {unlock}; pop rax; {next}\n{}", slowly("unlock")));
}

pub fn templates(table: &mut Table) {
    for (name, place) in [("NEAR", Place::Near), ("ANY", Place::Any), ("STATIC", Place::Static)] {
        table.typed(&format!("GET_{name}"), |kind| get_field(place, kind));
        table.typed(&format!("PUT_{name}"), |kind| put_field(place, kind));
    }
    table.typed("GET_OF_THIS", |kind| get_field(Place::Near, kind).map(|get| format!("{}; {get}", load_this())));
    table.typed("GET_OF_COPY", |kind| {
        get_field(Place::Near, kind).map(|get| format!("{} inc r13; {get}", make_room(1)))
    });
    arrays(table);
    allocation(table);
    monitors(table);
    let (next, check) = (next(3), format!("{POOL_ENTRY}; {}; {IS_SUBTYPE}", load_class("rsi", "rax")));
    table.named("CHECKCAST", format!("test eax, eax; jz 7f; {check}; mov rdx, rdi; jnz dewar_bad_cast\n7: {next}"));
    table.named("INSTANCEOF", format!("test eax, eax; jz 2f; {check}\n7: setz al; movzx eax, al\n2: {next}"));
}

/// Finds the key in `edi` in the lookup table of the class in `rsi`, and leaves its value in `rdx`; or jumps to `9f`.
pub const LOOK_UP: &str = "
    mov r8, [r14 + rsi + $class_lookup]; movsxd r9, r8d; add r9, r14; shr r8, 32; lea ecx, [rdi - 8]
    5: add ecx, 8; and ecx, r8d; mov rdx, [r9 + rcx]; test edx, edx; jz 9f; cmp edx, edi; jne 5b; sar rdx, 32";

pub fn routines() -> String {
    let learn =
        format!("push rax; push rsi; push rdi; {}; mov edx, eax; pop rdi; pop rsi; pop rax", leaf("learn_subtype"));
    let text = format!(
        "cmp ecx, $display_depth; jne 3f; cmp esi, edi; je 3f; {LOOK_UP}\n2: cmp dl, 1\n3: ret\n9: {learn}; jmp 2b"
    );
    routine("dewar_is_unlisted_subtype", &text)
}
