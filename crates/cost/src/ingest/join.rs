//! Joining a trace, which knows instructions only by name, to the module that ran.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use opmeter_model::{Error, Result};
use opmeter_model::{Graph, GraphKey, Kind, Loss, Name, OpId, OpInfo, Profile, RowKey};

/// The instructions that can be timed, by name, each with its graph.
type Instructions<'a> = BTreeMap<&'a Name, (i64, &'a OpInfo)>;

/// The category of a GPU's op that a trace knows only by its kernel's name, as in a command buffer.
pub const KERNEL: &str = "kernel";

/// What XLA calls the kernel that it makes for an instruction.
pub fn kernel_name(instruction: &Name) -> Name {
    let bytes =
        instruction.as_bytes().iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte } else { b'_' });
    bytes.collect::<Vec<u8>>()[..].into()
}

/// Moves the rows of `module` into its graphs, which are given in index order, and describes them.
/// If the two do not belong together, the profile is left as it was.
pub fn join_module(profile: &mut Profile, module: &Name, graphs: &[Graph]) -> Result<()> {
    let running = running_graphs(graphs);
    let mut instructions = Instructions::new();
    for (&index, graph) in &running {
        instructions.extend(graph.ops.values().filter_map(|op| Some((op.name.as_ref()?, (index, op)))));
    }
    let kernels = kernels(profile, module);
    let mut by_kernel = Instructions::new();
    for (name, &found) in &instructions {
        by_kernel.extend(kernels.get(&kernel_name(name)).map(|kernel| (kernel, found)));
    }
    instructions.extend(&by_kernel);
    check_match(profile, module, graphs, &instructions, &kernels)?;

    let mut traced = BTreeMap::new();
    for (_, graph) in profile.graphs.iter().filter(|(key, _)| key.model == *module) {
        for (id, op) in &graph.ops {
            traced.insert(id.clone(), (op.source.clone(), op.cost.clone()));
        }
    }
    let place = |key: &mut RowKey| {
        if let Some(&(graph, op)) = instruction_name(key, module).and_then(|name| instructions.get(name)) {
            (key.graph, key.name) = (Some(graph), op.name.clone());
            // The trace's own type for a fusion, such as `wrapped_tanh`, says more than its opcode.
            if let Some(opcode) = op.op_type.as_ref().filter(|opcode| opcode.as_bytes() != b"fusion") {
                key.op_type = opcode.clone();
            }
        }
    };
    for (mut key, row) in mem::take(&mut profile.rows) {
        place(Arc::make_mut(&mut key));
        profile.rows.entry(key).or_default().merge(&row);
    }
    profile.paths.iter_mut().for_each(|path| place(Arc::make_mut(&mut path.key)));
    let mut placed: BTreeMap<Arc<RowKey>, Arc<RowKey>> = BTreeMap::new();
    for event in &mut profile.timeline {
        let shared = placed.entry(event.key.clone()).or_insert_with(|| {
            let mut key = RowKey::clone(&event.key);
            place(&mut key);
            Arc::new(key)
        });
        event.key = shared.clone();
    }
    for (index, graph) in running {
        let describe = |op: &OpInfo| {
            let id = OpId::Name(op.name.clone()?);
            let mut op = op.clone();
            // A source that came with the trace stays, and so does a cost that the module does not give.
            if let Some((source, cost)) = traced.remove(&id) {
                op.source = source.or(op.source);
                if op.cost.flops.is_none() {
                    op.cost = cost;
                }
            }
            Some((id, op))
        };
        let ops = graph.ops.values().filter_map(describe).collect();
        let named = Graph { name: graph.name.clone(), is_entry: graph.is_entry, ops };
        profile.graphs.insert(GraphKey::new(module.clone(), Some(index)), named);
    }
    let shared_kernels = by_kernel.values().filter_map(|(_, op)| op.name.as_ref()).collect();
    spread_costs_over_spans(profile, module, &shared_kernels);
    Ok(())
}

fn kernels(profile: &Profile, module: &Name) -> BTreeSet<Name> {
    let ops = profile.graphs.iter().filter(|(key, _)| key.model == *module).flat_map(|(_, graph)| &graph.ops);
    let kernels =
        ops.filter(|(_, op)| op.category.as_ref().is_some_and(|it| it.as_bytes() == KERNEL.as_bytes()));
    kernels.filter_map(|(id, _)| if let OpId::Name(name) = id { Some(name.clone()) } else { None }).collect()
}

