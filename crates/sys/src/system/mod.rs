//! A file for each operating system, all with the same items. The modules beside this folder say what each
//! item promises. Android is a Linux, and `unix` has what Linux and macOS share.

#[cfg(not(all(
    any(target_os = "linux", target_os = "android", target_os = "macos", windows),
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!(
    "opmeter supports Linux, Android, macOS and Windows on x86-64 and aarch64; crates/sys/src/system is the code to port"
);

#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use linux::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[cfg(unix)]
mod thread_message;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use {thread_message::ThreadMessage, unix::*};

#[cfg(any(target_os = "macos", windows))]
mod lacking;
#[cfg(any(target_os = "macos", windows))]
pub use lacking::*;

#[cfg(any(target_os = "macos", test))]
mod sleeping_mutex;
