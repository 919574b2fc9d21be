//! Keeping a mapped file from changing under the process.
//!
//! A checksum vouches for bytes only as long as they stay, and even a private mapping shows later writes to its file. So the
//! process takes a read lease. The kernel then holds back whoever opens the file for writing or truncates it, and signals the
//! process, which ends before any byte has changed. That costs three system calls for a file, whatever its size. Copying would
//! cost each run time and memory in proportion, so it serves only where there is no lease to be had.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

/// The `libc` crate lacks it for this target.
const F_SETSIG: c_int = 10;

static SIGNAL: OnceLock<c_int> = OnceLock::new();

/// From now on, files are leased. The signal's handler must end the process if it is [`is_lease_broken`].
pub fn lease_with(signal: c_int) {
    SIGNAL.get_or_init(|| signal);
}

/// Whether a signal that has codes of its own, such as a fault's, has come from a lease.
pub fn is_lease_broken(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_SIGIO
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    Leased,
    /// The process handles no signal; or the file is root's, which only root can lease or write.
    Trusted,
    /// Someone has the file open for writing, or its file system has no leases.
    Copied,
}

fn control(file: &File, command: c_int, argument: c_int) -> io::Result<c_int> {
    // SAFETY: this module's commands take a number, and touch no memory.
    let result = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A lease lasts while the file is open.
pub fn take(file: &File) -> Guard {
    let Some(&signal) = SIGNAL.get() else { return Guard::Trusted };
    // Without an owner, the signal would be lost once the calling thread has ended.
    let steps = [(F_SETSIG, signal), (libc::F_SETOWN, std::process::id() as c_int), (libc::F_SETLEASE, libc::F_RDLCK)];
    match steps.into_iter().try_for_each(|(command, argument)| control(file, command, argument).map(drop)) {
        Ok(()) => Guard::Leased,
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => Guard::Trusted,
        Err(_) => Guard::Copied,
    }
}

/// Whether someone waits to change a file that was leased.
pub fn is_broken(file: &File) -> bool {
    control(file, libc::F_GETLEASE, 0).is_ok_and(|kind| kind != libc::F_RDLCK)
}
