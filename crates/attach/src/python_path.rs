//! Puts the import hook back in a Python whose launcher has set `PYTHONPATH`, as Makefiles and scripts do.

use std::env;
use std::ffi::OsString;

use opmeter_sys::loader::global_symbol;
use opmeter_sys::panics::contained;
use opmeter_sys::process::setting;

use crate::library::own_path;

/// The loader calls this before the program's `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = at_start;

extern "C" fn at_start() {
    contained(|| {
        setting("OPMETER_RUN")?;
        let is_running = global_symbol(c"Py_IsInitialized")?;
        // A Python that loads this library itself has read the variable, and may have threads.
        // SAFETY: the function has this type, and may be called at any time.
        if unsafe { crate::function::<extern "C" fn() -> i32>(is_running)() } != 0 {
            return None;
        }
        let (ours, given) = (own_path()?.with_file_name("_startup"), setting("PYTHONPATH"));
        let mut path = OsString::from(&ours);
        if let Some(given) = given {
            if env::split_paths(&given).next()? == ours {
                return None;
            }
            path.extend([":".into(), given]);
        }
        // SAFETY: Python has not started, so the library is being preloaded, and there is no other thread.
        unsafe { env::set_var("PYTHONPATH", path) };
        Some(())
    });
}
