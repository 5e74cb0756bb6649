//! A collector for Intel's ITT interface, through which OpenVINO and oneDNN mark their work.
//!
//! Each library that uses it has its own table of function pointers, and hands that to [`__itt_api_init`].

mod tasks;

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use opmeter_sys::panics::contained;

use self::tasks::Role;
use crate::shared::{Map, Shared, new_map};
use crate::{Opaque, bytes_of, session};

const MAGIC: [u8; 8] = [0xed, 0xab, 0xab, 0xec, 0x0d, 0xee, 0xda, 0x30];
const MAJOR_VERSION: u64 = 3;
/// A host that makes up names for ever gets one handle for all the later ones.
const MOST_TEXTS: usize = 1 << 18;

#[repr(C)]
struct Global {
    magic: [u8; 8],
    major_version: u64,
    unused: [u64; 13],
    table: *const Entry,
    unused_too: [u64; 2],
    domains: *mut Domain,
}

#[repr(C)]
struct Entry {
    /// Null in the last.
    name: *const c_char,
    function: *mut usize,
    stub: usize,
    fallback: usize,
    group: c_int,
}

#[repr(C)]
struct Domain {
    is_enabled: c_int,
    name: *const c_char,
    wide_name: usize,
    /// This field is for the collector to use.
    role: Role,
    unused: usize,
    next: *mut Domain,
}

#[repr(C)]
struct Text {
    text: *const c_char,
    unused: [usize; 4],
}

#[repr(C)]
struct Id([u64; 3]);

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_api_init(global: *const Global, _groups: c_int) {
    // SAFETY: every version starts with the magic number and the version, and the rest is read only if those match.
    unsafe {
        if (*global).magic != MAGIC || (*global).major_version != MAJOR_VERSION {
            let message = "a library's ITT interface is of an unknown version, so its work is not profiled.";
            return contained(|| session::warn("itt", message));
        }
        let is_wanted = contained(session::is_wanted);
        let mut entry = (*global).table;
        while !(*entry).name.is_null() {
            let ours = function_named(bytes_of((*entry).name)).filter(|_| is_wanted);
            (*entry).function.write(ours.map_or((*entry).fallback, |function| function as usize));
            entry = entry.add(1);
        }
        // The library made these itself, before it loaded us.
        let mut domain = (*global).domains;
        while is_wanted && !domain.is_null() {
            let role = Role::of(bytes_of((*domain).name));
            (&raw mut (*domain).role).write(role);
            (*domain).is_enabled = (role != Role::Ignored).into();
            domain = (*domain).next;
        }
    }
}

fn function_named(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"__itt_domain_create" => new_domain as *const (),
        b"__itt_string_handle_create" => new_text as *const (),
        b"__itt_task_begin" => begin_task as *const (),
        b"__itt_task_end" => end_task as *const (),
        b"__itt_formatted_metadata_add" => add_metadata as *const (),
        _ => return None,
    })
}

/// Hosts keep the handles that they are given, so those are never freed.
fn interned<T>(
    all: &Shared<Map<CString, usize>>,
    text: &[u8],
    make: impl FnOnce(*const c_char) -> T,
) -> *mut T {
    let text = CString::new(text).unwrap_or_default();
    ptr::with_exposed_provenance_mut(all.with(|all| {
        let is_full = all.len() >= MOST_TEXTS && !all.contains_key(&text);
        let text = if is_full { c"(other)".into() } else { text };
        let address = text.as_ptr();
        *all.entry(text).or_insert_with(|| Box::into_raw(Box::new(make(address))).expose_provenance())
    }))
}

unsafe extern "C" fn new_domain(name: *const c_char) -> *mut Domain {
    static DOMAINS: Shared<Map<CString, usize>> = Shared::new(new_map());
    // SAFETY: the host passes a C string.
    let name = unsafe { bytes_of(name) };
    let role = Role::of(name);
    let is_enabled = (role != Role::Ignored).into();
    interned(&DOMAINS, name, |name| Domain {
        is_enabled,
        name,
        wide_name: 0,
        role,
        unused: 0,
        next: ptr::null_mut(),
    })
}

unsafe extern "C" fn new_text(text: *const c_char) -> *mut Text {
    static TEXTS: Shared<Map<CString, usize>> = Shared::new(new_map());
    // SAFETY: the host passes a C string.
    interned(&TEXTS, unsafe { bytes_of(text) }, |text| Text { text, unused: [0; 4] })
}

/// # Safety
/// `handle` must be null or a text's handle, which lasts as long as the library that has it.
unsafe fn text_of<'a>(handle: *const Text) -> &'a [u8] {
    // SAFETY: the caller's contract.
    unsafe { handle.as_ref().map_or(&[], |handle| bytes_of(handle.text)) }
}

unsafe extern "C" fn begin_task(domain: *const Domain, _: Id, _: Id, name: *const Text) {
    // SAFETY: the host passes an enabled domain, which has been given its role, and one of its handles.
    unsafe { tasks::begin((*domain).role, text_of(name)) };
}

unsafe extern "C" fn end_task(domain: *const Domain) {
    // SAFETY: as in `begin_task`.
    tasks::end(unsafe { (*domain).role });
}

/// The function is variadic. On Linux, a first pointer among the further arguments is passed as a plain one is.
unsafe extern "C" fn add_metadata(domain: *const Domain, format: *const Text, first: Opaque) {
    // SAFETY: as in `begin_task`, and with this format the argument is a C string.
    unsafe {
        if (*domain).role == Role::Kernel && text_of(format) == b"%s" {
            tasks::describe_kernel(bytes_of(first.cast()));
        }
    }
}
