//! The events of our own `chrome` export, which carry their row's identity in their arguments.

use super::Reading;
use crate::calls::Calls;
use crate::event::Event;
use crate::labels::{Label, Labels, Role, decode};
use crate::number;
use crate::trace::Trace;
use opmeter_capture::{CHROME_CATEGORY_PREFIX, CHROME_SLOW_RUN_CATEGORY};
use opmeter_model::Result;
use opmeter_model::{Kind, OpInfo, Partition, Phase, RowKey};

const KEYS: [&str; 15] = [
    "type",
    "model",
    "variant",
    "device",
    "phase",
    "graph",
    "index",
    "op",
    "partition",
    "partition_name",
    "start",
    "source",
    "code",
    "shard",
    "sampled",
];

pub fn wrote(event: &Event<'_>) -> bool {
    event.category.starts_with(CHROME_CATEGORY_PREFIX.as_bytes())
}

pub fn is_copy(event: &Event<'_>) -> bool {
    event.category == CHROME_SLOW_RUN_CATEGORY.as_bytes()
}

pub fn read(event: &Event<'_>, trace: &mut Trace) -> Result<Reading> {
    let values = event.args.pick(KEYS);
    let kind_label = &event.category[CHROME_CATEGORY_PREFIX.len()..];
    let mut kinds = (0..u32::BITS).filter_map(|bit| Kind::from_bits(1 << bit));
    let kind = kinds.find(|kind| kind.label().as_bytes() == kind_label).unwrap_or(Kind::Default);
    let make = || {
        let [
            op_type,
            model,
            variant,
            device,
            phase,
            graph,
            index,
            op,
            partition,
            partition_name,
            start,
            source,
            code,
            shard,
            sampled,
        ] = values;
        let text = |raw: &[u8]| (!raw.is_empty()).then(|| decode(raw));
        let integer = |raw| i64::try_from(number::integer(raw)?).ok();
        let key = RowKey {
            phase: Phase::ALL.into_iter().find(|known| known.label().as_bytes() == phase).unwrap_or_default(),
            model: decode(model),
            kind,
            graph: integer(graph),
            parent: integer(partition).map(Partition::Index).or(text(partition_name).map(Partition::Named)),
            index: integer(index),
            name: text(op),
            op_type: decode(op_type),
            device: decode(device),
            variant: decode(variant),
        };
        let role = match integer(source).zip(integer(code)) {
            Some((source, code)) => Role::Status { source: source as u32, code: code as u32 },
            None if start == b"estimated" => Role::Added,
            None if shard == b"true" => Role::Shard,
            None if sampled == b"false" && kind == Kind::Run => Role::Unsampled,
            None => Role::Exact,
        };
        let name = decode(event.name);
        let is_named = matches!(role, Role::Exact | Role::Added)
            && key.index.is_some()
            && !key.op_type.is_empty()
            && name != key.op_type;
        let label = Label::new(role, key, name.clone());
        if is_named { label.described(OpInfo { name: Some(name), ..OpInfo::default() }) } else { label }
    };
    let found = trace.labels.find(b'o', &[&[event.name, kind_label][..], &values].concat(), make)?;
    let label = found.unwrap_or(if kind.is_op() { Labels::OVERFLOW_OP } else { Labels::OVERFLOW_SPAN });
    Ok(Reading { label, call: Calls::PLAIN, track: trace.tracks.of(event)?, family: None })
}
