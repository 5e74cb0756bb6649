//! The fields of one event that the importer has a use for.

use super::json::{Scan, Scanner, fields, unescape};
use super::producers::xla;

/// Each is still escaped, and empty if it is absent.
#[derive(Default)]
pub struct Event<'a> {
    pub phase: &'a [u8],
    pub name: &'a [u8],
    pub category: &'a [u8],
    pub time: &'a [u8],
    pub duration: &'a [u8],
    pub process: &'a [u8],
    pub thread: &'a [u8],
    /// What pairs an asynchronous begin with its end. `id2` is an object.
    pub id: &'a [u8],
    pub id2: &'a [u8],
    pub scope: &'a [u8],
    pub args: Args<'a>,
    /// Whether it is `{}`, with which XLA ends every trace.
    pub is_blank: bool,
}

#[derive(Default)]
pub struct Args<'a> {
    /// The whole object.
    pub text: &'a [u8],
    pub name: &'a [u8],
    // clang
    pub detail: &'a [u8],
    // jax
    pub hlo_op: &'a [u8],
    pub hlo_module: &'a [u8],
    pub run_id: &'a [u8],
    pub module: &'a [u8],
    pub xla: xla::Args<'a>,
    // PyTorch
    pub correlation: &'a [u8],
    pub input_dims: &'a [u8],
    pub input_types: &'a [u8],
    pub input_values: &'a [u8],
    // ONNX Runtime
    pub op_name: &'a [u8],
    pub provider: &'a [u8],
    pub node_index: &'a [u8],
    pub input_shapes: &'a [u8],
    pub output_shapes: &'a [u8],
    pub memory_growth: &'a [u8],
    // opmeter
    pub home_tid: &'a [u8],
    /// `None` for a thread, since a track's name can be empty.
    pub track: Option<&'a [u8]>,
    pub device: &'a [u8],
}

impl<'a> Event<'a> {
    /// Reads one element of the event array from `bytes`, which `scanner` is over. One that is not
    /// an object leaves every field empty.
    pub fn scan(&mut self, scanner: &mut Scanner<'a>, bytes: &'a [u8]) -> Scan<()> {
        if !scanner.eat(b'{')? {
            return scanner.value().map(drop);
        }
        self.is_blank = scanner.peek()? == b'}';
        while let Some(key) = scanner.key()? {
            let decoded;
            let key = if scanner.saw_escape {
                decoded = unescape(key);
                &decoded
            } else {
                key
            };
            if key == b"args" && scanner.eat(b'{')? {
                let start = scanner.at - 1;
                self.args.scan(scanner)?;
                self.args.text = &bytes[start..scanner.at];
            } else {
                let value = scanner.value()?;
                match key {
                    b"ph" => self.phase = value,
                    b"name" => self.name = value,
                    b"cat" => self.category = value,
                    b"ts" => self.time = value,
                    b"dur" => self.duration = value,
                    b"pid" => self.process = value,
                    b"tid" => self.thread = value,
                    b"id" => self.id = value,
                    b"id2" => self.id2 = value,
                    b"scope" => self.scope = value,
                    _ => {}
                }
            }
            scanner.separator(b'}')?;
        }
        Ok(())
    }
}

impl<'a> Args<'a> {
    /// Scans the object again, for arguments that few events have.
    pub fn pick<const N: usize>(&self, keys: [&str; N]) -> [&'a [u8]; N] {
        fields(self.text, keys)
    }

    fn scan(&mut self, scanner: &mut Scanner<'a>) -> Scan<()> {
        while let Some(key) = scanner.key()? {
            let value = scanner.value()?;
            if scanner.saw_escape {
                self.set(&unescape(key), value)
            } else {
                self.set(key, value)
            }
            scanner.separator(b'}')?;
        }
        Ok(())
    }

    #[inline(always)]
    fn set(&mut self, key: &[u8], value: &'a [u8]) {
        match key {
            b"name" => self.name = value,
            b"detail" => self.detail = value,
            b"hlo_op" => self.hlo_op = value,
            b"hlo_module" => self.hlo_module = value,
            b"run_id" => self.run_id = value,
            b"module" => self.module = value,
            b"correlation" => self.correlation = value,
            b"Input Dims" | b"Input dims" => self.input_dims = value,
            b"Input type" => self.input_types = value,
            b"Concrete Inputs" => self.input_values = value,
            b"mem_in_use_delta" => self.memory_growth = value,
            b"op_name" => self.op_name = value,
            b"provider" => self.provider = value,
            b"node_index" => self.node_index = value,
            b"input_type_shape" => self.input_shapes = value,
            b"output_type_shape" => self.output_shapes = value,
            b"home_tid" => self.home_tid = value,
            b"opmeter_track" => self.track = Some(value),
            b"opmeter_device" => self.device = value,
            _ => self.xla.set(key, value),
        }
    }
}
