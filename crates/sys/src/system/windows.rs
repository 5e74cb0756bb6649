//! Windows, with MinGW or Microsoft's tools.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Component, Path, Prefix};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{self, LockResult, OnceLock, TryLockError, TryLockResult};
use std::time::SystemTime;
use std::{mem, ptr};

pub use std::sync::MutexGuard;

use windows_sys::Win32::Storage::FileSystem::{BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle};
use windows_sys::Win32::System::Console::{CONSOLE_SCREEN_BUFFER_INFO, GetConsoleScreenBufferInfo};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    ALL_PROCESSOR_GROUPS, GetActiveProcessorCount, GetCurrentProcess, GetCurrentThreadId, TerminateProcess,
};

use crate::output::Terminal;
use crate::peaks::Cache;
use crate::process::Which;
use crate::support::Feature;

/// The system's clock goes on during sleep, so it would not show that the counter had been reset.
pub fn cycle_counter_is_trustworthy() -> bool {
    false
}

#[inline]
pub fn monotonic_ns() -> u64 {
    static TICKS_PER_SECOND: AtomicU64 = AtomicU64::new(0);
    let (mut ticks, mut rate) = (0, TICKS_PER_SECOND.load(Relaxed) as i64);
    // SAFETY: both numbers are valid to write, and neither call can fail.
    unsafe {
        if rate == 0 {
            QueryPerformanceFrequency(&mut rate);
            TICKS_PER_SECOND.store(rate as u64, Relaxed);
        }
        QueryPerformanceCounter(&mut ticks);
    }
    let (ticks, rate) = (ticks as u64, rate as u64);
    // Nearly every machine has this rate, which needs no division.
    if rate == 10_000_000 {
        ticks * 100
    } else {
        ticks / rate * 1_000_000_000 + ticks % rate * 1_000_000_000 / rate
    }
}

pub fn since_boot_ns() -> u64 {
    monotonic_ns()
}

/// A thread's time only advances with the scheduler's tick of 16 ms.
pub fn thread_processor_ns() -> Option<u64> {
    None
}

pub fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

#[inline(always)]
pub fn thread_identity() -> usize {
    thread_id_and_name(&mut [0; 16]) as usize * 8
}

/// Asking for a thread's name allocates, and may happen under the loader's lock, so threads have none.
#[inline(always)]
pub fn thread_id_and_name(_: &mut [u8; 16]) -> u64 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { GetCurrentThreadId() }.into()
}

pub fn present_thread_name(_: Which, _: u64) -> Option<Vec<u8>> {
    None
}

pub fn process_name(process: Which) -> Vec<u8> {
    let program = std::env::current_exe().ok().filter(|_| matches!(process, Which::This));
    program.as_deref().and_then(Path::file_stem).unwrap_or_default().as_encoded_bytes().to_vec()
}

/// A program never has other rights than those that it was started with.
pub fn is_set_id() -> bool {
    false
}

pub fn system_name() -> String {
    "Windows".into()
}

pub fn processor_name() -> Option<String> {
    std::env::var("PROCESSOR_IDENTIFIER").ok()
}

pub fn processor_count() -> i64 {
    // SAFETY: it only reads a setting.
    unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) }.into()
}

pub fn data_caches() -> Vec<Cache> {
    Vec::new()
}

pub fn peak_resident_bytes() -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the counters are valid to write, and have the size that is given.
    unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size_of_val(&counters) as u32) };
    counters.PeakWorkingSetSize as u64
}

/// There is no fork.
pub fn on_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) -> bool {
    true
}

/// In a DLL, the handler runs after the system has ended all other threads. See [`Mutex`].
pub fn on_exit(handler: extern "C" fn()) {
    // SAFETY: the handler takes nothing, and the library is never unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn exit_at_once(message: &str, status: u8) -> ! {
    drop(io::stderr().write_all(message.as_bytes()));
    // SAFETY: it ends this process.
    unsafe { TerminateProcess(GetCurrentProcess(), status.into()) };
    std::process::abort()
}

/// At exit, a thread can be ended while it holds a lock. Waiting for it would hang the host, so that is a
/// panic, which costs only the final report.
#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        self.0.try_lock()
    }

    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        #[link(name = "ntdll")]
        unsafe extern "system" {
            safe fn RtlDllShutdownInProgress() -> u8;
        }
        match self.0.try_lock() {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Err(TryLockError::WouldBlock) => {
                assert!(RtlDllShutdownInProgress() == 0, "a thread was still recording at exit");
                self.0.lock()
            }
        }
    }
}

pub struct Once(sync::Once);

impl Once {
    #[allow(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self(sync::Once::new())
    }

    pub fn call(&'static self, set_up: extern "C" fn()) {
        self.0.call_once(|| set_up());
    }
}

