//! Assembles the generator's text, with the offsets and functions that it names.

use std::ffi::c_void;
use std::mem::offset_of;

use dewar_classfile::{BasicType, access};
use dewar_layout::class::{ClassHeader, DISPLAY_DEPTH, traits};
use dewar_layout::linkage::{PROFILED_CLASSES, TypeProfile};
use dewar_layout::method::{EntryKind, MethodHeader};
use dewar_layout::object::{self, array_base, mark};
use dewar_layout::thread::{FOLLOWED_DISPATCH, ThreadHeader};
use dewar_layout::x64::{SavedRegisters, call_frame, interpreter_frame as frame};
use dewar_layout::{MetaOffset, foreign, jni, space};
use dewar_runtime::linking::sites::Linkage;
use dewar_runtime::threads::handles::HandleStack;
use dewar_runtime::{Class, Field, FillFrames, GLOBALS, Globals, Method, Stubs, Thread};

use crate::downcall;
use crate::interpreter::{hook, quicken, runtime};
use crate::jit::exits;

/// The room that the larger adapter to compiled code has for arguments: the VM's word, and the slots from 8 to 255.
const STACK_ARGUMENTS: usize = 8 + 248 * 8;

const fn global(offset: usize) -> i32 {
    GLOBALS.0 + offset as i32
}

std::arch::global_asm!(
    include_str!(concat!(env!("OUT_DIR"), "/machine.s")),
    base = const space::BASE,
    ref_shift = sym space::REF_SHIFT,
    ref_unit = sym space::REF_UNIT,
    cards = const space::CARDS.start.0,
    card_shift = const space::CARD_SHIFT,
    card_dirty = const space::CARD_DIRTY,
    stack_arguments = const STACK_ARGUMENTS,
    call_anchor_fp = const call_frame::ANCHOR_FP,

    frame_method = const frame::METHOD,
    frame_lock_depth = const frame::LOCK_DEPTH,
    frame_bcp = const frame::BCP,
    frame_pool = const frame::POOL,
    frame_locals = const frame::LOCALS,
    frame_stack = const frame::STACK,

    thread_stack_limit = const offset_of!(ThreadHeader, stack_limit),
    thread_exception = const offset_of!(ThreadHeader, exception),
    thread_anchor_sp = const offset_of!(ThreadHeader, anchor.sp),
    thread_anchor_fp = const offset_of!(ThreadHeader, anchor.fp),
    thread_scratch = const offset_of!(ThreadHeader, scratch),
    thread_frozen_call = const offset_of!(ThreadHeader, frozen_call),
    thread_dispatch = const offset_of!(ThreadHeader, dispatch),
    followed_dispatch = const FOLLOWED_DISPATCH,
    tlab_top = const offset_of!(ThreadHeader, tlab.top),
    tlab_end = const offset_of!(ThreadHeader, tlab.end),
    lock_top = const offset_of!(ThreadHeader, lock_top),
    lock_end = const offset_of!(ThreadHeader, lock_end),
    lock_base = const offset_of!(ThreadHeader, lock_base),

    mark = const object::MARK_OFFSET,
    locked = const mark::LOCKED,
    contended = const mark::CONTENDED,
    array_length = const object::ARRAY_LENGTH_OFFSET,
    array_base_1 = const array_base(0),
    array_base_2 = const array_base(1),
    array_base_4 = const array_base(2),
    array_base_8 = const array_base(3),

    class_size = const offset_of!(ClassHeader, shape.size),
    class_element_shift = const offset_of!(ClassHeader, shape.element_shift),
    class_lookup = const offset_of!(ClassHeader, lookup),
    class_display = const offset_of!(ClassHeader, display),
    class_depth = const offset_of!(ClassHeader, depth),
    class_traits = const offset_of!(ClassHeader, traits),
    class_element = const offset_of!(ClassHeader, element),
    class_mirror = const offset_of!(ClassHeader, mirror),
    class_array = const offset_of!(ClassHeader, array),
    class_bodies = const Class::BODIES_OFFSET,
    display_depth = const DISPLAY_DEPTH,
    finalizer = const traits::FINALIZER,

    method_entry = const offset_of!(MethodHeader, entry),
    method_code = const offset_of!(MethodHeader, code),
    method_pool = const offset_of!(MethodHeader, pool),
    method_calls_left = const offset_of!(MethodHeader, calls_left),
    method_loops_left = const offset_of!(MethodHeader, loops_left),
    method_vtable_offset = const offset_of!(MethodHeader, vtable_offset),
    method_max_locals = const offset_of!(MethodHeader, max_locals),
    method_max_stack = const offset_of!(MethodHeader, max_stack),
    method_argument_slots = const offset_of!(MethodHeader, argument_slots),
    method_result_slots = const offset_of!(MethodHeader, result_slots),
    method_kind = const offset_of!(MethodHeader, kind),
    kind_bytecode = const EntryKind::Bytecode as u8,
    kind_locking = const EntryKind::Locking as u8,
    method_class = const Method::CLASS_OFFSET,
    method_index = const Method::INDEX_OFFSET,
    method_flags = const Method::FLAGS_OFFSET,
    is_static = const access::STATIC,
    synchronized = const access::SYNCHRONIZED,

    field_offset = const offset_of!(Field, offset),
    field_mirror = const offset_of!(Field, mirror),
    field_flags = const offset_of!(Field, flags),
    volatile = const access::VOLATILE,
    linkage_adapter = const offset_of!(Linkage, adapter),
    linkage_appendix = const offset_of!(Linkage, appendix),

    primitive_classes = const global(offset_of!(Globals, primitives)),
    boolean = const BasicType::Boolean as u8,
    handle_form = const global(offset_of!(Globals, method_handles.form)),
    form_entry = const global(offset_of!(Globals, method_handles.entry)),
    member_target = const global(offset_of!(Globals, method_handles.target)),

    saved_registers = const size_of::<SavedRegisters>(),
    saved_general = const offset_of!(SavedRegisters, general),
    trap = const exits::TRAP,
    throw = const exits::THROW,
    invalidated = const exits::INVALIDATED,
    profiled_classes = const PROFILED_CLASSES,
    profile_others = const offset_of!(TypeProfile, others),
    profile_nulls = const offset_of!(TypeProfile, nulls),

    thread_away = const Thread::AWAY_OFFSET,
    thread_requests = const Thread::REQUESTS_OFFSET,
    thread_handles = const offset_of!(Thread, handles) + HandleStack::TOP_OFFSET,
    thread_first_local = const offset_of!(Thread, jni_first_local),
    thread_jni = const offset_of!(Thread, jni_functions),
    jni_locals = const jni::LOCALS,
    jni_words = const jni::WORDS,
    plan_function = const offset_of!(jni::Plan, function),
    plan_mirror = const offset_of!(jni::Plan, mirror),
    plan_this = const offset_of!(jni::Plan, this),
    plan_general = const offset_of!(jni::Plan, general),
    plan_vector = const offset_of!(jni::Plan, vector),
    plan_references = const offset_of!(jni::Plan, references),
    plan_is_long = const offset_of!(jni::Plan, is_long),
    plan_result = const offset_of!(jni::Plan, result),
    finish_native = sym crate::natives::finish_jni,
    call_builtin = sym crate::natives::call_builtin,
    downcall_critical = const foreign::CRITICAL,
    downcall_captures = const foreign::CAPTURES_ERRNO,
    downcall_floating = const foreign::FLOATING_RESULT,
    downcall_errno = const downcall::on_stack(foreign::slot::ERRNO),
    downcall_vectors = const downcall::on_stack(foreign::slot::FIRST_VECTOR),
    leave_thread = sym downcall::leave,
    resume_thread = sym downcall::resume,
    errno = sym downcall::errno,

    from_compiled = sym exits::from_compiled,
    resolve = sym quicken::resolve,
    hook = sym hook::hook,
    enter = sym runtime::enter,
    enter_followed = sym runtime::enter_followed,
    on_loop = sym runtime::on_loop,
    call_native = sym runtime::call_native,
    select = sym runtime::select,
    link = sym runtime::link,
    allocate = sym runtime::allocate,
    register_finalizer = sym runtime::register_finalizer,
    lock = sym runtime::lock,
    unlock = sym runtime::unlock,
    leave_locking = sym runtime::leave_locking,
    find_handler = sym runtime::find_handler,
    null = sym runtime::null,
    zero_divisor = sym runtime::zero_divisor,
    bad_index = sym runtime::bad_index,
    bad_cast = sym runtime::bad_cast,
    bad_store = sym runtime::bad_store,
    learn_subtype = sym runtime::learn_subtype,
    float_remainder = sym runtime::float_remainder,
    double_remainder = sym runtime::double_remainder,
);

