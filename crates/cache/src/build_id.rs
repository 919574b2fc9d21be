//! The hash of this build of Dewar, which the linker leaves in a note.

use libc::{Elf64_Ehdr, Elf64_Phdr, PT_NOTE};

const BUILD_ID: u32 = 3;

fn in_notes(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let [name, size, kind] = [0, 4, 8].map(|at| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?)));
        let rest = notes.get(12 + name?.next_multiple_of(4) as usize..)?;
        if kind? == BUILD_ID && notes[12..].starts_with(b"GNU\0") {
            return rest.get(..size? as usize);
        }
        notes = rest.get(size?.next_multiple_of(4) as usize..)?;
    }
}

pub fn get() -> Option<&'static [u8]> {
    unsafe extern "C" {
        static __ehdr_start: Elf64_Ehdr;
    }
    let base = (&raw const __ehdr_start).cast::<u8>();
    // SAFETY: the linker puts that symbol at this file's header, which is mapped with its segments' table and the notes.
    unsafe {
        let segments = base.add(__ehdr_start.e_phoff as usize).cast::<Elf64_Phdr>();
        let segments = std::slice::from_raw_parts(segments, __ehdr_start.e_phnum.into());
        let notes = segments.iter().filter(|segment| segment.p_type == PT_NOTE);
        { notes }.find_map(|note| {
            in_notes(std::slice::from_raw_parts(base.add(note.p_vaddr as usize), note.p_memsz as usize))
        })
    }
}
