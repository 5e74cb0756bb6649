//! The analysis object.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use super::map::opmeter_cost_map;
use super::module::opmeter_module;
use super::op::opmeter_module_op;
use super::results::{opmeter_estimate, opmeter_op_cost};
use super::{answered, locked};
use crate::ffi::args::{self, Growable, position};
use crate::ffi::context::{opmeter_context, recorder};
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::analytic::opcodes::Opcodes;
use opmeter_cost::analytic::{self, Costs, OpCost};
use opmeter_cost::map::CostMap;
use opmeter_cost::module::{Module, Op};
use opmeter_cost::schedule::{self, Weight};
use opmeter_cost::{Convention, annotate, heuristic, ingest};
use opmeter_model::{Error, Result};
use opmeter_model::{GraphKey, Name, OpId, Peaks};

/// Exact integers, loops multiplied by their trip counts, and what is unknown kept out of sums.
pub const OPMETER_CONVENTION_EXACT: u32 = 0;
/// The numbers of XLA's HloCostAnalysis and TFRT's CostAnalysis, faults included.
pub const OPMETER_CONVENTION_XLA: u32 = 1;

/// Work out heuristic and measured costs, for opmeter_analysis_get_cost.
pub const OPMETER_ANALYSIS_HEURISTIC: u32 = 1;
/// Work out flops and bytes, for opmeter_analysis_get_estimate.
pub const OPMETER_ANALYSIS_ANALYTIC: u32 = 2;

/// How an analysis counts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_analysis_options {
    /// `sizeof(opmeter_analysis_options)`.
    pub struct_size: usize,
    /// An OPMETER_CONVENTION_ value.
    pub convention: u32,
    /// OPMETER_ANALYSIS_ bits that say which cost models to run. 0 is both.
    pub cost_models: u32,
    /// A rate for optimal times. A rate of 0 is left out, and with none there are no optimal times.
    pub flops_per_second: f64,
    /// A second such rate.
    pub transcendentals_per_second: f64,
    /// A third such rate.
    pub bytes_per_second: f64,
    /// Heuristic cost: what the types of ops that compute start with. Any other op costs the size of
    /// its graph's largest argument. The default is "tf."; an empty string takes in every op.
    pub dialect: opmeter_str,
    /// Heuristic cost: what a dimension of unknown extent counts as, such as the usual batch size.
    /// By default it counts as 1, and the cost is marked as a lower bound.
    pub unknown_extent: u64,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_analysis_options {}

/// Gives the heuristic cost of `op`, which lasts only for the call. `default_size` is the size of
/// its graph's largest argument. Returns OPMETER_OK, or OPMETER_ERROR_NOT_FOUND to leave the op to
/// the built-in rules; any other status fails the run. It may call back into the library.
pub type opmeter_heuristic_fn = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        op: *const opmeter_module_op,
        default_size: u64,
        cost: *mut u64,
    ) -> opmeter_status,
>;

/// Gives the analytic cost of `op`, with all that it calls. `estimate` arrives with no flops or
/// transcendentals, and with the bytes of all operands and results: change what differs, and its
/// `given` bits to match. Otherwise as opmeter_heuristic_fn.
pub type opmeter_analytic_fn = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        op: *const opmeter_module_op,
        estimate: *mut opmeter_estimate,
    ) -> opmeter_status,
>;

/// Cost models with their settings and the host's cost functions, and the results of their last run.
pub struct opmeter_analysis {
    convention: Convention,
    cost_models: u32,
    peaks: Peaks,
    dialect: Name,
    unknown_extent: Option<u64>,
    functions: Mutex<Vec<Registered>>,
    results: Mutex<Option<Arc<Results>>>,
}

/// Exactly one of the two functions is there.
#[derive(Clone)]
struct Registered {
    op_type: Name,
    heuristic: opmeter_heuristic_fn,
    analytic: opmeter_analytic_fn,
    user_data: *mut c_void,
}

struct Results {
    module: Arc<Module>,
    weights: Option<Vec<Vec<Weight>>>,
    costs: Option<Costs>,
}

impl opmeter_analysis {
    unsafe fn register(
        analysis: *const Self,
        op_type: *const c_char,
        mut function: Registered,
    ) -> opmeter_status {
        // SAFETY: null or valid, by the caller's contract.
        guard(|| unsafe {
            let mut functions = locked(&args::required(analysis, "analysis")?.functions);
            function.op_type = args::bytes(op_type, "op_type")?.into();
            if function.heuristic.is_none() && function.analytic.is_none() {
                return Err(args::null("function"));
            }
            match find(&functions, function.op_type.as_bytes(), function.analytic.is_some()) {
                Ok(_) => Err(Error::InvalidArgument(format!(
                    "{} has such a cost function already",
                    function.op_type
                ))),
                Err(place) => {
                    functions.insert(place, function);
                    Ok(())
                }
            }
        })
    }