unsafe extern "C" {
    fn dewar_call(thread: *const ThreadHeader, method: MetaOffset, slots: *const u64, count: usize) -> u64;
    fn dewar_thaw(thread: *const ThreadHeader, bytes: usize, fill: *const c_void, argument: *const c_void);
}

/// The address of a label in the generator's text.
macro_rules! address_of {
    ($label:ident) => {{
        unsafe extern "C" {
            fn $label();
        }
        $label as *const () as usize
    }};
}

pub(crate) use address_of;

unsafe extern "C" fn call(thread: &Thread, method: MetaOffset, slots: *const u64, count: usize) -> u64 {
    // SAFETY: the caller keeps the promises of `Stubs::call`.
    unsafe { dewar_call(std::ptr::from_ref(thread).cast(), method, slots, count) }
}

unsafe extern "C" fn thaw(thread: &'static Thread, bytes: usize, fill: FillFrames, argument: *const c_void) {
    // SAFETY: the caller keeps the promises of `Stubs::thaw`.
    unsafe { dewar_thaw(std::ptr::from_ref(thread).cast(), bytes, fill as *const c_void, argument) }
}

/// What the runtime needs to know of the machine code.
pub fn stubs() -> Stubs {
    Stubs {
        call,
        thaw,
        frozen: address_of!(dewar_frozen),
        interpreter: address_of!(dewar_interpreter_start)..address_of!(dewar_interpreter_end),
        call_return: address_of!(dewar_call_return),
        to_interpreter_return: address_of!(dewar_to_interpreter_return),
        invalidated: address_of!(dewar_invalidated),
        to_compiled_returns: [
            (address_of!(dewar_to_compiled_return), 16),
            (address_of!(dewar_to_compiled_return_large), 16 + STACK_ARGUMENTS),
        ],
    }
}
