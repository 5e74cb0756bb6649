//! The analysis object.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use super::map::opmeter_cost_map;
use super::module::opmeter_module;
use super::op::opmeter_module_op;
use super::results::{opmeter_estimate, opmeter_op_cost};
use crate::ffi::args::{self, Growable};
use crate::ffi::context::{opmeter_context, recorder};
use crate::ffi::handle::{self, Handle, Owned};
use crate::ffi::status::{OPMETER_ERROR_NOT_FOUND, OPMETER_OK, guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::analysis::{Analysis, Description, Settings};
use opmeter_cost::analytic::OpCost;
use opmeter_cost::{Convention, ingest};
use opmeter_model::{Error, Result};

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
    _opaque: [u8; 0],
}

impl Handle for opmeter_analysis {
    type Object = Analysis;
    type Ownership = Owned;
}

impl opmeter_analysis_options {
    /// # Safety
    /// The string in `dialect` is still valid.
    unsafe fn to_settings(self) -> Result<Settings> {
        let invalid = |message| Err(Error::InvalidArgument(message));
        let convention = match self.convention {
            OPMETER_CONVENTION_EXACT => Convention::Exact,
            OPMETER_CONVENTION_XLA => Convention::Xla,
            other => return invalid(format!("convention {other} is not an OPMETER_CONVENTION_ value")),
        };
        if self.cost_models & !(OPMETER_ANALYSIS_HEURISTIC | OPMETER_ANALYSIS_ANALYTIC) != 0 {
            return invalid(format!("cost_models {} has an unknown bit", self.cost_models));
        }
        let runs = |cost_model| self.cost_models == 0 || self.cost_models & cost_model != 0;
        Ok(Settings {
            convention,
            runs_heuristic: runs(OPMETER_ANALYSIS_HEURISTIC),
            runs_analytic: runs(OPMETER_ANALYSIS_ANALYTIC),
            peaks: ingest::peaks(
                self.flops_per_second,
                self.transcendentals_per_second,
                self.bytes_per_second,
            )?,
            // SAFETY: the caller vouches for the string.
            dialect: unsafe { self.dialect.to_name("dialect") }?.unwrap_or_else(|| "tf.".into()),
            unknown_extent: (self.unknown_extent > 0).then_some(self.unknown_extent),
        })
    }
}

/// The `user_data` of a cost function.
struct UserData(*mut c_void);

// SAFETY: we never read it. It only goes back to the host's function, on a thread on which the host
// chose to run the analysis.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

impl UserData {
    /// A closure that named the field would capture the bare pointer.
    fn get(&self) -> *mut c_void {
        self.0
    }
}

/// Whether a cost function gave an answer.
fn answered(status: opmeter_status) -> Result<bool> {
    match status {
        OPMETER_OK => Ok(true),
        OPMETER_ERROR_NOT_FOUND => Ok(false),
        _ => Err(Error::Callback(format!("it returned status {status}"))),
    }
}

/// Makes an analysis. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_new(
    options: *const opmeter_analysis_options,
    out: *mut *mut opmeter_analysis,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `options` is null or has the size that it declares, and `out` is null or writable.
        let (options, out) = unsafe { (args::read_options(options, "options")?, args::output(out, "out")?) };
        // SAFETY: the string in the options lasts for this call.
        let settings = unsafe { options.to_settings() }?;
        out.write(handle::give(Analysis::new(settings)));
        Ok(())
    })
}

/// Releases an analysis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_free(analysis: *mut opmeter_analysis) {
    // SAFETY: the caller owns the analysis, and gives it up.
    unsafe { handle::free(analysis) }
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
    guard(|| {
        // SAFETY: the analysis is null or alive, and the type is null or a C string.
        let (analysis, op_type) =
            unsafe { (handle::required(analysis, "analysis")?, args::bytes(op_type, "op_type")?) };
        let (function, data) = (function.ok_or_else(|| args::null("function"))?, UserData(user_data));
        let ask = move |op: &_, category: &_, default_size| {
            let mut cost = 0;
            // SAFETY: the host vouches for its function and data whenever it runs the analysis.
            let call = |op: &opmeter_module_op| unsafe { function(data.get(), op, default_size, &mut cost) };
            Ok(answered(opmeter_module_op::lend(op, category, call))?.then_some(cost))
        };
        analysis.register_heuristic(op_type, Arc::new(ask))
    })
}

/// As opmeter_analysis_register_heuristic, for analytic cost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_analysis_register_analytic(
    analysis: *mut opmeter_analysis,
    op_type: *const c_char,
    function: opmeter_analytic_fn,
    user_data: *mut c_void,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the analysis is null or alive, and the type is null or a C string.
        let (analysis, op_type) =
            unsafe { (handle::required(analysis, "analysis")?, args::bytes(op_type, "op_type")?) };
        let (function, data) = (function.ok_or_else(|| args::null("function"))?, UserData(user_data));
        let ask = move |op: &_, category: &_, estimate| {
            let mut given = opmeter_estimate::from(OpCost { estimate, ..OpCost::default() });
            // SAFETY: the host vouches for its function and data whenever it runs the analysis.
            let call = |op: &opmeter_module_op| unsafe { function(data.get(), op, &mut given) };
            answered(opmeter_module_op::lend(op, category, call))?.then(|| given.checked()).transpose()
        };
        analysis.register_analytic(op_type, Arc::new(ask))
    })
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
    guard(|| {
        // SAFETY: the analysis and the module are null or have not been freed.
        let (analysis, module) =
            unsafe { (handle::required(analysis, "analysis")?, handle::required(module, "module")?) };
        // SAFETY: the map is null or has not been freed.
        let measured = unsafe { handle::optional(measured) }.map(|map| map.lock().clone());
        analysis.run(module.current(), &measured.unwrap_or_default())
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
    guard(|| {
        // SAFETY: the analysis is null or has not been freed.
        let results = unsafe { handle::required(analysis, "analysis") }?.results()?;
        let cost = results.weight(op_index, graph_index)?.into();
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &cost, "out") }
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
    guard(|| {
        // SAFETY: the analysis is null or has not been freed.
        let results = unsafe { handle::required(analysis, "analysis") }?.results()?;
        let estimate = results.cost(op_index, graph_index)?.into();
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &estimate, "out") }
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
    guard(|| {
        // SAFETY: the context and the analysis are null or alive, and the model is null or a C string.
        let (recorder, analysis, model) =
            unsafe { (recorder(context)?, handle::required(analysis, "analysis")?, args::model(model)) };
        analysis.results()?.describe(&model, |description| match description {
            Description::Graph { key, name, is_entry } => recorder.describe_graph(key, name, is_entry),
            Description::Op { graph, index, info } => recorder.describe_op(graph, index, info),
        })
    })
}
