//! The flags that ask for something to be done at the first `OutOfMemoryError`.

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering};

use dewar_options::with_pid;

use crate::{Cx, heap_dump, vm};

fn say(text: fmt::Arguments) {
    let _ = writeln!(io::stdout(), "{text}");
}

fn dump(cx: &mut Cx, message: &str) {
    let mut path = PathBuf::from(with_pid(&vm().current_flags().heap_dump_path));
    if path.as_os_str().is_empty() || path.is_dir() {
        path.push(with_pid("java_pid%p.hprof"));
    }
    say(format_args!("java.lang.OutOfMemoryError: {message}"));
    say(format_args!("{}", heap_dump::write_and_report(cx, &path)));
}

pub fn obey_flags(cx: &mut Cx, message: &str) {
    static OBEYED: AtomicBool = AtomicBool::new(false);
    if OBEYED.swap(true, Ordering::Relaxed) {
        return;
    }
    let flags = vm().current_flags();
    if flags.heap_dump_on_out_of_memory_error {
        dump(cx, message);
    }
    for command in with_pid(&flags.on_out_of_memory_error).split(';').filter(|command| !command.trim().is_empty()) {
        say(format_args!("# java.lang.OutOfMemoryError: {message}\n#   Executing /bin/sh -c \"{command}\"..."));
        if let Err(error) = cx.blocked(|| Command::new("/bin/sh").args(["-c", command]).status()) {
            eprintln!("Dewar warning: cannot run the command: {error}");
        }
    }
    if flags.crash_on_out_of_memory_error {
        say(format_args!("Aborting due to java.lang.OutOfMemoryError: {message}"));
        panic!("OutOfMemory encountered: {message}");
    }
    if flags.exit_on_out_of_memory_error {
        say(format_args!("Terminating due to java.lang.OutOfMemoryError: {message}"));
        process::exit(3);
    }
}
