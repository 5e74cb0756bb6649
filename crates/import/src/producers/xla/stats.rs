//! The first pass: keeps what an event says, in XLA's word its *stats*, until its line is known.

use std::sync::Arc;

use crate::calls::{Call, Calls};
use crate::event::Event;
use crate::json::unescape;
use crate::labels::{Label, Labels, Role, decode};
use crate::number;
use crate::producers::Reading;
use crate::trace::Trace;
use crate::tracks::identify;
use opmeter_model::{Kind, Name, Result, RowKey};

/// A longer shape is that of a loop's whole state, and is left out. Other text is cut here.
const LONGEST_TEXT: usize = 1024;
/// A launch's family has its device above this many bits of its correlation id.
pub const CORRELATION_BITS: u32 = 48;

/// The arguments that only devices, steps and TensorFlow's ops have.
#[derive(Default)]
pub struct Args<'a> {
    is_given: bool,
    long_name: &'a [u8],
    tf_op: &'a [u8],
    category: &'a [u8],
    source: &'a [u8],
    correlation_id: &'a [u8],
    device_id: &'a [u8],
    step_num: &'a [u8],
    flops: &'a [u8],
    bytes: &'a [u8],
}

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn set(&mut self, key: &[u8], value: &'a [u8]) {
        let is_nothing = |figure: &[u8]| matches!(figure, b"" | b"0");
        match key {
            b"long_name" => self.long_name = value,
            b"tf_op" => self.tf_op = value,
            b"hlo_category" => self.category = value,
            b"source" => self.source = value,
            b"correlation_id" => self.correlation_id = value,
            b"device_id" => self.device_id = value,
            b"step_num" => self.step_num = value,
            // `flops` is scaled to what the hardware does for the type, and is not in the JSON.
            b"model_flops" if !is_nothing(value) || self.flops.is_empty() => self.flops = value,
            b"flops" if is_nothing(self.flops) => self.flops = value,
            b"bytes_accessed" => self.bytes = value,
            b"raw_bytes_accessed" if self.bytes.is_empty() => self.bytes = value,
            _ => return,
        }
        self.is_given = true;
    }
}

/// Each text is empty if the event has none.
#[derive(Default)]
pub struct Stats {
    pub hlo_module: Name,
    pub hlo_op: Name,
    /// The framework's op, as `NAME:TYPE`, or the part of the model in the same form.
    pub framework_op: Name,
    pub category: Name,
    pub source: Name,
    /// The result's shape, as HLO text.
    pub shape: Name,
    /// Whether it is a launch or what a launch started. If so, its span's family is their correlation id.
    pub is_correlated: bool,
    pub is_step: bool,
}

/// XProf writes a span that took no time as an instant.
pub fn is_short_span(event: &Event<'_>) -> bool {
    let is_op = !event.args.hlo_op.is_empty() || !event.args.xla.category.is_empty();
    is_op || event.name.starts_with(b"ThreadpoolListener::")
}

/// `None` for an event that has none of XLA's arguments.
pub fn read(event: &Event<'_>, trace: &mut Trace) -> Result<Option<Reading>> {
    let (name, args, more) = (event.name, &event.args, &event.args.xla);
    let is_bare = event.category.is_empty() && args.detail.is_empty();
    let (label, call) = if !args.hlo_op.is_empty() && !more.is_given {
        let stats =
            || Stats { hlo_module: decode(args.hlo_module), hlo_op: decode(args.hlo_op), ..Stats::default() };
        let found =
            trace.labels.find(b'j', &[name, args.hlo_module, args.hlo_op], || with_stats(name, stats()))?;
        (found.unwrap_or(Labels::OVERFLOW_OP), Calls::PLAIN)
    } else if !args.hlo_op.is_empty() || (is_bare && (more.is_given || name.starts_with(b"%"))) {
        read_all(event, trace)?
    } else if event.category == b"Op" && !args.name.is_empty() {
        return read_timeline_op(event, trace).map(Some);
    } else if !args.module.is_empty() && (is_hlo_pipeline(event) || super::compiles::starts_one(name)) {
        let make = || Label::new(Role::Compile, RowKey::new(Kind::Pass, decode(name)), decode(name));
        let label = trace.labels.find(b'h', &[name], make)?.unwrap_or(Labels::OVERFLOW_SPAN);
        (label, trace.calls.find(b'd', &[args.module], || Call::with_detail(&unescape(args.module))))
    } else {
        return Ok(None);
    };
    let family = match (more.correlation_id, args.run_id) {
        _ if label <= Labels::OVERFLOW_OP => None,
        // TensorFlow gives all its executions this id.
        (b"", b"" | b"-1") => None,
        (b"", run) => Some(identify(run)),
        (id, _) => {
            Some((identify(id) % (1 << CORRELATION_BITS)) | (identify(more.device_id) << CORRELATION_BITS))
        }
    };
    Ok(Some(Reading { label, call, track: trace.tracks.of(event)?, family }))
}

