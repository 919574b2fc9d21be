//! The `dewar` command, which is also `libjvm.so`: see `build.rs`.
// Rust's own start-up would read /proc/self/maps, and give every thread a signal stack.
#![no_main]

/// The linker gives a shared object no interpreter by itself.
#[used]
#[unsafe(link_section = ".interp")]
static INTERPRETER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    dewar_jdk::launcher::main()
}
