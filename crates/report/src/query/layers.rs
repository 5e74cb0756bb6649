//! Rolling layers up, by their depth or by patterns.

use std::str::FromStr;

use opmeter_model::Name;

/// The group of the ops that no pattern matches.
const OTHER: &str = "(other)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rollup {
    /// Keeps so many parts of each layer's path.
    Depth(usize),
    /// An op goes to the first that matches.
    Patterns(Vec<Pattern>),
}

/// `LABEL=ONE|ANOTHER`, or just the alternatives. `*` is any text, and `#` a number that the label keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    label: String,
    alternatives: String,
}

impl FromStr for Rollup {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pattern = |text: &str| {
            let (label, alternatives) = text.split_once('=').unwrap_or((text, text));
            let is_whole = !label.is_empty() && !alternatives.split('|').any(str::is_empty);
            is_whole.then(|| Pattern { label: label.into(), alternatives: alternatives.into() })
        };
        match text.parse() {
            Ok(0) => None,
            Ok(depth) => Some(Self::Depth(depth)),
            Err(_) => text.split(',').map(str::trim).map(pattern).collect::<Option<_>>().map(Self::Patterns),
        }
        .ok_or("expected a depth above 0, or patterns such as attn,ffn=mlp|dense or blk.#")
    }
}

impl Rollup {
    /// The group of an op. Patterns try the name of one that has no layer.
    pub(super) fn group(&self, layer: Option<&Name>, name: &Name) -> Option<Name> {
        match self {
            Self::Depth(depth) => Some(ancestor(layer?.as_bytes(), *depth).into()),
            Self::Patterns(patterns) => {
                let label = patterns.iter().find_map(|one| one.label_for(layer.unwrap_or(name).as_bytes()));
                Some(label.map_or(OTHER.into(), Name::from))
            }
        }
    }
}

impl Pattern {
    fn label_for(&self, text: &[u8]) -> Option<String> {
        self.alternatives.split('|').find_map(|alternative| {
            let (mut rest, mut numbers) = (text, Vec::new());
            for piece in alternative.split('*') {
                let kept = numbers.len();
                rest = (0..=rest.len()).find_map(|at| {
                    numbers.truncate(kept);
                    after(piece.as_bytes(), &rest[at..], &mut numbers)
                })?;
            }
            let fill =
                |label: String, number: &&[u8]| label.replacen('#', &String::from_utf8_lossy(number), 1);
            Some(numbers.iter().fold(self.label.clone(), fill))
        })
    }
}

/// What follows `piece`, if `text` starts with it.
fn after<'t>(piece: &[u8], mut text: &'t [u8], numbers: &mut Vec<&'t [u8]>) -> Option<&'t [u8]> {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    for wanted in piece {
        let length = match wanted {
            b'#' => digits(text),
            _ => text.first()?.eq_ignore_ascii_case(wanted).into(),
        };
        let (matched, rest) = text.split_at(Some(length).filter(|&length| length > 0)?);
        numbers.extend((*wanted == b'#').then_some(matched));
        text = rest;
    }
    // `layer.1` is not the start of `layer.12`.
    (!piece.last().is_some_and(u8::is_ascii_digit) || digits(text) == 0).then_some(text)
}

/// The first `depth` parts of a layer. They end at a `/` or, in a layer that has none, at a `.`.
pub(super) fn ancestor(layer: &[u8], depth: usize) -> &[u8] {
    let separator = if layer.contains(&b'/') { b'/' } else { b'.' };
    let mut ends = (1..layer.len()).filter(|&at| layer[at] == separator);
    &layer[..ends.nth(depth.saturating_sub(1)).unwrap_or(layer.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_goes_to_its_ancestor_or_to_the_first_pattern_that_matches() {
        let cases = [
            ("3", "encoder.layer.10.attention.self", "encoder.layer.10"),
            ("2", "net/torch.nn.Block_1/attn", "net/torch.nn.Block_1"),
            ("9", "blk.0", "blk.0"),
            ("attention,ffn=intermediate|output", "layer.0.Attention.output", "attention"),
            ("attention,ffn=intermediate|output", "layer.0.output.dense", "ffn"),
            ("attention,ffn=intermediate|output", "embeddings", OTHER),
            ("layer.#", "encoder.layer.norm.layer.12.output", "layer.12"),
            ("stage # block #=s#/*b#", "net/s2/x/b31/conv", "stage 2 block 31"),
            ("layer.1", "layer.12.output", OTHER),
            ("layer.*.self", "layer.12.attention.self.key", "layer.*.self"),
        ];
        for (rollup, layer, group) in cases {
            let found = rollup.parse::<Rollup>().unwrap().group(Some(&layer.into()), &"op".into());
            assert_eq!(found, Some(group.into()), "{rollup}");
        }
        assert_eq!("gelu".parse::<Rollup>().unwrap().group(None, &"BiasGelu".into()), Some("gelu".into()));
        assert_eq!(Rollup::Depth(1).group(None, &"a.b".into()), None);
        for bad in ["0", "", "a,,b", "a=", "=a", "a|"] {
            assert!(bad.parse::<Rollup>().is_err(), "{bad}");
        }
    }
}