    /// No lock is held while the host's functions run.
    fn run(&self, module: Arc<Module>, measured: &CostMap) -> Result<Results> {
        let (functions, opcodes) = (locked(&self.functions).clone(), Opcodes::new());
        let function_for = |op: &Op, is_analytic| {
            let mut names = op.target().into_iter().chain([op.op_type.as_bytes()]);
            names.find_map(|name| find(&functions, name, is_analytic).ok()).map(|place| &functions[place])
        };
        let ask = |op: &Op, call: &mut dyn FnMut(&opmeter_module_op) -> opmeter_status| {
            answered(opmeter_module_op::lend(op, &annotate::category(op, &opcodes), call))
        };
        let heuristic = |op: &Op, default_size| {
            let Some(&Registered { heuristic: Some(function), user_data, .. }) = function_for(op, false)
            else {
                return Ok(None);
            };
            let mut cost = 0;
            // SAFETY: the host vouches for its function and its data; the rest outlives the call.
            Ok(ask(op, &mut |op| unsafe { function(user_data, op, default_size, &mut cost) })?
                .then_some(cost))
        };
        let analytic = |op: &Op, estimate| {
            let Some(&Registered { analytic: Some(function), user_data, .. }) = function_for(op, true) else {
                return Ok(None);
            };
            let mut given = opmeter_estimate::from(OpCost { estimate, ..OpCost::default() });
            // SAFETY: as above.
            ask(op, &mut |op| unsafe { function(user_data, op, &mut given) })?
                .then(|| given.checked())
                .transpose()
        };

        let Self { convention, peaks, unknown_extent, .. } = *self;
        let wants = |model| self.cost_models == 0 || self.cost_models & model != 0;
        let mut results = Results { module, weights: None, costs: None };
        if wants(OPMETER_ANALYSIS_HEURISTIC) {
            let options = heuristic::Options {
                convention,
                dialect: self.dialect.as_bytes(),
                unknown_extent,
                custom: &heuristic,
            };
            results.weights = Some(schedule::weigh(&results.module, &options, measured)?);
        }
        if wants(OPMETER_ANALYSIS_ANALYTIC) {
            let custom = (!functions.is_empty()).then_some(&analytic as analytic::Custom);
            results.costs =
                Some(analytic::analyze(&results.module, &analytic::Options { convention, peaks, custom })?);
        }
        Ok(results)
    }

    unsafe fn results(analysis: *const Self) -> Result<Arc<Results>> {
        // SAFETY: null or valid, by the caller's contract.
        let results = locked(&unsafe { args::required(analysis, "analysis") }?.results).clone();
        results.ok_or_else(|| Error::NotFound("the analysis has not been run".into()))
    }
}

fn find(functions: &[Registered], op_type: &[u8], is_analytic: bool) -> Result<usize, usize> {
    functions.binary_search_by_key(&(op_type, is_analytic), |other| {
        (other.op_type.as_bytes(), other.analytic.is_some())
    })
}

impl Results {
    fn graph(&self, index: i64) -> Result<usize> {
        position(
            if index < 0 { self.module.entry() as i64 } else { index },
            self.module.graphs.len(),
            "graph",
        )
    }
}

fn not_run(model: &str) -> Error {
    Error::NotFound(format!("the cost_models of this analysis leave out {model}"))
}

/// Makes an analysis. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_new(
    options: *const opmeter_analysis_options,
    out: *mut *mut opmeter_analysis,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (options, out) = (args::read_options(options, "options")?, args::output(out, "out")?);
        let invalid = |message| Err(Error::InvalidArgument(message));
        let convention = match options.convention {
            OPMETER_CONVENTION_EXACT => Convention::Exact,
            OPMETER_CONVENTION_XLA => Convention::Xla,
            other => return invalid(format!("convention {other} is not an OPMETER_CONVENTION_ value")),
        };
        if options.cost_models & !(OPMETER_ANALYSIS_HEURISTIC | OPMETER_ANALYSIS_ANALYTIC) != 0 {
            return invalid(format!("cost_models {} has an unknown bit", options.cost_models));
        }
        let peaks = ingest::peaks(
            options.flops_per_second,
            options.transcendentals_per_second,
            options.bytes_per_second,
        )?;
        out.write(Box::into_raw(Box::new(opmeter_analysis {
            convention,
            cost_models: options.cost_models,
            peaks,
            dialect: options.dialect.to_name("dialect")?.unwrap_or_else(|| "tf.".into()),
            unknown_extent: (options.unknown_extent > 0).then_some(options.unknown_extent),
            functions: Mutex::default(),
            results: Mutex::default(),
        })));
        Ok(())
    })
}

