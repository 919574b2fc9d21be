//! C function pointers that call method handles.
//!
//! Each is a trampoline in a page of identical ones, and a [`Cell`] at the same place in the next page. So no code is ever
//! written to memory that is executable.

use std::sync::atomic::{AtomicPtr, Ordering};

use dewar_classfile::BasicType;
use dewar_layout::foreign::Place;
use dewar_runtime::classes::init;
use dewar_runtime::classes::method_state::NativeSignature;
use dewar_runtime::linking::dynamic;
use dewar_runtime::{Cx, Handle, Method, Ref, Root, Slots, Thread, Throws, Value, exceptions, field};
use parking_lot::Mutex;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::x64::{self, Registers, TRAMPOLINE_SIZE};
use crate::jni::invocation;
use crate::platform::crash;

const PAGE: usize = 4096;

struct Upcall {
    handle: Root,
    arguments: Vec<(Place, BasicType)>,
    /// Each with its place in the buffer, if the result takes two.
    results: [Option<(Place, u8)>; 2],
    is_buffered: bool,
}

#[repr(C)]
pub struct Cell {
    entry: usize,
    upcall: AtomicPtr<Upcall>,
}

const _: () = assert!(size_of::<Cell>() == TRAMPOLINE_SIZE);

static FREE: Mutex<Vec<&'static Cell>> = Mutex::new(Vec::new());

fn new_cells() -> rustix::io::Result<&'static [Cell]> {
    const COUNT: usize = PAGE / TRAMPOLINE_SIZE;
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the mapping is new, and is filled before anything else can know of it.
    unsafe {
        let code = mm::mmap_anonymous(std::ptr::null_mut(), 2 * PAGE, writable, MapFlags::PRIVATE)?;
        let cells = code.byte_add(PAGE).cast::<[Cell; COUNT]>();
        code.cast::<[_; COUNT]>().write([x64::trampoline(PAGE); COUNT]);
        cells.write(std::array::from_fn(|_| Cell {
            entry: x64::upcall as *const () as usize,
            upcall: AtomicPtr::default(),
        }));
        mm::mprotect(code, PAGE, MprotectFlags::READ | MprotectFlags::EXEC)?;
        Ok(&*cells)
    }
}

/// Detaches, when it ends, a thread of C's that an upcall has attached.
struct Attachment;

impl Drop for Attachment {
    fn drop(&mut self) {
        invocation::detach();
    }
}

thread_local! {
    static ATTACHMENT: Attachment = const { Attachment };
}

#[cold]
fn attach() -> &'static Thread {
    // A thread that is ending already stays attached.
    let _ = ATTACHMENT.try_with(|_| ());
    invocation::attach(None, std::ptr::null(), true)
        .unwrap_or_else(|| crash::fatal(format_args!("Could not attach a thread for an upcall")))
}

/// # Safety
/// The registers and the stack have the arguments that the cell's upcall was made for.
pub unsafe extern "C" fn run(cell: &Cell, registers: &mut Registers, stack: *const u64) {
    // SAFETY: the program keeps a stub's arena open for as long as C may call it.
    let Some(upcall) = (unsafe { cell.upcall.load(Ordering::Acquire).as_ref() }) else {
        crash::fatal(format_args!("Native code has called an upcall stub whose arena is closed"))
    };
    Thread::current().unwrap_or_else(attach).enter(|cx| {
        // SAFETY: the caller's promise.
        if unsafe { call(cx, upcall, registers, stack) }.is_err() {
            // The JDK has ended the process for any exception of the program's own. C can take none.
            cx.take_exception().inspect(|&error| exceptions::print_stack_trace(cx, error));
            crash::fatal(format_args!("Unrecoverable uncaught exception encountered in an upcall"));
        }
    });
}

