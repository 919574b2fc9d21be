//! The one VM of this process: its options and heap, and the root of all metadata.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Instant;

use dewar_heap::Heap;
use dewar_layout::{MetaOffset, space};
use dewar_options::{Flags, VmOptions};
use parking_lot::Mutex;

use crate::classes::loader::LoaderKind;
use crate::memory::arena::{Arena, FIRST_ALLOCATION};
use crate::memory::map_region;
use crate::memory::table::Table;
use crate::threads::safepoint::Threads;
use crate::{AtomicMeta, Class, Cx, Loader, Meta, Method, Module, Root, Strength, Thread, Throws};

/// A class file that the boot loader found.
pub struct BootClass {
    pub bytes: Cow<'static, [u8]>,
    /// Where it came from, for `-verbose:class` and `Package`: `jrt:/MODULE`, or a path.
    pub source: Cow<'static, str>,
}

pub type FillFrames = unsafe extern "C" fn(&'static Thread, usize, *const std::ffi::c_void);

/// What the frame walker and calls into Java need to know of the engine's machine code.
pub struct Stubs {
    /// Calls a method with this many argument slots, first slot first, and returns the bits of its result.
    pub call: unsafe extern "C" fn(&Thread, MetaOffset, *const u64, usize) -> u64,
    /// The templates: a return address in this range belongs to an interpreter frame.
    pub interpreter: Range<usize>,
    /// The return address in `call`.
    pub call_return: usize,
    /// The return address in the adapter from compiled code to the interpreter.
    pub to_interpreter_return: usize,
    /// The return addresses in the adapters from the interpreter to compiled code, each with the distance from its place
    /// on the stack up to the adapter's frame pointer.
    pub to_compiled_returns: [(usize, usize); 2],
    /// What replaces a return address into code that has become invalid.
    pub invalidated: usize,
    /// Makes a frame like `call`'s and reserves this many bytes below it. The function, which is given their address and the
    /// last argument, puts frames there and anchors the newest. That frame then returns from the runtime with 0, or throws.
    pub thaw: unsafe extern "C" fn(&'static Thread, usize, FillFrames, *const std::ffi::c_void),
    /// What replaces the runtime's return address into frames that have been frozen. It ends the thread's `frozen_call`.
    pub frozen: usize,
}

type LoadDirectly = fn(&mut Cx, &'static Loader, name: &[u8]) -> Throws<Option<&'static Class>>;

/// What the crates above this one supply.
pub struct Hooks {
    pub stubs: Stubs,
    /// Finds a boot class by name, in a named module or else on the appended boot class path.
    pub read_boot_class: fn(name: &[u8], module: Option<&[u8]>) -> Option<BootClass>,
    /// `None` if this run has no cache.
    pub checked_classes: Option<crate::classes::verify::CheckedClasses>,
    /// Does what a loader's `loadClass` would, without running it. `None` leaves the class to the loader.
    pub load_directly: LoadDirectly,
    /// Runs a native method, whose monitor is held if it needs one, and returns the bits of its result.
    pub call_native: fn(&mut Cx, &'static Method, crate::frames::Arguments) -> Throws<u64>,
}

/// The metadata, root cells and heap that another process of this build saved.
pub trait Snapshot {
    fn heap_size(&self) -> usize;

    /// Puts each part where it was.
    ///
    /// # Safety
    /// Nothing at those addresses is in use.
    unsafe fn place(&self) -> std::io::Result<()>;
}

pub struct Vm {
    pub options: VmOptions,
    /// The JDK's feature release: 17, 21 or 25.
    pub feature: u32,
    pub heap: Heap,
    pub threads: Threads,
    pub hooks: Hooks,
    pub started: Instant,
}

/// Where generated code finds the way from a method handle to its method. Zero until `MethodHandle` is initialised.
#[derive(Default)]
#[repr(C)]
pub struct MethodHandleOffsets {
    /// `MethodHandle.form`.
    pub form: AtomicU32,
    /// `LambdaForm.vmentry`.
    pub entry: AtomicU32,
    /// The VM's `MemberName.vmtarget`, which holds a method's `MetaOffset`.
    pub target: AtomicU32,
}

/// The metadata from which all other metadata is reached. It lies at [`GLOBALS`].
#[repr(C)]
pub struct Globals {
    pub method_handles: MethodHandleOffsets,
    /// The lookup table of the classes that have none of their own yet.
    pub(crate) empty_lookup: AtomicU64,
    pub arena: Arena,
    boot: AtomicMeta<Loader>,
    java_base: AtomicMeta<Module>,
    /// The newest loader; each links to the one before.
    pub(crate) loaders: AtomicMeta<Loader>,
    /// By `BasicType`.
    pub primitives: [AtomicMeta<Class>; 15],
    pub(crate) class_class: AtomicMeta<Class>,
    pub(crate) strings: Table<Root>,
    /// The references that the collector has cleared, for the JDK's reference handler.
    pub(crate) pending_references: Root,
    /// Thrown when there is no room even for the error.
    pub(crate) out_of_memory: Root,
    /// The counter from which JDK 21 and later take threads' ids. The JDK keeps its address.
    pub next_thread_id: AtomicU64,
    pub(crate) method_states: AtomicU32,
    pub(crate) class_count: AtomicU32,
    pub(crate) unloaded_count: AtomicU32,
}

pub const GLOBALS: MetaOffset = FIRST_ALLOCATION;

static VM: OnceLock<Vm> = OnceLock::new();

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

pub fn try_vm() -> Option<&'static Vm> {
    VM.get()
}

#[inline]
pub fn globals() -> &'static Globals {
    // SAFETY: `Vm::create` puts the globals there, before any caller of this can have a thread or a class.
    unsafe { &*(GLOBALS.address() as *const Globals) }
}

impl Vm {
    /// Maps the address space. Without an image, no class is loaded yet.
    pub fn create(
        options: VmOptions,
        feature: u32,
        hooks: Hooks,
        image: Option<&dyn Snapshot>,
    ) -> Result<&'static Vm, String> {
        if VM.get().is_some() {
            return Err("a process can have only one VM".into());
        }
        for region in [space::METADATA, space::ROOTS, space::STUB_TABLE] {
            map_region(region).map_err(|error| format!("Could not reserve address space for metadata: {error}"))?;
        }
        let heap =
            Heap::new(dewar_heap::Config { image: image.map_or(0, Snapshot::heap_size), ..options.heap_config() })?;
        match image {
            // SAFETY: the regions and the heap have just been made, and nothing uses them yet.
            Some(image) => unsafe { image.place() }.map_err(|error| format!("Could not map the JDK image: {error}"))?,
            None => Globals::create(),
        }
        let (threads, started) = (Threads::default(), Instant::now());
        let vm = VM.get_or_init(|| Vm { options, feature, heap, threads, hooks, started });
        // Log viewers choose their parser by this line, and that collector's lines are the nearest to ours.
        crate::log::GC.write(format_args!("Using Parallel"));
        Ok(vm)
    }
}

static CHANGED_FLAGS: Mutex<Option<Flags>> = Mutex::new(None);

impl Vm {
    /// The options' flags, with the changes that tools have made to [`Flags::CHANGEABLE`].
    pub fn current_flags(&self) -> Flags {
        CHANGED_FLAGS.lock().as_ref().unwrap_or(&self.options.flags).clone()
    }

    pub fn change_flag(&self, name: &str, value: &str) -> Result<(), String> {
        CHANGED_FLAGS.lock().get_or_insert_with(|| self.options.flags.clone()).change(name, value)
    }
}

impl Globals {
    fn create() {
        let arena = Arena::default();
        let globals = arena.alloc(Self {
            method_handles: MethodHandleOffsets::default(),
            empty_lookup: AtomicU64::new(0),
            arena: Arena::default(),
            boot: AtomicMeta::none(),
            java_base: AtomicMeta::none(),
            loaders: AtomicMeta::none(),
            primitives: Default::default(),
            class_class: AtomicMeta::none(),
            strings: Table::default(),
            pending_references: Root::empty(Strength::Strong),
            out_of_memory: Root::empty(Strength::Strong),
            next_thread_id: AtomicU64::new(0),
            method_states: AtomicU32::new(0),
            class_count: AtomicU32::new(0),
            unloaded_count: AtomicU32::new(0),
        });
        assert!(Meta::of(&*globals).offset() == GLOBALS);
        globals.arena = arena;
        let boot = Loader::create(LoaderKind::Boot);
        globals.boot.set(Some(boot));
        globals.java_base.set(Some(Module::create(boot, Some(b"java.base"))));
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.boot.get().expect("made with the globals")
    }

    /// Its `java.lang.Module` is missing until the JDK has defined the module.
    pub fn java_base(&self) -> &'static Module {
        self.java_base.get().expect("made with the globals")
    }

    pub fn unloaded_count(&self) -> u32 {
        self.unloaded_count.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// How many classes have been defined, arrays aside.
    pub fn class_count(&self) -> u32 {
        self.class_count.load(std::sync::atomic::Ordering::Relaxed)
    }
}
