//! The events of our own `chrome` export, which carry their row's identity in their arguments.

use crate::event::Event;
use crate::json::{Scan, Scanner};
use crate::labels::{Label, Labels, Role, decode};
use crate::number;
use opmeter_capture::{CHROME_CATEGORY_PREFIX, CHROME_SLOW_RUN_CATEGORY};
use opmeter_model::Result;
use opmeter_model::{Kind, Partition, Phase, RowKey};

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

pub fn label(event: &Event<'_>, labels: &mut Labels) -> Result<u32> {
    let values = values(event.args.text).unwrap_or_default();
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
        Label::new(role, key, decode(event.name))
    };
    let found = labels.find(b'o', &[&[event.name, kind_label][..], &values].concat(), make)?;
    Ok(found.unwrap_or(if kind.is_op() { Labels::OVERFLOW_OP } else { Labels::OVERFLOW_SPAN }))
}

fn values(args: &[u8]) -> Scan<[&[u8]; KEYS.len()]> {
    let mut values = [&[][..]; KEYS.len()];
    let mut scanner = Scanner::new(args);
    scanner.eat(b'{')?;
    while let Some(key) = scanner.key()? {
        let value = scanner.value()?;
        if let Some(position) = KEYS.iter().position(|known| known.as_bytes() == key) {
            values[position] = value;
        }
        scanner.separator(b'}')?;
    }
    Ok(values)
}
