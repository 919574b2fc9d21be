//! The runtime's home for raw memory: metadata arenas, root cells and access to heap objects.

pub mod arena;
mod chunks;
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
