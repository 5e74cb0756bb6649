//! Call paths as stacks of named frames, for `folded` and `pprof`.

use std::fmt::Write;

use super::is_kept;
use crate::layout::mention::is_drawn;
use crate::query::ViewOptions;
use opmeter_model::{CallPath, Kind, Name, Profile, RowKey, RunKey, Unsampled};

/// The paths of the chosen phase that pass the filters.
pub fn chosen<'a>(
    profile: &'a Profile,
    view: &'a ViewOptions,
) -> impl Iterator<Item = (usize, &'a CallPath)> {
    let is_chosen = |key: &RowKey| key.phase == view.phase && is_kept(profile, key, view);
    profile.paths.iter().enumerate().filter(move |(_, path)| is_chosen(&path.key))
}

/// A path's parent, unless that ran somewhere else: a device's time is no part of what launched it.
pub fn caller(profile: &Profile, path: &CallPath) -> Option<usize> {
    path.parent.map(|parent| parent as usize).filter(|&at| profile.paths[at].key.device == path.key.device)
}

/// The name of the frame that all of a device's stacks start with. The host has none.
pub fn device_frame(key: &RowKey) -> Option<String> {
    (!key.device.is_empty()).then(|| format!("[{}]", key.device))
}

/// The positions of a path and its callers, innermost first.
pub fn ancestry(profile: &Profile, position: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(position), |&at| caller(profile, &profile.paths[at]))
}

/// Like `net [decode]: `, to go in front of a frame.
pub fn owner(model: &Name, variant: &Name) -> String {
    match (model.is_empty(), variant.is_empty()) {
        (true, true) => String::new(),
        (false, true) => format!("{model}: "),
        (true, false) => format!("[{variant}]: "),
        (false, false) => format!("{model} [{variant}]: "),
    }
}

/// The chosen variants of which no run was sampled. They have no call paths, but their time is known,
/// so each gets one frame.
pub fn never_sampled<'a>(
    profile: &'a Profile,
    view: &'a ViewOptions,
) -> impl Iterator<Item = (String, &'a RunKey, Unsampled)> {
    let all = profile.runs.iter().filter(|(_, runs)| runs.unsampled.count > 0 && runs.sampled_count() == 0);
    all.filter_map(|(key, runs)| {
        let RunKey { model, variant, phase } = key.clone();
        let run = RowKey { phase, model, variant, ..RowKey::new(Kind::Run, "run") };
        let name = format!("{}run (not sampled)", owner(&key.model, &key.variant));
        (phase == view.phase && is_kept(profile, &run, view)).then_some((name, key, runs.unsampled))
    })
}

/// One printable name for each path: `run`, `CONV_2D #3`, `ADD #1:0 gate/add` or `dce`, with the
/// model and variant in front where they are not the caller's.
pub fn frame_names(profile: &Profile) -> Vec<String> {
    let frame_name = |path: &CallPath| {
        let key = &path.key;
        let outer = caller(profile, path).map(|at| &profile.paths[at].key);
        let inherits = outer.is_some_and(|outer| outer.model == key.model && outer.variant == key.variant);
        let mut text = if inherits { String::new() } else { owner(&key.model, &key.variant) };
        let name = profile.display_name(key);
        // `ynn_fusion.4` says its type already.
        let has_type = key.index.is_none() && name.as_bytes().starts_with(key.op_type.as_bytes());
        let _ = match if has_type { name } else { &key.op_type } {
            head if head.is_empty() => write!(text, "(unnamed)"),
            head => write!(text, "{head}"),
        };
        let _ = match (key.graph, key.index.filter(|&index| !is_drawn(index))) {
            (None | Some(0), Some(index)) => write!(text, " #{index}"),
            (Some(graph), Some(index)) => write!(text, " #{graph}:{index}"),
            (_, None) => Ok(()),
        };
        if !has_type && *name != key.op_type {
            let _ = write!(text, " {name}");
        }
        text
    };
    profile.paths.iter().map(frame_name).collect()
}