/// Releases an analysis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_free(analysis: *mut opmeter_analysis) {
    // SAFETY: analyses come from `opmeter_analysis_new`, and the caller gives this one up.
    unsafe { args::free(analysis) }
}

/// Has later runs ask `function`, before any built-in rule, for the heuristic cost of ops of this
/// type and of custom calls with this target. The analysis keeps `function` and `user_data`, which must
/// be valid whenever it is run. A second function for one type is OPMETER_ERROR_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_register_heuristic(
    analysis: *mut opmeter_analysis,
    op_type: *const c_char,
    function: opmeter_heuristic_fn,
    user_data: *mut c_void,
) -> opmeter_status {
    let function = Registered { op_type: Name::default(), heuristic: function, analytic: None, user_data };
    // SAFETY: the header's contract for pointers.
    unsafe { opmeter_analysis::register(analysis, op_type, function) }
}

/// As opmeter_analysis_register_heuristic, for analytic cost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_register_analytic(
    analysis: *mut opmeter_analysis,
    op_type: *const c_char,
    function: opmeter_analytic_fn,
    user_data: *mut c_void,
) -> opmeter_status {
    let function = Registered { op_type: Name::default(), heuristic: None, analytic: function, user_data };
    // SAFETY: the header's contract for pointers.
    unsafe { opmeter_analysis::register(analysis, op_type, function) }
}

/// Costs every op of `module`, calling the registered functions on this thread. `measured` may be
/// NULL; where it has an op's key, it overrides the heuristic cost. Neither is needed afterwards.
///
/// Success replaces the results of an earlier run. A cyclic call, or an op that lacks what its
/// formula needs, is OPMETER_ERROR_INVALID_DATA; a figure that overflows is OPMETER_ERROR_LIMIT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_run(
    analysis: *mut opmeter_analysis,
    module: *const opmeter_module,
    measured: *const opmeter_cost_map,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (analysis, module) = (args::required(analysis, "analysis")?, args::required(module, "module")?);
        let measured = measured.as_ref().map(opmeter_cost_map::current).unwrap_or_default();
        let results = analysis.run(module.current(), &measured)?;
        *locked(&analysis.results) = Some(Arc::new(results));
        Ok(())
    })
}

/// Gives the measured or heuristic cost of an op. A negative `graph_index` is the entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_get_cost(
    analysis: *const opmeter_analysis,
    op_index: i64,
    graph_index: i64,
    out: *mut opmeter_op_cost,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let results = opmeter_analysis::results(analysis)?;
        let weights = results.weights.as_ref().ok_or_else(|| not_run("OPMETER_ANALYSIS_HEURISTIC"))?;
        let ops = &weights[results.graph(graph_index)?];
        args::write_struct(out, &(&ops[position(op_index, ops.len(), "op")?]).into(), "out")
    })
}

/// Gives the analytic cost of an op, or for a negative `op_index` the total of its graph. A
/// negative `graph_index` is the entry, whose total is the module's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_get_estimate(
    analysis: *const opmeter_analysis,
    op_index: i64,
    graph_index: i64,
    out: *mut opmeter_estimate,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let results = opmeter_analysis::results(analysis)?;
        let costs = results.costs.as_ref().ok_or_else(|| not_run("OPMETER_ANALYSIS_ANALYTIC"))?;
        let graph = results.graph(graph_index)?;
        let cost = match op_index {
            ..0 => OpCost { estimate: costs.totals[graph], ..OpCost::default() },
            _ => costs.ops[graph][position(op_index, costs.ops[graph].len(), "op")?],
        };
        args::write_struct(out, &cost.into(), "out")
    })
}

/// Describes every graph and op of the analysed module to a context, with its analytic cost, as
/// opmeter_context_describe_graph and _describe_op would. Events recorded with the module's indices
/// then show their names, shapes and costs. `model` is as given to opmeter_run_begin, and may be NULL.
///
/// If the context's memory budget runs out, what was described by then stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_describe_module(
    context: *mut opmeter_context,
    model: *const c_char,
    analysis: *const opmeter_analysis,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (recorder, results) = (recorder(context)?, opmeter_analysis::results(analysis)?);
        let costs = results.costs.as_ref().ok_or_else(|| not_run("OPMETER_ANALYSIS_ANALYTIC"))?;
        let model = args::model(model);
        for (index, graph) in (0..).zip(annotate::graphs(&results.module, costs)?) {
            let key = GraphKey { model: model.clone(), index: Some(index) };
            recorder.describe_graph(key.clone(), graph.name, graph.is_entry)?;
            for (id, info) in graph.ops {
                if let OpId::Index(op) = id {
                    recorder.describe_op(key.clone(), op, info)?;
                }
            }
        }
        Ok(())
    })
}
