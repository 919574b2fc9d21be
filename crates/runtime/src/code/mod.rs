//! Compiled code as the runtime sees it: which code an address is in, its frames, which code each method has, and what
//! must be undone when an assumption fails.

pub mod dependencies;
mod frame;
mod keeper;
pub mod space;
pub mod sweep;
mod tiers;

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use dewar_layout::code_info::{CodeInfo, Position};
use dewar_layout::space::CODE;
pub use frame::CompiledFrame;
pub use keeper::Keeper;
pub use tiers::{History, Tiers};

use crate::frames::Activation;
use crate::{Class, Loader, Method, Root};

/// Each installation starts on a multiple of this.
pub const ALIGNMENT: usize = 128;

/// The code that each aligned piece of the code region belongs to. Signal handlers read it, so it takes no lock.
static OWNERS: [AtomicPtr<Installed>; CODE.size / ALIGNMENT] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

/// A compilation that is bound to this process's classes, methods and objects.
pub struct Installed {
    /// Counts compilations from 1. It is 0 for code from the cache.
    pub id: u32,
    pub tier: u8,
    /// For on-stack replacement: the instruction at which the code is entered, and the monitors held there.
    pub osr: Option<(u16, u16)>,
    /// The address of the entry.
    pub start: usize,
    pub size: usize,
    pub info: CodeInfo,
    /// By the numbers that `info` uses. The first method is the one that was compiled.
    pub methods: Box<[&'static Method]>,
    pub classes: Box<[&'static Class]>,
    pub objects: Box<[Root]>,
    /// Those of `objects` that were made for this code, as [`crate::Strength::Owned`].
    pub own_roots: Box<[Root]>,
    /// An assumption has failed, so not even the frames that are running the code may go on in it.
    pub is_invalid: AtomicBool,
    /// How often it has given a frame back to the interpreter.
    pub traps: AtomicU32,
    pub keeper: Keeper,
}

impl Installed {
    /// Makes the code known to the frame walker. Nothing calls it yet.
    pub fn register(self) -> &'static Self {
        let this: &'static Self = Box::leak(Box::new(self));
        this.owners().iter().for_each(|owner| owner.store(std::ptr::from_ref(this).cast_mut(), Ordering::Release));
        sweep::ALL.lock().push(this);
        this
    }

    /// # Safety
    /// Nothing uses the code, or will.
    unsafe fn unregister(&'static self) {
        let owners = self.owners().iter();
        let this = owners.fold(std::ptr::null_mut(), |_, owner| owner.swap(std::ptr::null_mut(), Ordering::Relaxed));
        // SAFETY: `register` made the box, and the caller's promise makes this its last use.
        drop(unsafe { Box::from_raw(this) });
    }

    fn owners(&self) -> &'static [AtomicPtr<Self>] {
        &OWNERS[(self.start - CODE.address()) / ALIGNMENT..][..space::room_for(self.size) / ALIGNMENT]
    }

    /// The owners of all that the code mentions, with repeats.
    pub fn loaders(&self) -> impl Iterator<Item = &'static Loader> {
        self.methods.iter().map(|method| method.class()).chain(self.classes.iter().copied()).map(Class::owner)
    }

    #[inline]
    pub fn containing(address: usize) -> Option<&'static Self> {
        let owner = OWNERS.get(address.wrapping_sub(CODE.address()) / ALIGNMENT)?.load(Ordering::Acquire);
        // SAFETY: code is freed only while it has no frame, and the world is stopped.
        unsafe { owner.as_ref() }
    }

    /// Whether an earlier process compiled it.
    pub fn is_stored(&self) -> bool {
        self.id == 0
    }

    pub fn method(&self) -> &'static Method {
        self.methods[0]
    }

    #[inline]
    pub fn activation(&self, position: Position) -> Activation {
        let method = self.methods[usize::from(self.info.scopes[usize::from(position.scope)].method)];
        Activation { method, bci: position.bci.into() }
    }
}

impl PartialEq for Installed {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