static THREAD_EXIT: OnceLock<extern "C" fn(*mut c_void)> = OnceLock::new();

/// The loader calls what is in these sections in the order of their names, so this comes after the
/// destructors of C++. Fiber-local storage would not do: its callback also runs when a fiber is deleted.
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static AT_THREAD_EVENT: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn tell_hook(_: *mut c_void, reason: u32, _: *mut c_void) {
        const THREAD_DETACH: u32 = 3;
        THREAD_EXIT
            .get()
            .filter(|_| reason == THREAD_DETACH)
            .into_iter()
            .for_each(|hook| hook(ptr::null_mut()));
    }
    tell_hook
};

/// A function that runs when any thread exits. A process can have one.
#[derive(Clone, Copy)]
pub struct ExitHook;

impl ExitHook {
    /// From here on, the library is never unloaded.
    pub fn new(hook: extern "C" fn(*mut c_void)) -> Option<Self> {
        unsafe extern "C" {
            static _tls_used: u8;
        }
        let pin = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: with that flag the name is an address, which is not read. Both statics are valid, and
        // reading them makes the linker keep the callback and the table that leads to it.
        unsafe {
            GetModuleHandleExW(pin, (&raw const THREAD_EXIT).cast(), &mut ptr::null_mut());
            _ = ((&raw const AT_THREAD_EVENT).read_volatile(), (&raw const _tls_used).read_volatile());
        }
        THREAD_EXIT.set(hook).ok().map(|()| Self)
    }

    pub fn arm(self) {}
}

/// A C string for each thread. A process can have one.
#[derive(Default)]
pub struct ThreadMessage;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

impl ThreadMessage {
    pub const fn new() -> Self {
        Self
    }

    /// The calling thread's message, or an empty string. It lasts until the thread's next `set`.
    pub fn get(&self) -> *const c_char {
        MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
    }

    pub fn set(&self, message: &str) {
        let message = CString::new(message.split('\0').next().unwrap_or_default()).unwrap_or_default();
        _ = MESSAGE.try_with(|slot| slot.replace(message));
    }
}

/// Equal for every path to one file, through links of either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId([u32; 3]);

impl FileId {
    pub fn of(file: &File) -> io::Result<Self> {
        // SAFETY: all zeros is a valid description, it is valid to write, and the file is open.
        let found = unsafe {
            let mut found: BY_HANDLE_FILE_INFORMATION = mem::zeroed();
            (GetFileInformationByHandle(file.as_raw_handle(), &mut found) != 0).then_some(found)
        };
        let found = found.ok_or_else(io::Error::last_os_error)?;
        Ok(Self([found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow]))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Self::of(&File::options().access_mode(0).open(path)?)
    }
}

/// A path from C is UTF-8, whatever the code page.
pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

pub fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(super::lacking::refusal(Feature::Run))
}

pub fn private_permissions() -> io::Result<fs::Permissions> {
    Err(super::lacking::refusal(Feature::Run))
}

/// `NUL`, `CON` and pipes. Asking a pipe what it is would use up one of its connections.
pub fn names_a_stream(path: &Path) -> bool {
    let is_device =
        |part: Component| matches!(part, Component::Prefix(it) if matches!(it.kind(), Prefix::DeviceNS(_)));
    std::path::absolute(path).is_ok_and(|path| path.components().next().is_some_and(is_device))
}

/// Only the console, for the same reason.
pub fn open_device(path: &Path) -> Option<File> {
    let is_console = ["CON", "CONOUT$"]
        .iter()
        .any(|name| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name)));
    is_console.then(|| File::options().read(true).write(true).open("CONOUT$").ok())?
}

pub fn terminal_behind(stream: impl AsHandle + IsTerminal) -> Option<Terminal> {
    let mut console = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the handle is open, and the call only fills in `console`.
    let is_known =
        unsafe { GetConsoleScreenBufferInfo(stream.as_handle().as_raw_handle(), &mut console) } != 0;
    let columns = i32::from(console.srWindow.Right) - i32::from(console.srWindow.Left) + 1;
    stream.is_terminal().then_some(Terminal { width: usize::try_from(columns).ok().filter(|_| is_known) })
}

pub fn standard_input() -> io::Result<File> {
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

/// A failed write raises no signal.
pub fn write_file(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}

/// The standard library gives a console UTF-16, and anything else the bytes as they are.
pub fn write_stream(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    // SAFETY: null stands for all the streams of our C runtime, which is the host's if they share one.
    unsafe { libc::fflush(ptr::null_mut()) };
    stream.write_all(bytes).and_then(|()| stream.flush())
}
