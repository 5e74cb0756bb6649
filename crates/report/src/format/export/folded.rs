//! `folded`: a line for each call path, with its self time in nanoseconds, as flame graph tools read.

use std::io::Write;

use super::{sampling_notes, stacks};
use crate::{Options, query};
use opmeter_model::{Profile, Result, Weights};

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let names: Vec<String> = stacks::frame_names(profile).iter().map(|name| escape(name)).collect();
    let weights = Weights::of(profile);
    for (position, path) in stacks::chosen(profile, &options.view).filter(|(_, path)| path.self_ns > 0) {
        let mut frames: Vec<&str> = stacks::ancestry(profile, position).map(|at| &*names[at]).collect();
        let device = stacks::device_frame(&path.key).map(|name| escape(&name));
        frames.extend(device.as_deref());
        frames.reverse();
        writeln!(out, "{} {}", frames.join(";"), Weights::scale(path.self_ns, weights.of_path(position)))?;
    }
    for (name, _, runs) in stacks::never_sampled(profile, &options.view) {
        writeln!(out, "{} {}", escape(&name), runs.total_ns)?;
    }
    // The format has no comments, but a frame with no time is drawn nowhere.
    let alarms = query::alarms(profile).into_iter().map(|alarm| alarm.message);
    for note in alarms.chain(sampling_notes(profile, &options.view)) {
        writeln!(out, "({}) 0", escape(&note))?;
    }
    Ok(())
}

/// The format has no quoting. A semicolon would split the frame, and a last word that is a number
/// would be taken for the first of a differential graph's two counts.
fn escape(name: &str) -> String {
    let name = name.trim().replace(';', ":");
    match name.rsplit_once(' ') {
        Some((head, last)) if last.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
            format!("{head}_{last}")
        }
        _ if name.is_empty() => "_".into(),
        _ => name,
    }
}
