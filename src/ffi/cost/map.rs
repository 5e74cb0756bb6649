//! The cost map object.

use std::cell::OnceCell;
use std::ffi::{c_char, c_void};
use std::sync::Mutex;

use super::locked;
use crate::ffi::args;
use crate::ffi::buffer::opmeter_buffer;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{OPMETER_ERROR_NOT_FOUND, OPMETER_OK, guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::map::{self, CostMap};
use opmeter_model::{Error, Result};
use opmeter_model::{Name, RowKey};
use opmeter_sys::output;

/// An OpCostMapProto in protobuf's text format, as TFRT writes it.
pub const OPMETER_COST_MAP_TEXT: u32 = 0;
/// An OpCostMapProto in protobuf's wire format.
pub const OPMETER_COST_MAP_BINARY: u32 = 1;

/// Measured costs: from a signed 64-bit op key to an unsigned cost, all in one unit.
pub struct opmeter_cost_map(Mutex<CostMap>);

impl opmeter_cost_map {
    pub(super) fn current(&self) -> CostMap {
        locked(&self.0).clone()
    }

    #[inline(never)]
    unsafe fn create(
        unit_ns: f64,
        out: *mut *mut Self,
        fill: &dyn Fn(CostMap) -> Result<CostMap>,
    ) -> opmeter_status {
        guard(|| {
            // SAFETY: null or valid, by the caller's contract.
            let out = unsafe { args::output(out, "out") }?;
            out.write(Box::into_raw(Box::new(Self(Mutex::new(fill(CostMap::new(unit_ns)?)?)))));
            Ok(())
        })
    }

    fn encode(&self, encoding: u32) -> Result<Vec<u8>> {
        match encoding {
            OPMETER_COST_MAP_TEXT => Ok(locked(&self.0).to_text()),
            OPMETER_COST_MAP_BINARY => Ok(locked(&self.0).to_binary()),
            _ => {
                Err(Error::InvalidArgument(format!("encoding {encoding} is not an OPMETER_COST_MAP_ value")))
            }
        }
    }
}

/// Makes an empty map in which a cost of 1 stands for `unit_ns` nanoseconds. 0 means 1000: the
/// microsecond of TFRT's schema. For cycles, it is 1 over the clock rate in GHz.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_new(
    unit_ns: f64,
    out: *mut *mut opmeter_cost_map,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    unsafe { opmeter_cost_map::create(unit_ns, out, &Ok) }
}

/// Makes a map from an OpCostMapProto in either encoding. `unit_ns` is as for opmeter_cost_map_new,
/// and holds unless the bytes state their own unit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_parse(
    bytes: *const c_void,
    size: usize,
    unit_ns: f64,
    out: *mut *mut opmeter_cost_map,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        opmeter_cost_map::create(unit_ns, out, &|map| map.parse(args::slice(bytes.cast(), size, "bytes")?))
    }
}

/// As opmeter_cost_map_parse, from a file. A NULL `path` is the one in the environment variable
/// TF_TFRT_MEASURED_COST_PATH, and OPMETER_ERROR_NOT_FOUND if that is unset or empty. A missing file
/// is OPMETER_ERROR_IO, and a broken one OPMETER_ERROR_INVALID_DATA.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_read(
    path: *const c_char,
    unit_ns: f64,
    out: *mut *mut opmeter_cost_map,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    unsafe {
        opmeter_cost_map::create(unit_ns, out, &|map| {
            map.read(&map::path_or_default(args::optional_path(path))?)
        })
    }
}

/// Releases a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_free(map: *mut opmeter_cost_map) {
    // SAFETY: maps come from `create`, and the caller gives this one up.
    unsafe { args::free(map) }
}

/// Gives the host's key for an op of a profile and returns OPMETER_OK, or OPMETER_ERROR_NOT_FOUND to
/// leave the op out. `name` is the op's name, or its type if it has none, and lasts only for the call.
pub type opmeter_key_fn = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        op_index: i64,
        graph_index: i64,
        name: opmeter_str,
        key: *mut i64,
    ) -> opmeter_status,
>;

