//! The dynamic loader, for code that is preloaded into other programs.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// A loaded library. It is never closed, so its functions stay valid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles may be used on any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Its symbols stay out of the global scope. The error is the loader's message.
    pub fn load(path: &Path) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string, and so is the message that the loader has after a failure.
        unsafe {
            let handle = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL));
            handle.map(Self).ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        }
    }

    fn if_loaded(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string, and nothing is loaded.
        quietly(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    /// The library that holds `address`. `None` for the program itself.
    pub fn around(address: usize) -> Option<Self> {
        Self::if_loaded(&name_around(address)?)
    }

    /// Looks in the library and in those that it needs.
    pub fn symbol(self, name: &CStr) -> Option<usize> {
        look_up(self.0.as_ptr(), name)
    }

    /// For C code that looks symbols up itself.
    pub fn handle(self) -> *mut c_void {
        self.0.as_ptr()
    }
}

/// A failure of ours must not be what the host finds in `dlerror`.
fn quietly(result: *mut c_void) -> Option<NonNull<c_void>> {
    if result.is_null() {
        // SAFETY: it only clears the thread's message.
        unsafe { libc::dlerror() };
    }
    NonNull::new(result)
}

fn look_up(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is the loader's own or one of its two special ones, and the name is a C string.
    quietly(unsafe { libc::dlsym(handle, name.as_ptr()) }).map(|found| found.as_ptr().expose_provenance())
}

fn name_around(address: usize) -> Option<CString> {
    // SAFETY: all zeros is a valid result, the address is not read, and on success the name is a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(address as *const c_void, &mut found) != 0 && !found.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(found.dli_fname).to_owned())
    }
}

/// The file of the program or library that holds `address`.
pub fn path_around(address: usize) -> Option<PathBuf> {
    Some(OsStr::from_bytes(name_around(address)?.as_bytes()).into())
}

/// Looks in the program, and in the libraries whose symbols are global.
pub fn global_symbol(name: &CStr) -> Option<usize> {
    look_up(libc::RTLD_DEFAULT, name)
}

/// The first definition in any loaded library but this one, whatever its scope.
pub fn any_symbol(name: &CStr) -> Option<usize> {
    unsafe extern "C" fn list(info: *mut libc::dl_phdr_info, _: usize, names: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description with a name, and `names` is the list below.
        unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).to_owned()) };
        0
    }
    let mut names: Vec<CString> = Vec::new();
    // SAFETY: `list` reads `names` as what it is, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(list), (&raw mut names).cast()) };
    names.iter().filter(|file| !file.is_empty()).find_map(|file| {
        let library = Library::if_loaded(file)?;
        let found = library.symbol(name).filter(|&found| !is_ours(found));
        if found.is_none() {
            // SAFETY: this only gives back the reference that was just taken.
            unsafe { libc::dlclose(library.handle()) };
        }
        found
    })
}

fn is_ours(address: usize) -> bool {
    name_around(address) == name_around(is_ours as fn(usize) -> bool as usize)
}

/// What a call of `name` from the code at `caller` would have reached, had this library not defined it too.
/// Python loads each extension in a scope of its own, so two of them can mean different functions.
pub fn displaced_symbol(name: &CStr, caller: usize) -> Option<usize> {
    let in_callers_scope = || Library::around(caller)?.symbol(name).filter(|&found| !is_ours(found));
    look_up(libc::RTLD_NEXT, name).or_else(in_callers_scope).or_else(|| any_symbol(name))
}

/// Exports `$name`, which calls `$wrapper` with its first five arguments and then its caller's address.
#[macro_export]
macro_rules! export_with_caller {
    ($name:ident => $wrapper:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            ::std::arch::naked_asm!("mov r9, [rsp]", "jmp {}", sym $wrapper);
            #[cfg(target_arch = "aarch64")]
            ::std::arch::naked_asm!("mov x5, x30", "b {}", sym $wrapper);
        }
    };
}