/// What calls the handle. The JDK may put a better method in its place, with the same descriptor.
#[inline]
fn entry_of(cx: &Cx, handle: Option<Handle>) -> &'static Method {
    let form = handle.and_then(|it| it.get_ref(cx, field!("java/lang/invoke/MethodHandle", "form": Ref)));
    let entry = form.and_then(|it| it.get_ref(cx, field!("java/lang/invoke/LambdaForm", "vmentry": Ref)));
    entry.and_then(|it| dynamic::member_method(cx, it)).expect("a method handle has an entry")
}

/// # Safety
/// As for [`run`].
unsafe fn call(cx: &mut Cx, upcall: &Upcall, registers: &mut Registers, stack: *const u64) -> Throws<()> {
    let handle = upcall.handle.get(cx);
    let method = entry_of(cx, handle);
    init::initialise(cx, method.class())?;
    let mut buffer = [0u64; 4];
    let fill = |cx: &Cx, slots: &mut Slots| {
        slots.push(cx.raw(handle).0.into(), false);
        for &(place, kind) in &upcall.arguments {
            let bits = match place {
                // SAFETY: the caller's promise.
                Place::Stack(index) => unsafe { *stack.add(index.into()) },
                _ => registers.at(place).map_or(buffer.as_mut_ptr() as u64, |register| *register),
            };
            slots.push(Value::primitive(kind, bits).bits(cx), kind.slots() == 2);
        }
    };
    // The call may close the stub's own arena.
    let (results, is_buffered) = (upcall.results, upcall.is_buffered);
    // SAFETY: a handle's entry takes the handle, and then the primitives that the JDK has described.
    let result = unsafe { cx.call_with(method, fill) }?;
    for (place, index) in results.into_iter().flatten() {
        let bits = if is_buffered { buffer[usize::from(index)] } else { result };
        *registers.at(place).expect("results are in registers") = bits;
    }
    Ok(())
}

natives!(
    /// Gives 0 if there is no memory.
    #[native("jdk/internal/foreign/abi/UpcallLinker", "makeUpcallStub")]
    fn make(cx: &mut Cx, handle: Handle, _: Handle, places: Handle, _: bool, _: i64) -> Throws<usize> {
        const PLACES: &str = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";
        let [arguments, results] = [field!(PLACES, "argRegs": Ref), field!(PLACES, "retRegs": Ref)].map(|slot| {
            let storages = places.get_ref(cx, slot);
            cx.non_null(storages).and_then(|storages| super::places(cx, storages))
        });
        let signature = NativeSignature::of(entry_of(cx, Some(handle)));
        let arguments = arguments?.into_iter().flatten().zip(signature.arguments[1..].iter().map(|it| it.0)).collect();
        let (results, is_buffered) =
            (Vec::from_iter(results?.into_iter().flatten()), signature.result == BasicType::Void);
        assert!(results.len() <= 2, "C returns at most two registers");
        let results =
            [0, 1].map(|number| super::in_buffer(&results).nth(number).map(|(place, index)| (place, index as u8)));
        let mut free = FREE.lock();
        if free.is_empty() {
            free.extend(new_cells().unwrap_or_default());
        }
        Ok(free.pop().map_or(0, |cell| {
            let upcall = Upcall { handle: Root::new(cx, Some(handle)), arguments, results, is_buffered };
            cell.upcall.store(Box::into_raw(Box::new(upcall)), Ordering::Release);
            std::ptr::from_ref(cell) as usize - PAGE
        }))
    }

    #[native("jdk/internal/foreign/abi/UpcallStubs", "freeUpcallStub0", jdk = 21..)]
    fn free(_: &mut Cx, stub: usize) -> Throws<bool> {
        // SAFETY: the JDK frees, once, what `make` gave.
        let (cell, upcall) = unsafe {
            let cell = &*((stub + PAGE) as *const Cell);
            (cell, Box::from_raw(cell.upcall.swap(std::ptr::null_mut(), Ordering::AcqRel)))
        };
        upcall.handle.release();
        FREE.lock().push(cell);
        Ok(true)
    }
);
