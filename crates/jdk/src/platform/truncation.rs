//! Touching a part of a mapped file that has been cut off, and files of the cache that are written while they are in use.
//!
//! If the program mapped the file, the access is skipped and the thread throws soon after, as on HotSpot. To throw at the very
//! instruction, compiled code would have to keep the interpreter's state at each raw access. If the VM did, it cannot go on.

use std::io::IoSlice;
use std::path::Path;

use dewar_layout::space::{BASE, JDK_CLASSES, PACKS};
use dewar_runtime::Thread;

use super::x64::{self, Access};

/// The rest of the report, and C's exit handlers, might need the file. The signal may have interrupted the allocator.
fn stop(file: &Path) -> ! {
    let end = b" was changed while Dewar was using it. Run the program again.\n";
    let parts = [b"Error: ", file.as_os_str().as_encoded_bytes(), end].map(IoSlice::new);
    // SAFETY: the first call reads only the text, whose slices are laid out as it expects. The second has no preconditions.
    unsafe {
        libc::writev(libc::STDERR_FILENO, parts.as_ptr().cast(), parts.len() as i32);
        libc::_exit(1)
    }
}

/// Without a lease, the first sign may be any broken invariant: the rest of the page at which a file now ends reads as zero.
pub fn stop_if_cache_is_changed() {
    dewar_store::changed_file().inspect(|file| stop(&file.path));
}

/// The writer waits until this process has gone.
pub fn stop_for_writer() -> ! {
    stop_if_cache_is_changed();
    stop(Path::new("a file of the cache"))
}

/// Deals with a `SIGBUS` at `address`, and tells whether the thread can go on.
pub fn resume(address: usize, context: &mut libc::ucontext_t) -> bool {
    dewar_store::file_at(address).inspect(|file| stop(&file.path));
    if JDK_CLASSES.contains(address) {
        stop(&crate::boot::home().modules());
    }
    let registers = &mut context.uc_mcontext.gregs;
    let pc = registers[libc::REG_RIP as usize] as usize;
    let is_data = address.wrapping_sub(pc) >= x64::LONGEST && !(PACKS.address()..BASE).contains(&address);
    let Some(thread) = Thread::current().filter(|thread| is_data && !thread.is_away()) else { return false };
    // SAFETY: the processor has fetched the instruction, and no byte beyond it is asked for.
    let Some(access) = Access::decode(|index| unsafe { *((pc + index) as *const u8) }) else { return false };
    registers[libc::REG_RIP as usize] += access.length as i64;
    // Code may count on the range of a value that it has loaded, to leave out a bounds check.
    access.result.inspect(|&number| registers[x64::REGISTERS[number] as usize] = 0);
    thread.note_fault();
    true
}
