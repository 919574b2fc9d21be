//! Shared libraries.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

/// A handle from `dlopen`. Dropping it leaves the library loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Library(NonNull<c_void>);

// SAFETY: the dynamic linker's functions may be called on any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library, and runs its initialisers. An error is the dynamic linker's message.
    pub fn open(path: &Path) -> Result<Self, String> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name ends in NUL.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
        // SAFETY: after a failure, dlerror gives this thread a message that ends in NUL.
        NonNull::new(handle)
            .map(Self)
            .ok_or_else(|| unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into())
    }

    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name ends in NUL.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// # Safety
    ///
    /// Nothing may use the library, or this handle, afterwards.
    pub unsafe fn close(self) {
        // SAFETY: the caller's promise.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }

    /// The name by which the dynamic linker knows the file that holds Dewar.
    pub fn own_path() -> Option<&'static Path> {
        let mut info = MaybeUninit::uninit();
        // SAFETY: dladdr fills `info` when it succeeds, with a name that lasts while this code is loaded.
        let name = unsafe {
            if libc::dladdr(Self::own_path as *const c_void, info.as_mut_ptr()) == 0 {
                return None;
            }
            CStr::from_ptr(info.assume_init().dli_fname)
        };
        Some(Path::new(OsStr::from_bytes(name.to_bytes())))
    }
}
