//! Shortening names so that they keep what tells them apart.
//!
//! A name is cut between its words. It keeps its most telling word, and then as much as fits around that
//! word and at its two ends. Names that come out alike then also keep the word at which they part.

use super::table::{ELLIPSIS, shorten, width};
use opmeter_model::Distinct;

/// A word that cannot be shown whole is cut into pieces of this many characters.
const PIECE: usize = 4;
/// How often names that came out alike are given one more word.
const ROUNDS: usize = 6;
/// Converters put this between the names of ops that they fused. Text does not grow across it, since
/// half of another op's name only misleads.
const FUSED: char = ';';

/// So many bytes of names are compared at a time, and each takes up to so many bytes of memory meanwhile.
pub const BATCH_BYTES: usize = 1 << 18;
pub const MEMORY_PER_BYTE: usize = 50;

/// Each name in at most `room` columns. Names that differ stay different, if the room allows it.
pub fn shorten_apart(mut names: &[&str], room: usize) -> Vec<String> {
    let mut short = Vec::new();
    while !names.is_empty() {
        let mut bytes = 0;
        let fits = |name: &&&str| {
            bytes += name.len();
            bytes <= BATCH_BYTES
        };
        let (batch, rest) = names.split_at(names.iter().take_while(fits).count().max(1));
        if batch[0].len() > BATCH_BYTES || batch.iter().all(|name| width(name) <= room) {
            short.extend(batch.iter().map(|name| shorten(name, room)));
        } else {
            short.extend(shorten_batch(batch, room));
        }
        names = rest;
    }
    short
}

fn shorten_batch(names: &[&str], room: usize) -> Vec<String> {
    let mut distinct = Distinct::default();
    let positions: Vec<usize> = names.iter().map(|&name| distinct.insert_full(name).0).collect();
    let mut cuts = weigh(&distinct, room);
    for round in 0..=ROUNDS {
        let mut texts = Distinct::default();
        let mut alike: Vec<Vec<usize>> = Vec::new();
        for (at, cut) in cuts.iter().enumerate() {
            let position = texts.insert_full(cut.text.as_str()).0;
            alike.resize(texts.len(), Vec::new());
            alike[position].push(at);
        }
        if alike.len() == cuts.len() || round == ROUNDS {
            break;
        }
        for group in alike.iter().filter(|group| group.len() > 1) {
            let word = |name: usize, at: usize| cuts[name].words.get(at).map(|word| word.text);
            let differs = |&at: &usize| group.iter().any(|&name| word(name, at) != word(group[0], at));
            let Some(fork) = (0..=cuts[group[0]].words.len()).find(differs) else { continue };
            for &name in group {
                let cut = &mut cuts[name];
                cut.forks.push(fork.min(cut.words.len().saturating_sub(1)));
                cut.fit(room);
            }
        }
    }
    positions.into_iter().map(|at| cuts[at].text.clone()).collect()
}

struct Word<'a> {
    /// With the punctuation that follows it.
    text: &'a str,
    /// How many of the names have it.
    names: usize,
}

struct Cut<'a> {
    whole: &'a str,
    words: Vec<Word<'a>>,
    /// The word that it has most often for the number of names that have it, unless all do.
    telling: Option<usize>,
    /// The words at which it parts from names that came out like it.
    forks: Vec<usize>,
    text: String,
}

fn weigh<'a>(names: &Distinct<&'a str>, room: usize) -> Vec<Cut<'a>> {
    let mut stems = Distinct::default();
    // For each stem: how many names have it, the last of those, and how often that one has it.
    let mut uses: Vec<(usize, usize, usize)> = Vec::new();
    let mut split = Vec::new();
    for (number, &name) in names.iter().enumerate() {
        let mut list = Vec::new();
        for (text, is_piece) in words(name, room) {
            let stem = stems.insert_full(text.trim_end_matches(|c| !is_letter(c))).0;
            uses.resize(stems.len(), (0, usize::MAX, 0));
            let (count, last, times) = uses[stem];
            uses[stem] = if last == number { (count, last, times + 1) } else { (count + 1, number, 1) };
            list.push((text, (!is_piece).then_some(stem), uses[stem].2));
        }
        split.push(list);
    }
    let mut cuts = Vec::new();
    for (&whole, list) in names.iter().zip(split) {
        let mut cut = Cut { whole, words: Vec::new(), telling: None, forks: Vec::new(), text: String::new() };
        let mut best = 0.0;
        for (text, stem, times) in list {
            let count = stem.map_or(names.len(), |stem| uses[stem].0);
            let worth = times as f64 / count as f64;
            if count < names.len() && worth >= best {
                (best, cut.telling) = (worth, Some(cut.words.len()));
            }
            cut.words.push(Word { text, names: count });
        }
        cut.fit(room);
        cuts.push(cut);
    }
    cuts
}

fn is_letter(c: char) -> bool {
    !c.is_ascii() || c.is_ascii_alphanumeric() || matches!(c, '_' | '\\' | '{' | '}')
}

/// A word that cannot be shown whole is split at its underscores, and failing that into pieces, which the
/// flag marks.
fn words(name: &str, room: usize) -> Vec<(&str, bool)> {
    let is_long = |word: &str| width(word) + 2 * ELLIPSIS.len() > room;
    let mut words = Vec::new();
    split(name, &|c| !is_letter(c), &mut |word| {
        let has_parts = is_long(word);
        split(word, &|c| has_parts && c == '_', &mut |mut rest| {
            let has_pieces = is_long(rest);
            while !rest.is_empty() {
                let end =
                    rest.char_indices().nth(PIECE).filter(|_| has_pieces).map_or(rest.len(), |end| end.0);
                words.push((&rest[..end], has_pieces));
                rest = &rest[end..];
            }
        });
    });
    words
}

