//! The cost map object.

use std::ffi::{c_char, c_void};

use crate::ffi::args;
use crate::ffi::buffer::opmeter_buffer;
use crate::ffi::handle::{self, Handle, Owned};
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{OPMETER_ERROR_NOT_FOUND, OPMETER_OK, guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::map::{self, CostMap};
use opmeter_cost::shared::SharedCostMap;
use opmeter_model::{Error, Name, Result, RowKey};
use opmeter_sys::output;

/// An OpCostMapProto in protobuf's text format, as TFRT writes it.
pub const OPMETER_COST_MAP_TEXT: u32 = 0;
/// An OpCostMapProto in protobuf's wire format.
pub const OPMETER_COST_MAP_BINARY: u32 = 1;

/// Measured costs: from a signed 64-bit op key to an unsigned cost, all in one unit.
pub struct opmeter_cost_map {
    _opaque: [u8; 0],
}

impl Handle for opmeter_cost_map {
    type Object = SharedCostMap;
    type Ownership = Owned;
}

fn encode(map: &SharedCostMap, encoding: u32) -> Result<Vec<u8>> {
    match encoding {
        OPMETER_COST_MAP_TEXT => Ok(map.lock().to_text()),
        OPMETER_COST_MAP_BINARY => Ok(map.lock().to_binary()),
        _ => Err(Error::InvalidArgument(format!("encoding {encoding} is not an OPMETER_COST_MAP_ value"))),
    }
}

/// Makes an empty map in which a cost of 1 stands for `unit_ns` nanoseconds. 0 means 1000: the
/// microsecond of TFRT's schema. For cycles, it is 1 over the clock rate in GHz.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_new(
    unit_ns: f64,
    out: *mut *mut opmeter_cost_map,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable.
        let out = unsafe { args::output(out, "out") }?;
        out.write(handle::give(SharedCostMap::new(CostMap::new(unit_ns)?)));
        Ok(())
    })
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
    guard(|| {
        // SAFETY: `out` is null or writable, and `bytes` is null or has `size` bytes.
        let (out, bytes) = unsafe { (args::output(out, "out")?, args::sized_bytes(bytes, size, "bytes")) };
        out.write(handle::give(SharedCostMap::new(CostMap::new(unit_ns)?.parse(bytes?)?)));
        Ok(())
    })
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
    guard(|| {
        // SAFETY: `out` is null or writable, and the path is null or a C string.
        let (out, path) = unsafe { (args::output(out, "out")?, args::optional_path(path)?) };
        let map = CostMap::new(unit_ns)?.read(&map::path_or_default(path)?)?;
        out.write(handle::give(SharedCostMap::new(map)));
        Ok(())
    })
}

/// Releases a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_free(map: *mut opmeter_cost_map) {
    // SAFETY: the caller owns the map, and gives it up.
    unsafe { handle::free(map) }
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
/// down but at least 1. Ops with the same key are pooled, over all variants, and other keys keep their
/// costs. An op that ran on a device costs its time there.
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
    guard(|| {
        // SAFETY: the map and the profile are null or have not been freed.
        let (map, profile) =
            unsafe { (handle::required(map, "map")?, &handle::required(profile, "profile")?.profile) };
        // SAFETY: the model is null or a C string.
        let model = unsafe { args::optional_bytes(model) }.map(Name::from);
        map.add_profile(profile, model.as_ref(), |row: &RowKey| {
            let Some(key_of) = key_of else {
                return Ok(row.index.and_then(|op| map::default_key(row.graph.unwrap_or(0), op)));
            };
            let (name, mut key) = (profile.display_name(row), 0);
            let (op, graph) = (row.index.unwrap_or(-1), row.graph.unwrap_or(-1));
            // SAFETY: the host vouches for its function and data. The name and the key outlast the call.
            match unsafe { key_of(user_data, op, graph, opmeter_str::borrowing(name.as_bytes()), &mut key) } {
                OPMETER_OK => Ok(Some(key)),
                OPMETER_ERROR_NOT_FOUND => Ok(None),
                status => Err(Error::Callback(format!("key_of returned status {status} for {name}"))),
            }
        })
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
        // SAFETY: the map is null or has not been freed.
        unsafe { handle::required(map, "map") }?.lock().costs.insert(key, cost);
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
    guard(|| {
        // SAFETY: the map is null or alive, and `out` is null or writable.
        let (map, out) = unsafe { (handle::required(map, "map")?, args::output(out, "out")?) };
        let missing = || Error::NotFound(format!("the cost map has no key {key}"));
        out.write(*map.lock().costs.get(&key).ok_or_else(missing)?);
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
    // SAFETY: the map is null or has not been freed.
    let Some(map) = unsafe { handle::optional(map) }.map(SharedCostMap::lock) else { return 0 };
    for (position, &key) in map.costs.keys().enumerate().take(if keys.is_null() { 0 } else { capacity }) {
        // SAFETY: `keys` has room for `capacity` of them.
        unsafe { keys.add(position).write(key) };
    }
    map.costs.len()
}

/// How many nanoseconds a cost of 1 stands for, or 0 for a NULL map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_unit_ns(map: *const opmeter_cost_map) -> f64 {
    // SAFETY: the map is null or has not been freed.
    unsafe { handle::optional(map) }.map_or(0.0, |map| map.lock().unit_ns)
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
    guard(|| {
        // SAFETY: the map is null or alive, and the path is null or a C string.
        let (map, path) = unsafe { (handle::required(map, "map")?, args::optional_path(path)?) };
        let bytes = encode(map, encoding)?;
        output::write(&map::path_or_default(path)?, &bytes)
    })
}

/// As opmeter_cost_map_write, into a new buffer that the caller releases with opmeter_buffer_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_cost_map_write_buffer(
    map: *const opmeter_cost_map,
    encoding: u32,
    out: *mut *mut opmeter_buffer,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the map is null or alive, and `out` is null or writable.
        let (map, out) = unsafe { (handle::required(map, "map")?, args::output(out, "out")?) };
        out.write(opmeter_buffer::into_raw(encode(map, encoding)?));
        Ok(())
    })
}
