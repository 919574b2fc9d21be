//! Memory for machine code and for profiles.
//!
//! The code region is anonymous shared memory that is mapped twice, once writable and once executable. That takes no file,
//! so neither `noexec` nor a limit on file sizes gets in the way.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::{io, ptr};

use dewar_layout::MetaOffset;
use dewar_layout::linkage::{PROFILED_CLASSES, Stub};
use dewar_layout::space::{CODE, CODE_DATA};
use dewar_runtime::code::space;
use dewar_runtime::memory::map_region;
use dewar_runtime::{Class, Meta, Method};
use rustix::mm::{
    Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags, madvise, mmap_anonymous, mprotect, mremap_fixed,
};

use super::leaves;
use crate::machine::address_of;

const PAGE: usize = space::FIRST_CODE;

/// The writable view's pages would count as resident memory a second time, so they are unmapped after this much code.
const WRITTEN_BETWEEN_UNMAPPINGS: usize = 256 << 10;

pub fn map_interpreter_entry() -> io::Result<()> {
    // mov rax, imm64; jmp rax
    let jump = [&[0x48, 0xb8][..], &address_of!(dewar_to_interpreter).to_ne_bytes(), &[0xff, 0xe0]].concat();
    let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
    // SAFETY: the mapping is new, and nothing runs in it until it is executable.
    unsafe {
        let page = mmap_anonymous(CODE.address() as *mut _, PAGE, ProtFlags::READ | ProtFlags::WRITE, flags)?;
        page.cast::<u8>().copy_from(jump.as_ptr(), jump.len());
        Ok(mprotect(page, PAGE, MprotectFlags::READ | MprotectFlags::EXEC)?)
    }
}

/// Maps the regions and fills the stub table in. Gives the distance from code to its writable view.
fn map() -> io::Result<usize> {
    let (start, size) = (CODE.address() + PAGE, CODE.size - PAGE);
    let flags = MapFlags::SHARED | MapFlags::NORESERVE;
    // SAFETY: the first mapping is new. The second, which an old size of 0 makes a second view of it, goes where
    // `dewar_layout::space` keeps room for it.
    let writable = unsafe {
        let writable = mmap_anonymous(ptr::null_mut(), size, ProtFlags::READ | ProtFlags::WRITE, flags)?;
        let executable = mremap_fixed(writable, 0, size, MremapFlags::MAYMOVE, start as *mut _)?;
        mprotect(executable, size, MprotectFlags::READ | MprotectFlags::EXEC)?;
        writable as usize
    };
    map_region(CODE_DATA)?;
    let stubs = [
        (Stub::Helper, address_of!(dewar_helper)),
        (Stub::Lookup, address_of!(dewar_lookup)),
        (Stub::Downcall, address_of!(dewar_downcall)),
        (Stub::Trap, address_of!(dewar_trap)),
        (Stub::Throw, address_of!(dewar_throw_to_compiled_caller)),
        (Stub::ProfileType, address_of!(dewar_profile_type)),
    ];
    let leaves = leaves::all().map(|(leaf, address)| (leaf.cell(), address));
    for (cell, address) in stubs.map(|(stub, address)| (stub.cell(), address)).into_iter().chain(leaves) {
        // SAFETY: the VM has mapped the stub table, and no compiled code exists to read it yet.
        unsafe { *(MetaOffset(cell).address() as *mut usize) = address };
    }
    Ok(writable.wrapping_sub(start))
}

/// None if the system refuses the mappings. The interpreter then does all the work.
fn writable_view() -> Option<usize> {
    static VIEW: OnceLock<Option<usize>> = OnceLock::new();
    *VIEW.get_or_init(|| map().inspect_err(|error| eprintln!("Dewar warning: cannot map compiled code: {error}")).ok())
}

/// Copies code into the cache, and gives its address. None if the cache is full.
pub fn add_code(bytes: &[u8]) -> Option<usize> {
    static WRITTEN: AtomicUsize = AtomicUsize::new(0);
    let (view, start) = (writable_view()?, space::take_code(bytes.len())?);
    // SAFETY: the range was just taken, and the writable view mirrors it.
    unsafe { (start.wrapping_add(view) as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    if WRITTEN.fetch_add(bytes.len(), Ordering::Relaxed) >= WRITTEN_BETWEEN_UNMAPPINGS {
        WRITTEN.store(0, Ordering::Relaxed);
        // SAFETY: shared memory keeps its contents.
        let _ = unsafe {
            madvise((CODE.address() + PAGE).wrapping_add(view) as _, CODE.size - PAGE, Advice::LinuxDontNeed)
        };
    }
    Some(start)
}

/// Whether it is time to make room.
pub fn is_crowded() -> bool {
    space::code_used() > space::code_limit() / 8 * 7
}

/// The method's profile, which is made if it has none. None if there is no room.
pub fn profile_of(method: &Method) -> Option<MetaOffset> {
    let profile = &method.state().tiers.profile;
    if profile.load(Ordering::Acquire) == 0 {
        writable_view()?;
        let size = dewar_compiler::profile::Layout::new(method.code()?).size as usize;
        let _history = method.state().tiers.history();
        if profile.load(Ordering::Acquire) == 0 {
            // SAFETY: the writable view has been mapped, and the region with it.
            profile.store(unsafe { space::take_profile(size) }?.0, Ordering::Release);
        }
    }
    Some(MetaOffset(profile.load(Ordering::Acquire)))
}

/// The word at `offset` in the method's profile, if it has one.
pub fn profile_word(method: &Method, offset: usize) -> Option<u32> {
    let profile = MetaOffset(method.state().tiers.profile.load(Ordering::Acquire));
    let address =
        Some(profile.address() + offset).filter(|&address| CODE_DATA.contains(address) && address % 4 == 0)?;
    // SAFETY: the region is mapped once any method has a profile, and the address is within it.
    Some(unsafe { &*(address as *const AtomicU32) }.load(Ordering::Relaxed))
}

/// The classes that this process has counted in the `TypeProfile` at `offset`, with their counts.
pub fn live_types(method: &Method, offset: u32) -> Vec<(&'static Class, u32)> {
    let word = |at: usize| profile_word(method, offset as usize + at).unwrap_or(0);
    let row = |row: usize| {
        // SAFETY: the stub stores only objects' classes in a row's first word.
        let class = unsafe { Meta::<Class>::from_offset(MetaOffset(word(8 * row) as i32)) }?;
        Some((class.get(), word(8 * row + 4).max(1)))
    };
    (0..PROFILED_CLASSES).filter_map(row).collect()
}
