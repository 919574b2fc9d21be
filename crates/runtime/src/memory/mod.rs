//! The runtime's home for raw memory: metadata arenas, root cells and access to heap objects.

pub mod arena;
mod chunks;
pub(crate) mod free_ranges;
pub mod handle;
pub mod roots;
pub mod table;

use std::io;

use dewar_layout::space::Region;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

/// Maps zeroed, writable memory over `region`. Pages cost nothing until they are touched.
pub fn map_region(region: Region) -> io::Result<()> {
    let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE | MapFlags::NORESERVE;
    // SAFETY: `FIXED_NOREPLACE` fails rather than replace a mapping.
    unsafe { mmap_anonymous(region.address() as *mut _, region.size, ProtFlags::READ | ProtFlags::WRITE, flags) }?;
    Ok(())
}

/// The addresses that hold all metadata and root cells. With the heap's, they are what an image saves.
pub fn used_ranges() -> impl Iterator<Item = std::ops::Range<usize>> {
    let cells = roots::STRENGTHS.map(|strength| strength.cells().as_ptr_range());
    // A part's count lies just before its cells.
    [chunks::touched()]
        .into_iter()
        .chain(cells.map(|cells| cells.start as usize - size_of::<u32>()..cells.end as usize))
}
