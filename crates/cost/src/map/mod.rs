//! Measured costs by op key, stored as TFRT's OpCostMapProto.
//!
//! The schema's unit is the microsecond. Any other is noted in the file where protobuf's own readers
//! pass over it: in a comment of the text form, and in an unknown field of the binary form.

mod binary;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::scanner;
use opmeter_model::{Error, Kind, Name, Phase, Profile, Result, RowKey};

pub const LARGEST_FILE: usize = 32 << 20;
const MICROSECOND: f64 = 1000.0;
const PATH_VARIABLE: &str = "TF_TFRT_MEASURED_COST_PATH";

#[derive(Clone, Debug, PartialEq)]
pub struct CostMap {
    pub costs: BTreeMap<i64, u64>,
    /// How many nanoseconds a cost of 1 stands for.
    pub unit_ns: f64,
}

impl Default for CostMap {
    fn default() -> Self {
        Self { costs: BTreeMap::new(), unit_ns: MICROSECOND }
    }
}

/// The key of an op whose host has none of its own.
pub fn default_key(graph: i64, op: i64) -> Option<i64> {
    Some(i64::from(i32::try_from(graph).ok()?) << 32 | i64::from(u32::try_from(op).ok()?))
}

/// The path given, or else the one in the environment.
pub fn path_or_default(path: Option<&Path>) -> Result<PathBuf> {
    let from_environment =
        || std::env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let unset =
        || Error::NotFound(format!("no path was given for the cost map, and {PATH_VARIABLE} is not set"));
    path.map(Path::to_owned).or_else(from_environment).ok_or_else(unset)
}

fn is_unit(unit_ns: f64) -> bool {
    unit_ns.is_finite() && unit_ns > 0.0
}

impl CostMap {
    /// A unit of 0 is the microsecond.
    pub fn new(unit_ns: f64) -> Result<Self> {
        match unit_ns {
            0.0 => Ok(Self::default()),
            _ if is_unit(unit_ns) => Ok(Self { unit_ns, ..Self::default() }),
            _ => Err(Error::InvalidArgument(format!("unit_ns is {unit_ns}; it must be a positive number"))),
        }
    }

    /// Sets the mean time of each op of a model's steady state, rounded down but at least 1. Ops
    /// with one key are pooled, and those with none are left out. An op that ran on a device costs
    /// its time there, not that of its launch. A failure changes nothing.
    pub fn add_profile(
        &mut self,
        profile: &Profile,
        model: Option<&Name>,
        key_of: impl Fn(&RowKey) -> Result<Option<i64>>,
    ) -> Result<()> {
        let ops =
            || profile.rows.iter().filter(|(row, _)| row.kind == Kind::Op && row.phase == Phase::Steady);
        let first = ops().map(|(row, _)| &row.model).find(|&other| model.is_none_or(|model| model == other));
        let chosen = first.ok_or_else(|| match model {
            Some(model) => Error::NotFound(format!("the profile has no ops of the model {model:?}")),
            None => Error::NotFound("the profile has no ops in its steady state".into()),
        })?;
        if let (None, Some((other, _))) = (model, ops().find(|(row, _)| row.model != *chosen)) {
            let message = format!("the profile has the models {chosen:?} and {:?}; name one", other.model);
            return Err(Error::InvalidArgument(message));
        }
        let mut totals = BTreeMap::<i64, (u64, u64)>::new();
        let mut device_totals = totals.clone();
        for (row, statistics) in ops().filter(|(row, _)| row.model == *chosen) {
            let Some(key) = key_of(row)? else { continue };
            let totals = if row.device.is_empty() { &mut totals } else { &mut device_totals };
            let (sum, count) = totals.entry(key).or_default();
            *sum = sum.saturating_add(statistics.time.sum_ns());
            *count = count.saturating_add(statistics.count());
        }
        for (key, (sum, count)) in totals.into_iter().chain(device_totals) {
            let mean = sum as f64 / count.max(1) as f64 / self.unit_ns;
            self.costs.insert(key, (mean as u64).max(1));
        }
        Ok(())
    }

    /// Reads either form. The map's own unit holds for bytes that do not state one.
    pub fn parse(mut self, bytes: &[u8]) -> Result<Self> {
        scanner::check_size(bytes.len() as u64, LARGEST_FILE)?;
        // Every binary entry has a control byte that text has no use for; the unit's tag is no ASCII.
        let is_binary = bytes.starts_with(b"\x81")
            || bytes.iter().any(|&byte| byte < b' ' && !byte.is_ascii_whitespace());
        if is_binary { binary::parse(bytes, &mut self) } else { text::parse(bytes, &mut self) }?;
        Ok(self)
    }

    pub fn read(self, path: &Path) -> Result<Self> {
        scanner::parse_file(path, LARGEST_FILE, |bytes| self.parse(bytes))
    }

    pub fn to_text(&self) -> Vec<u8> {
        text::print(self)
    }

    pub fn to_binary(&self) -> Vec<u8> {
        binary::print(self)
    }

    fn unusual_unit(&self) -> Option<f64> {
        (self.unit_ns != MICROSECOND).then_some(self.unit_ns)
    }
}
