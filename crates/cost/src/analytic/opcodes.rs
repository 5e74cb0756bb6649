//! The opcodes of HLO, by how they are costed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Emits no code.
    Free,
    Arithmetic,
    Transcendental,
    /// Moves data and computes nothing.
    Movement,
    /// Waits for an op that was charged when it started.
    Completion,
    /// Has a formula of its own.
    Special,
    Unknown,
}

const FREE: &str = "add-dependency after-all bitcast constant domain get-tuple-element parameter";
const ARITHMETIC: &str = "abs add and bitcast-convert ceil clamp compare complex convert count-leading-zeros \
    divide floor imag is-finite maximum minimum mulhi multiply negate not or popcnt real reduce-precision \
    remainder round-nearest-afz round-nearest-even select shift-left shift-right-arithmetic \
    shift-right-logical sign stochastic-convert subtract xor";
const TRANSCENDENTAL: &str = "acos acosh asin asinh atan atan2 atanh cbrt cosh cosine erf exponential \
    exponential-minus-one log log-plus-one logistic power rsqrt sine sinh sqrt tan tanh";
const MOVEMENT: &str = "all-gather all-gather-start all-to-all broadcast collective-broadcast collective-permute \
    collective-permute-start concatenate copy copy-start dynamic-reshape dynamic-slice dynamic-update-slice \
    gather get-dimension-size infeed iota opt-barrier outfeed pad partition-id ragged-all-to-all recv \
    replica-id reshape reverse rng-get-and-update-state send set-dimension-size shuffle slice transpose tuple";
const SPECIAL: &str = "all-reduce all-reduce-start async-start batch-norm-grad batch-norm-inference \
    batch-norm-training call cholesky collective-reduce conditional convolution custom-call dot fft fusion map ragged-dot reduce \
    reduce-scatter reduce-window rng rng-bit-generator scaled-dot scan scatter select-and-scatter sort topk \
    triangular-solve while";

pub fn is_elementwise(opcode: &str) -> bool {
    ARITHMETIC.split(' ').chain(TRANSCENDENTAL.split(' ')).any(|known| known == opcode)
}

/// Looks opcodes up.
pub struct Opcodes(hashbrown::HashMap<&'static [u8], Class, foldhash::fast::FixedState>);

impl Default for Opcodes {
    fn default() -> Self {
        Self::new()
    }
}

impl Opcodes {
    pub fn new() -> Self {
        let lists = [
            (FREE, Class::Free),
            (ARITHMETIC, Class::Arithmetic),
            (TRANSCENDENTAL, Class::Transcendental),
            (MOVEMENT, Class::Movement),
            (SPECIAL, Class::Special),
        ];
        let mut table = hashbrown::HashMap::default();
        for (list, class) in lists {
            for opcode in list.split(' ') {
                table.insert(opcode.as_bytes(), class);
            }
        }
        Self(table)
    }

    pub fn class(&self, opcode: &str) -> Class {
        let is_known = |base: &str| base == "async" || self.0.contains_key(base.as_bytes());
        match self.0.get(opcode.as_bytes()) {
            Some(&class) => class,
            None if opcode.strip_suffix("-done").or(opcode.strip_suffix("-update")).is_some_and(is_known) => {
                Class::Completion
            }
            None => Class::Unknown,
        }
    }

    /// XLA prints an `async-start` around a single op as that op's opcode with `-start`.
    pub fn wrapped<'a>(&self, opcode: &'a str) -> Option<&'a str> {
        let base = opcode.strip_suffix("-start")?;
        (self.class(opcode) == Class::Unknown && self.class(base) != Class::Unknown).then_some(base)
    }
}