/// Sets the cost of each op in a profile's steady state to its mean time in the map's unit, rounded
/// down but at least 1. Ops with the same key are pooled, and other keys keep their costs.
///
/// `model` may be NULL if the profile has only one. `key_of` is called with `user_data` on this thread;
/// if it is NULL, the key is `graph_index * 2^32 + op_index`, and ops with no index are left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_add_profile(
    map: *mut opmeter_cost_map,
    profile: *const opmeter_profile,
    model: *const c_char,
    key_of: opmeter_key_fn,
    user_data: *mut c_void,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (map, profile) = (args::required(map, "map")?, &args::required(profile, "profile")?.profile);
        let failure = OnceCell::new();
        let key = |row: &RowKey| {
            let Some(key_of) = key_of else { return map::default_key(row.graph.unwrap_or(0), row.index?) };
            if failure.get().is_some() {
                return None;
            }
            let (mut key, name) = (0, opmeter_str::borrowing(profile.display_name(row).as_bytes()));
            let status = key_of(user_data, row.index.unwrap_or(-1), row.graph.unwrap_or(-1), name, &mut key);
            if !matches!(status, OPMETER_OK | OPMETER_ERROR_NOT_FOUND) {
                failure.get_or_init(|| {
                    format!("key_of returned status {status} for {}", profile.display_name(row))
                });
            }
            (status == OPMETER_OK).then_some(key)
        };
        // The map is not locked while the host's function runs.
        let mut measured = CostMap::new(opmeter_cost_map_unit_ns(map))?;
        measured.add_profile(profile, args::optional_bytes(model).map(Name::from).as_ref(), &key)?;
        if let Some(message) = failure.into_inner() {
            return Err(Error::Callback(message));
        }
        locked(&map.0).costs.extend(measured.costs);
        Ok(())
    })
}

/// Sets the cost of a key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_set(
    map: *mut opmeter_cost_map,
    key: i64,
    cost: u64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the header's contract for pointers.
        locked(&unsafe { args::required(map, "map") }?.0).costs.insert(key, cost);
        Ok(())
    })
}

/// Gives the cost of a key, or OPMETER_ERROR_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_get(
    map: *const opmeter_cost_map,
    key: i64,
    out: *mut u64,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (map, out) = (args::required(map, "map")?, args::output(out, "out")?);
        let missing = || Error::NotFound(format!("the cost map has no key {key}"));
        out.write(*locked(&map.0).costs.get(&key).ok_or_else(missing)?);
        Ok(())
    })
}

/// Copies out the lowest `capacity` keys in ascending order, and returns how many the map has in all.
/// `keys` may be NULL, just to count them. A NULL map has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_keys(
    map: *const opmeter_cost_map,
    keys: *mut i64,
    capacity: usize,
) -> usize {
    // SAFETY: the header's contract for pointers.
    let Some(map) = (unsafe { map.as_ref() }).map(|map| locked(&map.0)) else { return 0 };
    for (position, &key) in map.costs.keys().enumerate().take(if keys.is_null() { 0 } else { capacity }) {
        // SAFETY: `keys` has room for `capacity` of them.
        unsafe { keys.add(position).write(key) };
    }
    map.costs.len()
}

/// How many nanoseconds a cost of 1 stands for, or 0 for a NULL map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_unit_ns(map: *const opmeter_cost_map) -> f64 {
    // SAFETY: the header's contract for pointers.
    unsafe { map.as_ref() }.map_or(0.0, |map| locked(&map.0).unit_ns)
}

/// Writes the map, sorted by key, in an OPMETER_COST_MAP_ encoding. A file is replaced whole or not
/// at all. A NULL `path` is as for opmeter_cost_map_read. A unit other than the microsecond is stated
/// in a way that TFRT's reader passes over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_write(
    map: *const opmeter_cost_map,
    encoding: u32,
    path: *const c_char,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let bytes = args::required(map, "map")?.encode(encoding)?;
        output::write(&map::path_or_default(args::optional_path(path))?, &bytes)
    })
}

/// As opmeter_cost_map_write, into a new buffer that the caller releases with opmeter_buffer_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_write_buffer(
    map: *const opmeter_cost_map,
    encoding: u32,
    out: *mut *mut opmeter_buffer,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (map, out) = (args::required(map, "map")?, args::output(out, "out")?);
        out.write(opmeter_buffer::into_raw(map.encode(encoding)?));
        Ok(())
    })
}
