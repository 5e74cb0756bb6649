//! What each line is, by its name and its process's.

use std::collections::BTreeSet;

use crate::labels::Role;
use crate::trace::Trace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    /// A thread of the host.
    Thread,
    /// A GPU's kernels and copies.
    Stream,
    /// A TPU's instructions.
    Ops,
    /// A TPU's executions of whole programs.
    Modules,
    /// The steps of a device that has no line of modules.
    Steps,
    /// The spans of a kind of device that is not known.
    Spans,
    /// Another picture of time that some other line has.
    View,
    /// Something that a TPU does beside its instructions, and that is not known.
    Unread,
}

/// XProf derives most of these. `Async XLA Ops` run from a `-start` to its `-done`, which are both ops.
const VIEWS: [&str; 20] = [
    "Async XLA Ops",
    "CUPTI overhead",
    "Command Buffers",
    "Framework Name Scope",
    "Framework Ops",
    "Host Offload Ops",
    "Launch Stats",
    "Source code",
    "Sparse Core Modules",
    "Sparse Core Steps",
    "Sparse Core Syncs",
    "Steps",
    "Tensor Core Sync Flag",
    "TensorFlow Name Scope",
    "TensorFlow Ops",
    "XLA Modules",
    "XLA Ops",
    "XLA TraceMe",
    "_counters_",
    "Async Sparse Core Ops",
];

/// Puts each track on its device, and says what it is. `None` if the processes are not XLA's.
pub fn classify(trace: &mut Trace) -> Option<Vec<Line>> {
    let tracks = &mut trace.tracks;
    let is_xlas =
        |name: &str| ["/host:", "/device:", "/gpu:", "/cpu:"].iter().any(|part| name.contains(part));
    // Our own export of such a trace keeps the names of its processes.
    let is_ours = trace.labels.all().iter().any(|label| label.role == Role::Exact);
    if is_ours || !tracks.process_names.values().any(|name| is_xlas(&name.to_text())) {
        return None;
    }
    let processes_with = |start: &str| -> BTreeSet<u64> {
        let lines = tracks.all.iter().filter(|track| track.name.as_bytes().starts_with(start.as_bytes()));
        lines.map(|track| track.id.process).collect()
    };
    let [with_streams, with_ops, with_modules] = ["Stream", "XLA Ops", "XLA Modules"].map(processes_with);
    let with_sparse_ops = processes_with("Sparse Core Ops");

    let mut lines = Vec::new();
    for track in &mut tracks.all {
        let (id, name) = (track.id.process, track.name.to_text());
        let process = tracks.process_names.get(&id).map(|name| name.to_text()).unwrap_or_default();
        // Each stream can have derived lines of its own.
        let name = name.split(" - from #").next().unwrap_or_default();
        let (line, device) = match (process.strip_suffix(" Compute"), device_of(&process)) {
            (Some(process), _) => in_timeline(process),
            (None, None) => (if VIEWS.contains(&name) { Line::View } else { Line::Thread }, None),
            (None, Some(device)) => {
                let has_instructions =
                    [&with_ops, &with_modules, &with_sparse_ops].iter().any(|set| set.contains(&id));
                let has_streams =
                    with_streams.contains(&id) || (device.starts_with("GPU") && !has_instructions);
                let line = match name {
                    "XLA Ops" | "Sparse Core Ops" if !has_streams => Line::Ops,
                    "XLA Modules" if !has_streams => Line::Modules,
                    "Steps" if has_streams || !with_modules.contains(&id) => Line::Steps,
                    _ if VIEWS.contains(&name) => Line::View,
                    _ if has_streams => Line::Stream,
                    _ if has_instructions => Line::Unread,
                    _ => Line::Spans,
                };
                (line, Some(device.to_owned()))
            }
        };
        track.device = device.map(Into::into);
        lines.push(line);
    }
    Some(lines)
}

/// `GPU:0`, from a name such as `worker1 /device:GPU:0 (pid 1)`.
fn device_of(process: &str) -> Option<&str> {
    let device = process.split_once("/device:")?.1.split(" (pid ").next()?;
    Some(device).filter(|device| !device.is_empty() && !device.starts_with("CPU:"))
}

/// TensorFlow's timeline has a process for each stream, and repeats their events in two more. The process
/// that is named for the GPU itself has the host's time in scheduling its ops.
fn in_timeline(process: &str) -> (Line, Option<String>) {
    if process.ends_with("/stream:all") || process.ends_with("/memcpy") || process.ends_with("/host:CPU") {
        return (Line::View, None);
    }
    match process.split_once("/stream:") {
        Some((device, _)) => {
            (Line::Stream, Some(format!("GPU:{}", device.rsplit(':').next().unwrap_or_default())))
        }
        None => (Line::Thread, None),
    }
}
