//! Loading native libraries, and the small services that the JDK's own expect of libjvm.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use dewar_home::Library;
use dewar_runtime::{Cx, Throws, throw};
use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;

use crate::boot;
use crate::declare::{Env, enter};
use crate::jni::x64::{VaList, variadic};

pub fn of_jdk(name: &str) -> Result<Library, String> {
    Library::open(&boot::home().library(name))
}

fn load(cx: &mut Cx, path: &Path, throws: bool) -> Throws<Option<Library>> {
    if crate::image::is_making() {
        crate::image::give_up(format_args!("booting loads {}", path.display()));
    }
    match cx.blocked(|| Library::open(path)) {
        Ok(library) => {
            if path.ends_with("libjimage.so") {
                boot::source().share_image();
            }
            Ok(Some(library))
        }
        Err(message) if throws => Err(throw!(cx, UnsatisfiedLinkError, "{}: {message}", path.display())),
        Err(_) => Ok(None),
    }
}

/// JDK 17.0.0 passes no second argument, and always wants the error. Later ones do.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(name: *const c_char, throws: u8) -> Option<Library> {
    // SAFETY: the JDK gives a C string.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    let mut library = None;
    enter(Env::current(), |cx| load(cx, path, throws != 0).map(|loaded| library = loaded));
    library
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> Option<Library> {
    of_jdk("zip").ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: Library) {
    // SAFETY: the JDK unloads a library once nothing can reach it.
    unsafe { library.close() };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> Option<NonNull<c_void>> {
    // SAFETY: the JDK gives a C string, and a handle or `RTLD_DEFAULT`.
    NonNull::new(unsafe { libc::dlsym(library, name) })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_: Box<RawMutex>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMutex) -> c_int {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMutex) {
    // SAFETY: the JDK leaves only what it has entered.
    unsafe { monitor.unlock() };
}

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut VaList) -> c_int;
}

/// Unlike C's, it fails if the text does not fit.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    list: *mut VaList,
) -> c_int {
    // SAFETY: the callers' contract is C's.
    let length = if size as isize > 0 { unsafe { vsnprintf(buffer, size, format, list) } } else { -1 };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, list: *mut VaList) -> c_int {
    // SAFETY: the callers' contract is C's.
    unsafe { vfprintf(file, format, list) }
}

variadic!(#[unsafe(no_mangle)] jio_snprintf => jio_vsnprintf, 3, "rcx");
variadic!(#[unsafe(no_mangle)] jio_fprintf => jio_vfprintf, 2, "rdx");
