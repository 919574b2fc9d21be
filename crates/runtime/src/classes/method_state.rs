//! What only this process knows of a method.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use dewar_classfile::BasicType;
use dewar_classfile::flow::FrameMaps;
use dewar_layout::space::METADATA;
use parking_lot::Mutex;

use crate::frames::Arguments;
use crate::{Cx, Method, Throws, globals};

/// A native method that the VM implements itself.
pub type Builtin = fn(&mut Cx, Arguments) -> Throws<u64>;

/// A descriptor, taken apart once for all the calls of a JNI function.
pub struct NativeSignature {
    /// Each one's type and slot.
    pub arguments: Box<[(BasicType, usize)]>,
    pub result: BasicType,
}

impl NativeSignature {
    #[inline]
    pub fn of(method: &'static Method) -> &'static Self {
        let describe =
            || Self { arguments: crate::frames::argument_slots(method).collect(), result: method.return_type() };
        method.state().jni_signature.get_or_init(describe)
    }
}

/// It is kept apart from the method because metadata holds no address outside the VM's regions.
#[derive(Default)]
pub struct MethodState {
    frame_maps: OnceLock<FrameMaps>,
    pub(crate) known_maps: crate::frames::KnownMaps,
    pub builtin: OnceLock<Option<Builtin>>,
    /// The address of the JNI function, or 0. A `builtin` takes precedence.
    pub jni_function: AtomicUsize,
    pub jni_signature: OnceLock<NativeSignature>,
    pub tiers: crate::code::Tiers,
}

/// States come in chunks, made as they are needed.
const CHUNK: usize = 4096;

type Chunk = [AtomicPtr<MethodState>; CHUNK];

/// The numbers of unloaded methods' states.
static SPARE_NUMBERS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

static STATES: [OnceLock<Box<Chunk>>; METADATA.size / size_of::<Method>() / CHUNK + 1] = [const { OnceLock::new() }; _];

impl Method {
    #[inline]
    pub fn state(&self) -> &'static MethodState {
        let number = match self.state.load(Ordering::Acquire) {
            0 => self.make_state(),
            number => number,
        };
        // SAFETY: a method has a number only while the number has a state.
        unsafe { &*Self::state_cell(number).load(Ordering::Relaxed) }
    }

    /// The state, if this process has made it.
    #[inline]
    pub fn existing_state(&self) -> Option<&'static MethodState> {
        (self.state.load(Ordering::Relaxed) != 0).then(|| self.state())
    }

    #[inline]
    fn state_cell(number: u32) -> &'static AtomicPtr<MethodState> {
        let make = || Box::new([const { AtomicPtr::new(std::ptr::null_mut()) }; CHUNK]);
        &STATES[number as usize / CHUNK].get_or_init(make)[number as usize % CHUNK]
    }

    #[cold]
    fn make_state(&self) -> u32 {
        let mut spare = SPARE_NUMBERS.lock();
        if self.state.load(Ordering::Relaxed) == 0 {
            let number = spare.pop().unwrap_or_else(|| globals().method_states.fetch_add(1, Ordering::Relaxed) + 1);
            Self::state_cell(number).store(Box::into_raw(Box::default()), Ordering::Relaxed);
            self.state.store(number, Ordering::Release);
        }
        self.state.load(Ordering::Relaxed)
    }

    /// # Safety
    /// Nothing uses the method's state, or will.
    pub(super) unsafe fn drop_state(&self) {
        if let number @ 1.. = self.state.swap(0, Ordering::Relaxed) {
            // SAFETY: `make_state` made the box, and the caller's promise makes this its last use.
            drop(unsafe { Box::from_raw(Self::state_cell(number).swap(std::ptr::null_mut(), Ordering::Relaxed)) });
            SPARE_NUMBERS.lock().push(number);
        }
    }

    /// Leaves the method as the next process should find it in an image: without state, and due for the tier policy.
    pub fn forget_this_process(&self) {
        self.state.store(0, Ordering::Relaxed);
        self.header.calls_left.store(0, Ordering::Relaxed);
        self.header.loops_left.store(0, Ordering::Relaxed);
    }

    /// What each slot of an interpreter frame holds at each instruction. The method has code.
    pub fn frame_maps(&self) -> &'static FrameMaps {
        self.state().frame_maps.get_or_init(|| FrameMaps::new(self.version().file(), self.file()))
    }
}