/// Some instructions leave several spans each time they run: a sort, say, first copies its input.
/// Each span is a call in the reports, so it gets a share of the cost. Those in `whole` are known only by a
/// kernel, which identical instructions share, so each of their spans does all the work.
fn spread_costs_over_spans(profile: &mut Profile, module: &Name, whole: &BTreeSet<&Name>) {
    // One description serves every phase, variant and device, so their spans are counted together.
    let mut counts: BTreeMap<(Option<i64>, &Name, bool), u64> = BTreeMap::new();
    for (key, row) in &profile.rows {
        if let Some(name) = instruction_name(key, module) {
            let count = counts.entry((key.graph, name, !key.device.is_empty())).or_default();
            *count = count.saturating_add(row.count());
        }
    }
    let mut executions: BTreeMap<(Option<i64>, bool), u64> = BTreeMap::new();
    for (&(graph, _, is_on_device), &count) in &counts {
        let fewest = executions.entry((graph, is_on_device)).or_insert(u64::MAX);
        *fewest = count.min(*fewest);
    }
    let runs = profile.runs.iter().filter(|(key, _)| key.model == *module);
    let runs = runs.map(|(_, runs)| runs.time.series.count).reduce(u64::saturating_add);
    let is_cut_short = profile.losses.contains_key(Loss::TruncatedTrace.key());
    for (&(index, name, is_on_device), &count) in &counts {
        // The host only launches an instruction that a device runs.
        if (!is_on_device && counts.contains_key(&(index, name, true))) || whole.contains(name) {
            continue;
        }
        let Some(graph) = profile.graphs.get_mut(&GraphKey::new(module.clone(), index)) else { continue };
        let Some(op) = graph.ops.get_mut(&OpId::Name(name.clone())) else { continue };
        let mut executions = executions[&(index, is_on_device)];
        let is_sort = op.op_type.as_ref().is_some_and(|opcode| opcode.as_bytes() == b"sort");
        // A program that only sorts has no other instruction to go by. One run may use several devices.
        if graph.is_entry && is_sort && !is_on_device {
            executions = runs.map_or(executions, |runs| runs.min(executions));
        }
        let spans = if is_cut_short {
            // The instructions before the cut ran once more than the rest, so counts tell little.
            Some(2).filter(|_| is_sort && count / 2 >= executions)
        } else {
            count.checked_div(executions).filter(|_| count % executions == 0)
        };
        if let Some(spans @ 2..) = spans {
            for figure in [&mut op.cost.flops, &mut op.cost.transcendentals, &mut op.cost.bytes] {
                *figure = figure.map(|whole| whole / spans);
            }
            op.cost.optimal_seconds = op.cost.optimal_seconds.map(|whole| whole / spans as f64);
        }
    }
}

fn instruction_name<'a>(key: &'a RowKey, module: &Name) -> Option<&'a Name> {
    key.name.as_ref().filter(|_| key.kind == Kind::Op && key.index.is_none() && key.model == *module)
}

/// The entry and what it calls. The insides of fusions and reducers never run by themselves.
fn running_graphs(graphs: &[Graph]) -> BTreeMap<i64, &Graph> {
    let mut running = BTreeMap::new();
    let mut waiting: Vec<i64> =
        (0..).zip(graphs).filter(|(_, graph)| graph.is_entry).map(|(index, _)| index).collect();
    while let Some(index) = waiting.pop() {
        if let Some(graph) = graphs.get(index as usize)
            && running.insert(index, graph).is_none()
        {
            waiting.extend(graph.ops.values().flat_map(|op| &op.calls));
        }
    }
    running
}

fn check_match(
    profile: &Profile,
    module: &Name,
    graphs: &[Graph],
    instructions: &Instructions,
    kernels: &BTreeSet<Name>,
) -> Result<()> {
    let mismatch =
        |why: String| Err(Error::InvalidData(format!("the module does not belong with the trace: {why}")));
    let traced: BTreeSet<&Name> =
        profile.rows.keys().filter_map(|key| instruction_name(key, module)).collect();
    if traced.is_empty() {
        let others = profile
            .rows
            .keys()
            .filter(|key| !key.model.is_empty() && instruction_name(key, &key.model).is_some());
        return mismatch(match list(others.map(|key| &key.model).collect()) {
            Some(others) => format!("it is named {module}, and the trace ran {others}"),
            None => "the trace has no HLO instructions".to_owned(),
        });
    }
    // A library names its own kernels.
    let is_stranger = |name: &&Name| !instructions.contains_key(name) && !kernels.contains(name);
    if let Some(strangers) = list(traced.iter().copied().filter(is_stranger).collect()) {
        return mismatch(format!(
            "it lacks {strangers}, which {module} ran; give the optimized module, from compiled.as_text()"
        ));
    }
    // Different programs often share a name, and one can have all the instructions of another.
    let entry = graphs.iter().filter(|graph| graph.is_entry).flat_map(|graph| graph.ops.values());
    let absent = entry
        .filter(|op| always_shows(op))
        .filter_map(|op| op.name.as_ref())
        .filter(|name| !traced.contains(name));
    match list(absent.collect()) {
        Some(absent) if kernels.is_empty() && !profile.losses.contains_key(Loss::TruncatedTrace.key()) => {
            mismatch(format!("its entry computation has {absent}, which {module} never ran"))
        }
        _ => Ok(()),
    }
}

/// Whether an instruction does work that the runtime cannot skip or hide.
fn always_shows(op: &OpInfo) -> bool {
    let is_kernel = op
        .op_type
        .as_ref()
        .is_some_and(|opcode| matches!(opcode.as_bytes(), b"fusion" | b"dot" | b"convolution"));
    is_kernel && (op.cost.flops > Some(0) || op.cost.transcendentals > Some(0))
}

fn list(names: BTreeSet<&Name>) -> Option<String> {
    const MOST_LISTED: usize = 5;
    let listed = names.iter().take(MOST_LISTED).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => None,
        1..=MOST_LISTED => Some(listed),
        all => Some(format!("{listed} and {} more", all - MOST_LISTED)),
    }
}
