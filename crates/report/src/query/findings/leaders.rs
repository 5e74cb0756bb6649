//! Where most of the time goes.

use super::{MOST_NAMED, Part, Scale, summed, total};
use crate::layout::mention::{NAME_IN_PROSE, in_prose, mention};
use crate::layout::{names, table, units};
use crate::query::layers::ancestor;
use crate::query::{Section, largest_first};
use opmeter_model::Name;

/// "Most" is over this share.
const MOST: f64 = 0.5;
/// The leaders must hold this many times an even share. Otherwise the time is just spread out.
const LEAD: f64 = 1.5;
/// How far down a layer's path its block's number is looked for.
const DEEPEST_BLOCK: usize = 8;
/// The most of a name that is copied, since a format that streams its rows has little memory for that.
const LONGEST_NAME: usize = 200;

pub(super) fn layers(scale: &Scale) -> Vec<Part> {
    scale.parts(&|row| row.info?.layer.clone())
}

/// The fewest of `parts` that hold most of the time, if they stand out from the rest.
fn leaders<'p>(scale: &Scale, parts: &'p [Part]) -> Option<&'p [Part]> {
    let mut held = 0.0;
    let count = 1 + parts.iter().position(|part| {
        held += scale.fraction(part.time);
        held > MOST
    })?;
    let even = scale.fraction(total(parts)) * count as f64 / parts.len() as f64;
    (held >= LEAD * even).then_some(&parts[..count])
}

fn hold(scale: &Scale, leaders: &[Part], of: usize, noun: &str, names: Vec<String>) -> String {
    let (of, amount) = (units::counted(of as u64, noun), scale.amount(total(leaders)));
    match leaders.len() {
        1 => format!("1 of {of} holds {amount}: {}.", names[0]),
        count => {
            let list = scale.list(leaders, &mut names.into_iter());
            format!("{} of {of} hold {amount}: {list}.", units::count(count as u64))
        }
    }
}

/// Beside a sentence on blocks, a long list would add nothing.
pub(super) fn top_layers(scale: &Scale, layers: Vec<Part>, has_blocks: bool) -> Option<String> {
    let leaders = leaders(scale, &layers).filter(|leaders| !has_blocks || leaders.len() <= MOST_NAMED)?;
    Some(hold(scale, leaders, layers.len(), "layer", apart(&layers)))
}

/// The names of the first few, and of enough others to tell them from.
fn apart(parts: &[Part]) -> Vec<String> {
    let whole: Vec<String> = parts
        .iter()
        .take(10 * MOST_NAMED)
        .map(|part| table::shorten(&part.name.to_string(), LONGEST_NAME))
        .collect();
    names::shorten_apart(&Vec::from_iter(whole.iter().map(String::as_str)), NAME_IN_PROSE)
}

/// For a model whose layers say nothing, and for passes and spans.
pub(super) fn top_rows(scale: &Scale, has_layers: bool) -> Option<String> {
    if has_layers {
        return None;
    }
    let rows = largest_first(scale.rows.clone(), |row| scale.time(row).ns as u64);
    let blank = Part::default();
    let parts = Vec::from_iter(rows.iter().map(|row| Part { time: scale.time(row), ..blank.clone() }));
    let names = rows.iter().take(MOST_NAMED).map(|row| mention(row)).collect();
    Some(hold(scale, leaders(scale, &parts)?, rows.len(), scale.section.noun(), names))
}

pub(super) fn top_type(scale: &Scale) -> Option<String> {
    let types = scale.parts(&|row| (scale.section == Section::Ops).then(|| row.key().op_type.clone()));
    let top =
        types.first().filter(|top| types.len() > 1 && top.rows > 1 && scale.fraction(top.time) > MOST)?;
    let (ops, name) = (units::counted(top.rows, "op"), in_prose(&top.name));
    Some(format!("{ops} of the type {name} hold {}.", scale.amount(top.time)))
}

/// Layers such as `encoder.layer.3.attention.self`: numbered blocks, summed by the part after the number.
pub(super) fn blocks(scale: &Scale, layers: &[Part]) -> Option<String> {
    (1..=DEEPEST_BLOCK).find_map(|depth| {
        let renamed = |layers: &[Part], name: &dyn Fn(&[u8]) -> Option<Name>| {
            summed(
                &mut layers.iter().filter_map(|one| Some(Part { name: name(one.name.as_bytes())?, ..*one })),
            )
        };
        let stem = |layer: &[u8]| {
            let block = ancestor(layer, depth);
            let stem = without_number(block);
            (stem.len() < block.len() && block.len() <= LONGEST_NAME).then(|| Name::from(stem))
        };
        let family =
            renamed(layers, &stem).into_iter().next().filter(|top| scale.fraction(top.time) > MOST)?;
        let block = |layer: &[u8]| (stem(layer)? == family.name).then(|| Name::from(ancestor(layer, depth)));
        let parts = renamed(layers, &|layer| {
            let part = ancestor(layer, depth + 1).get(block(layer)?.as_bytes().len() + 1..)?;
            // Keras numbers the layers of one kind through the whole model: `dense_7`.
            let kind = without_number(part).strip_suffix(b"_");
            (part.len() <= LONGEST_NAME).then(|| kind.unwrap_or(part).into())
        });
        let count = renamed(layers, &block).len();
        (count > 1 && parts.len() > 1 && scale.fraction(total(&parts)) > MOST).then(|| {
            let (name, amount) = (in_prose(&family.name), scale.amount(family.time));
            let list = scale.list(&parts, &mut apart(&parts).into_iter());
            format!("{} blocks ({name}#) hold {amount}: {list}.", units::count(count as u64))
        })
    })
}

fn without_number(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1)]
}
