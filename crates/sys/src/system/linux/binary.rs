//! What can be learned from an address in the host's memory.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use opmeter_model::Name;

// The flags of an ELF segment.
const EXECUTABLE: u32 = 1;
const WRITABLE: u32 = 2;
const READABLE: u32 = 4;

/// The segments of one loaded program or library that never change.
#[derive(Default)]
pub struct Binary {
    code: Vec<Range<usize>>,
    /// Constants may share a segment with code, so this has both.
    read_only: Vec<Range<usize>>,
}

impl Binary {
    /// The one that holds `function`.
    pub fn around(function: usize) -> Option<Self> {
        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the loader passes a valid description, and `search` is the pair below.
            let (info, (function, found)) = unsafe { (&*info, &mut *search.cast::<(usize, Binary)>()) };
            *found = Binary::default();
            for position in 0..info.dlpi_phnum.into() {
                // SAFETY: there are `dlpi_phnum` headers.
                let header = unsafe { &*info.dlpi_phdr.add(position) };
                let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
                let segment = start..start.wrapping_add(header.p_filesz as usize);
                let is_loaded = header.p_type == libc::PT_LOAD;
                if is_loaded && header.p_flags & EXECUTABLE != 0 {
                    found.code.push(segment.clone());
                }
                if is_loaded && header.p_flags & (READABLE | WRITABLE) == READABLE {
                    found.read_only.push(segment);
                }
            }
            found.has_code_at(*function).into()
        }
        let mut search = (function, Self::default());
        // SAFETY: `visit` reads `search` as what it is, and only during this call.
        (unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) } != 0).then_some(search.1)
    }

    pub fn has_code_at(&self, address: usize) -> bool {
        self.code.iter().any(|segment| segment.contains(&address))
    }

    /// The first C string among its constants that starts with `prefix` and that `accept` takes.
    ///
    /// # Safety
    /// The binary must still be loaded.
    pub unsafe fn find_string(&self, prefix: &[u8], accept: fn(&[u8]) -> bool) -> Option<Name> {
        // Searching code would page it all in, so leave it out where the constants are kept apart.
        let apart = self.read_only.iter().any(|segment| segment.start > self.code[0].start);
        for segment in self.read_only.iter().filter(|segment| !apart || !self.code.contains(segment)) {
            // SAFETY: the segment is mapped, readable and never written.
            let mut rest = unsafe { std::slice::from_raw_parts(segment.start as *const u8, segment.len()) };
            while let Some(at) = position_of(prefix, rest) {
                let string = rest[at..].split(|&byte| byte == 0).next()?;
                if accept(string) {
                    return Some(string.into());
                }
                rest = &rest[at + 1..];
            }
        }
        None
    }
}

fn position_of(needle: &[u8], bytes: &[u8]) -> Option<usize> {
    // SAFETY: both are slices with these lengths.
    let found =
        unsafe { libc::memmem(bytes.as_ptr().cast(), bytes.len(), needle.as_ptr().cast(), needle.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

/// The name, less its folder and `ending`, of a file with that ending that is mapped at one of `addresses`.
pub fn file_mapped_at(addresses: &[usize], ending: &[u8]) -> Option<Name> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let stem = line.strip_suffix(ending)?.rsplit(|&byte| byte == b'/').next()?;
        let mapping = readable_mapping(line)?;
        addresses.iter().any(|address| mapping.contains(address)).then(|| stem.into())
    })
}

/// The addresses of the readable mapping that holds `address`.
pub fn readable_around(address: usize) -> Option<std::ops::Range<usize>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').filter_map(readable_mapping).find(|mapping| mapping.contains(&address))
}

fn readable_mapping(line: &[u8]) -> Option<std::ops::Range<usize>> {
    let mut fields = line.split(|&byte| byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let mapping = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    fields.next()?.starts_with(b"r").then_some(mapping)
}