/// A part ends with its separators. A number stays with the part before it, as in `layer.3`.
fn split<'t>(text: &'t str, is_separator: &dyn Fn(char) -> bool, take: &mut dyn FnMut(&'t str)) {
    let (mut start, mut is_between) = (0, false);
    for (at, c) in text.char_indices() {
        if is_between && !is_separator(c) && !c.is_ascii_digit() && !text[start..at].chars().all(is_separator)
        {
            take(&text[start..at]);
            start = at;
        }
        is_between = is_separator(c);
    }
    take(&text[start..]);
}

impl Cut<'_> {
    fn fit(&mut self, room: usize) {
        if width(self.whole) <= room {
            self.text = self.whole.to_owned();
            return;
        }
        let count = self.words.len();
        let mut is_kept = vec![false; count];
        let mut used = ELLIPSIS.len();
        let mut keep = |at: usize| {
            // A word splits a gap in two, shortens it or closes it.
            let is_gap = |beside: usize| usize::from(is_kept.get(beside) == Some(&false));
            let gaps = is_gap(at.wrapping_sub(1)) + is_gap(at + 1);
            let longer = used + width(self.words[at].text) + gaps * ELLIPSIS.len() - ELLIPSIS.len();
            let fits = !is_kept[at] && longer <= room;
            if fits {
                (is_kept[at], used) = (true, longer);
            }
            fits
        };
        // The words that may be kept next, each with its distance from where that stretch of text began.
        let mut next = vec![(count - 1, 1), (0, 1)];
        let mut seeds = self.forks.iter().copied().chain(self.telling);
        loop {
            let (at, distance) = if let Some(seed) = seeds.next() {
                (seed, 0)
            } else {
                let rank = |&at: &usize| (self.words[next[at].0].names, next[at].1);
                let Some(best) = (0..next.len()).min_by_key(rank) else { break };
                next.remove(best)
            };
            if keep(at) {
                let joins = |left: usize| left < count - 1 && !self.words[left].text.ends_with(FUSED);
                next.extend(joins(at).then_some((at + 1, distance + 1)));
                next.extend(joins(at.wrapping_sub(1)).then(|| (at - 1, distance + 1)));
            }
        }
        self.text.clear();
        for (at, word) in self.words.iter().enumerate() {
            if is_kept[at] {
                let is_last = is_kept.get(at + 1) == Some(&false);
                self.text += if is_last {
                    word.text.trim_end_matches(['.', '/', ';', ' ', ',', '(', '_'])
                } else {
                    word.text
                };
            } else if at == 0 || is_kept[at - 1] {
                self.text += ELLIPSIS;
            }
        }
        // Joined words can be wider than their parts, as an emoji's are.
        if !is_kept.contains(&true) || width(&self.text) > room {
            self.text = shorten(self.whole, room);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn apart(names: &[String], room: usize) -> Vec<String> {
        let short = shorten_apart(&Vec::from_iter(names.iter().map(String::as_str)), room);
        assert!(short.iter().all(|name| width(name) <= room), "{short:#?}");
        assert_eq!(BTreeSet::from_iter(&short).len(), BTreeSet::from_iter(names).len(), "{short:#?}");
        short
    }

    #[test]
    fn a_fused_op_keeps_its_own_layer() {
        let name = |n: usize| {
            let (own, after) = (format!("model/depthwise_conv2d_{n}"), 2 * n + 1);
            format!(
                "model/activation_{after}/Relu;model/batch_normalization_{after}/FusedBatchNormV3;{own}/depthwise;\
                 {own}/BiasAdd;model/depthwise_conv2d_11/depthwise;{own}/BiasAdd/ReadVariableOp/resource1"
            )
        };
        let names = Vec::from_iter((0..11).map(name));
        for room in [24, 32, 60] {
            for (n, short) in apart(&names, room).iter().enumerate() {
                assert!(short.contains(&format!("depthwise_conv2d_{n}")), "{short}");
            }
        }
    }

    #[test]
    fn a_transformer_keeps_its_block_and_its_part() {
        let parts = ["attention.self.query", "attention.output.dense", "output.dense", "intermediate.dense"];
        let block = |n| parts.map(|part| format!("text_model.backbone.encoder.layer.{n}.{part}"));
        let names = Vec::from_iter((0..12).flat_map(block));
        assert_eq!(apart(&names, 32)[12], "..layer.3.attention.self.query");
        for room in 24..60 {
            apart(&names, room);
        }
    }

    #[test]
    fn one_long_word_keeps_the_place_where_it_differs() {
        let names = ["Foo", "Bar"].map(|class| format!("_ZN{0}3{class}{0}Ev", "4llvm6detail".repeat(9)));
        assert!(apart(&names, 24).iter().all(|short| short.starts_with("_ZN4")));
    }

    #[test]
    fn what_fits_stays_whole_and_equal_names_stay_equal() {
        let names = ["stem", "a/long/path/to/one/op", "", "a/long/path/to/one/op"].map(String::from);
        assert_eq!(apart(&names, 21), names);
        let short = apart(&names, 12);
        assert_eq!((short[0].as_str(), short[2].as_str(), &short[1]), ("stem", "", &short[3]));
    }
}
