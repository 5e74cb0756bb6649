//! Call paths as stacks of named frames, for `folded` and `pprof`.

use std::fmt::Write;

use super::is_kept;
use crate::query::ViewOptions;
use opmeter_model::{CallPath, Profile, RowKey};

/// The paths of the chosen phase that pass the filters.
pub fn chosen<'a>(
    profile: &'a Profile,
    view: &'a ViewOptions,
) -> impl Iterator<Item = (usize, &'a CallPath)> {
    let is_chosen = |key: &RowKey| key.phase == view.phase && is_kept(profile, key, view);
    profile.paths.iter().enumerate().filter(move |(_, path)| is_chosen(&path.key))
}

/// The positions of a path and its ancestors, innermost first.
pub fn ancestry(profile: &Profile, position: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(position), |&at| profile.paths[at].parent.map(|parent| parent as usize))
}

/// One printable name for each path: `run`, `CONV_2D #3`, `ADD #1:0 gate/add` or `dce`, with the
/// model in front where it is not the parent's.
pub fn frame_names(profile: &Profile) -> Vec<String> {
    let frame_name = |CallPath { parent, key, .. }: &CallPath| {
        let inherits_model =
            parent.is_some_and(|parent| profile.paths[parent as usize].key.model == key.model);
        let mut text =
            if inherits_model || key.model.is_empty() { String::new() } else { format!("{}: ", key.model) };
        let name = profile.display_name(key);
        // `ynn_fusion.4` says its type already.
        let has_type = key.index.is_none() && name.as_bytes().starts_with(key.op_type.as_bytes());
        let _ = match if has_type { name } else { &key.op_type } {
            head if head.is_empty() => write!(text, "(unnamed)"),
            head => write!(text, "{head}"),
        };
        let _ = match (key.graph, key.index) {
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
