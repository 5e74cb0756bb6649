//! OpCostMapProto on the wire.

use prost::Message;

use super::{CostMap, is_unit};
use opmeter_model::{Error, Result};

#[derive(Message)]
struct OpCostMapProto {
    #[prost(message, repeated, tag = "1")]
    op_cost_map: Vec<Entry>,
    /// Not in TFRT's schema, and far from any field that it might gain.
    #[prost(double, optional, tag = "2000")]
    unit_ns: Option<f64>,
}

/// Optional, so that zeros are written as protobuf's maps write them.
#[derive(Message)]
struct Entry {
    #[prost(int64, optional, tag = "1")]
    key: Option<i64>,
    #[prost(uint64, optional, tag = "2")]
    value: Option<u64>,
}

pub fn print(map: &CostMap) -> Vec<u8> {
    let entries = map.costs.iter().map(|(&key, &value)| Entry { key: Some(key), value: Some(value) });
    OpCostMapProto { op_cost_map: entries.collect(), unit_ns: map.unusual_unit() }.encode_to_vec()
}

pub fn parse(bytes: &[u8], map: &mut CostMap) -> Result<()> {
    let broken =
        |cause: &dyn std::fmt::Display| Error::InvalidData(format!("not an OpCostMapProto: {cause}"));
    let proto = OpCostMapProto::decode(bytes).map_err(|cause| broken(&cause))?;
    match proto.unit_ns {
        Some(unit_ns) if is_unit(unit_ns) => map.unit_ns = unit_ns,
        Some(_) => return Err(broken(&"its unit is not a positive number")),
        None if proto.op_cost_map.is_empty() => return Err(broken(&"it has only unknown fields")),
        None => {}
    }
    for entry in proto.op_cost_map {
        map.costs.insert(entry.key.unwrap_or(0), entry.value.unwrap_or(0));
    }
    Ok(())
}