fn read_all(event: &Event<'_>, trace: &mut Trace) -> Result<(u32, u32)> {
    let (args, more) = (&event.args, &event.args.xla);
    let text = Instruction::parse(more.long_name).or_else(|| Instruction::parse(event.name));
    let (is_correlated, is_step) = (!more.correlation_id.is_empty(), !more.step_num.is_empty());
    let name = match &text {
        Some(text) if event.name.starts_with(b"%") => text.name,
        // XProf adds each step's number to its name.
        _ if is_step => {
            event.name.strip_suffix(more.step_num).and_then(|it| it.strip_suffix(b" ")).unwrap_or(event.name)
        }
        _ => event.name,
    };
    let framework_op = match more.tf_op {
        // On a GPU, the name that jax gave an instruction comes apart from this.
        _ if !args.hlo_op.is_empty() && !args.name.is_empty() => args.name,
        b"XlaModule:" | b"XlaModule" => &[],
        [] if text.is_none() => more.long_name,
        tf_op => tf_op,
    };
    let shape =
        text.as_ref().map(|text| text.shape).filter(|shape| shape.len() <= LONGEST_TEXT).unwrap_or_default();
    let texts = [framework_op, more.category, more.source].map(|text| &text[..text.len().min(LONGEST_TEXT)]);
    let [framework_op, category, source] = texts;
    let flags = [u8::from(is_correlated), u8::from(is_step)];
    let parts = [name, args.hlo_module, args.hlo_op, framework_op, category, source, shape, &flags];
    let label = trace.labels.find(b'x', &parts, || {
        let [_, hlo_module, hlo_op, framework_op, category, source, shape, _] = parts.map(decode);
        with_stats(
            name,
            Stats { hlo_module, hlo_op, framework_op, category, source, shape, is_correlated, is_step },
        )
    })?;
    let is_op = !args.hlo_op.is_empty() || text.is_some() || !category.is_empty();
    let label = label.unwrap_or(if is_op { Labels::OVERFLOW_OP } else { Labels::OVERFLOW_SPAN });

    let opcode = text.map_or(category, |text| text.opcode);
    let flops = match (opcode, more.flops) {
        // Its figures repeat those of the ops inside it.
        (b"while" | b"conditional" | b"call", _) => return Ok((label, Calls::PLAIN)),
        // XLA cannot see into a kernel that declares no cost.
        (b"custom-call", b"0") => &[],
        (_, flops) => flops,
    };
    let bytes = if flops.is_empty() && more.bytes == b"0" { &[] } else { more.bytes };
    if flops.is_empty() && bytes.is_empty() {
        return Ok((label, Calls::PLAIN));
    }
    let figure = |text| number::integer(text)?.try_into().ok();
    let make = || Call { flops: figure(flops), bytes: figure(bytes), ..Call::default() };
    Ok((label, trace.calls.find(b'x', &[flops, bytes], make)))
}

/// An event of the timeline that TensorFlow makes from a session's `RunMetadata`.
fn read_timeline_op(event: &Event<'_>, trace: &mut Trace) -> Result<Reading> {
    let (name, node) = (event.name, event.args.name);
    let framework_op = || decode(&[node, b":", name].concat());
    let make = || with_stats(name, Stats { framework_op: framework_op(), ..Stats::default() });
    let label = trace.labels.find(b'T', &[name, node], make)?.unwrap_or(Labels::OVERFLOW_OP);
    Ok(Reading { label, call: Calls::PLAIN, track: trace.tracks.of(event)?, family: None })
}

fn with_stats(name: &[u8], stats: Stats) -> Label {
    Label { stats: Some(Arc::new(stats)), ..Label::plain(decode(name)) }
}

/// XLA names one `PIPELINE (MODULE)`.
fn is_hlo_pipeline(event: &Event<'_>) -> bool {
    let before_module = event.name.strip_suffix(b")").and_then(|name| name.strip_suffix(event.args.module));
    before_module.is_some_and(|rest| rest.ends_with(b" ("))
}

/// The start of an instruction's text: `%NAME = SHAPE OPCODE(`.
struct Instruction<'a> {
    name: &'a [u8],
    shape: &'a [u8],
    opcode: &'a [u8],
}

impl<'a> Instruction<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let text = text.strip_prefix(b"%")?;
        let (name, rest) = text.split_at(text.iter().position(|&byte| byte == b' ')?);
        let rest = rest.strip_prefix(b" = ")?;
        let mut depth = 0_i64;
        let length = rest.iter().position(|&byte| {
            depth += i64::from(byte == b'(') - i64::from(byte == b')');
            byte == b' ' && depth == 0
        });
        // The text of a loop with a large state may have been cut before its opcode.
        let Some((shape, rest)) = length.map(|length| rest.split_at(length)) else {
            return Some(Self { name, shape: &[], opcode: name.split(|&byte| byte == b'.').next()? });
        };
        Some(Self { name, shape, opcode: rest[1..].split(|&byte| byte == b'(').next()? })
    }
}
