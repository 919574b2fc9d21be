//! Making the interpreter's copy of a method's bytecode, on its first call.
//!
//! Every instruction keeps its offset and length. Opcodes become template numbers, and operands take the form that the
//! templates read fastest. The class file itself is never changed.

use std::sync::atomic::{AtomicU8, Ordering};

use dewar_classfile::{Instruction, op};
use dewar_layout::method::EntryKind;
use dewar_runtime::{Meta, Method};

use super::ops;
use crate::{debug, jit};

/// How the interpreter enters a method that has bytecode, once it is prepared.
pub fn entry_kind(method: &Method) -> EntryKind {
    if method.uses_monitors() { EntryKind::Locking } else { EntryKind::Bytecode }
}

fn is_object_constructor(method: &Method) -> bool {
    method.class().superclass().is_none() && method.is_constructor()
}

/// The template for an instruction by itself.
#[inline]
pub(super) fn template(method: &Method, kind: EntryKind, instruction: &Instruction) -> u8 {
    match instruction.opcode {
        op::IINC if instruction.wide => ops::WIDE_IINC,
        op::RET if instruction.wide => ops::WIDE_RET,
        _ if instruction.wide => {
            let local = instruction.local().expect("only these can be wide");
            (if local.writes { ops::WIDE_STORE } else { ops::WIDE_LOAD })[local.kind as usize]
        }
        op::RETURN if is_object_constructor(method) => ops::RETURN_FROM_OBJECT_INIT,
        op::IRETURN..=op::RETURN if kind == EntryKind::Locking => ops::RETURN_LOCKING[method.return_type() as usize],
        op::IRETURN => ops::RETURN[method.return_type() as usize],
        opcode => ops::PLAIN[usize::from(opcode)],
    }
}

/// Rewrites the operands in `bytes`, the instruction's copy.
#[inline]
fn convert_operands(instruction: &Instruction, bytes: &mut [u8]) {
    match instruction.opcode {
        _ if instruction.wide => bytes[2..].chunks_exact_mut(2).for_each(<[u8]>::reverse),
        op::ILOAD..=op::ALOAD | op::ISTORE..=op::ASTORE | op::IINC | op::RET => bytes[1] = 255 - bytes[1],
        op::TABLESWITCH | op::LOOKUPSWITCH => {
            bytes.rchunks_exact_mut(4).take((instruction.bytes.len() - 1) / 4).for_each(<[u8]>::reverse)
        }
        op::GOTO_W | op::JSR_W => bytes[1..].reverse(),
        _ if bytes.len() >= 3 => bytes.swap(1, 2),
        _ => {}
    }
}

fn translate(method: &Method, kind: EntryKind) -> Vec<u8> {
    let code = method.code().expect("the method has bytecode");
    let (mut copy, is_traced) = (code.bytes().to_vec(), method.is_traced());
    // The instruction before, if it could be the first of a pair.
    let mut previous: Option<(usize, u8, u8)> = None;
    for instruction in code.instructions() {
        let (at, own) = (instruction.bci as usize, template(method, kind, &instruction));
        convert_operands(&instruction, &mut copy[at..instruction.next() as usize]);
        if is_traced || debug::is_hooked(method, &instruction) {
            (copy[at], previous) = (ops::HOOK, None);
            continue;
        }
        copy[at] = own;
        let Some((before, first, opcode)) = previous.replace((at, own, instruction.opcode)) else { continue };
        match (opcode, instruction.opcode) {
            (op::ALOAD_0, op::GETFIELD) => copy[at] = ops::GETFIELD_OF_THIS,
            (op::DUP, op::GETFIELD) => copy[at] = ops::GETFIELD_OF_COPY,
            _ => {}
        }
        // An `aload_0` that fetches a field is better fused with that.
        let fetches = instruction.opcode == op::ALOAD_0 && code.bytes().get(at + 1) == Some(&op::GETFIELD);
        if let Some(both) = ops::fuse(first, own).filter(|_| !fetches) {
            copy[before] = both;
        }
    }
    copy
}

/// The interpreter's copy of a method that has been prepared.
#[inline]
pub(super) fn copy_of(method: &Method) -> &'static [AtomicU8] {
    let length = method.code().map_or(0, |code| code.bytes().len());
    // SAFETY: `prepare` made the copy, of this length, in metadata.
    unsafe { std::slice::from_raw_parts(method.code_address() as *const AtomicU8, length) }
}

/// Chooses the templates of a method's copy afresh, if it has one. The world is stopped.
///
/// Operands stay as they are: a thread may be about to run the template for which it has just resolved one.
pub(crate) fn prepare_again(method: &Method) {
    if let Some(code) = method.code().filter(|_| method.header.code.load(Ordering::Acquire) != 0) {
        let (fresh, copy) = (translate(method, entry_kind(method)), copy_of(method));
        code.instructions().for_each(|it| copy[it.bci as usize].store(fresh[it.bci as usize], Ordering::Release));
    }
}

/// Makes a method that has bytecode ready for interpreter frames. It reaches no safepoint.
pub fn prepare(method: &'static Method) {
    let header = &method.header;
    if header.kind.load(Ordering::Acquire) != EntryKind::Unprepared as u8 && header.code.load(Ordering::Acquire) != 0 {
        return;
    }
    let kind = entry_kind(method);
    let bytes = translate(method, kind);
    let copy = method.class().owner().arena.alloc_with(bytes.len(), |i| AtomicU8::new(bytes[i]));
    if header.code.compare_exchange(0, Meta::of(&copy[0]).offset().0, Ordering::AcqRel, Ordering::Acquire).is_ok() {
        jit::on_prepare(method);
    }
    let _ = header.kind.compare_exchange(EntryKind::Unprepared as u8, kind as u8, Ordering::AcqRel, Ordering::Acquire);
}
