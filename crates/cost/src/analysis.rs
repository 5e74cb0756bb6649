//! The analysis object: both cost models, the host's own cost functions, and the latest results.
//!
//! The *heuristic* model gives each op one unitless number for a scheduler. The *analytic* model
//! gives it flops, bytes and an optimal time. For either, a host may register a function that is
//! asked about an op before the built-in rules are.
//!
//! Any number of threads may share an analysis. No lock is held while a host's function runs, so
//! that function may call back into the analysis.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use opmeter_model::{Error, GraphKey, Name, OpId, OpInfo, Peaks, Result};
use parking_lot::Mutex;

use crate::analytic::opcodes::Opcodes;
use crate::analytic::{self, Costs, Estimate, OpCost};
use crate::map::CostMap;
use crate::module::{Module, Op};
use crate::schedule::{self, Weight};
use crate::{Convention, annotate, heuristic, position};

pub struct Settings {
    pub convention: Convention,
    pub runs_heuristic: bool,
    pub runs_analytic: bool,
    pub peaks: Peaks,
    /// See [`heuristic::Options`] for this and the next.
    pub dialect: Name,
    pub unknown_extent: Option<u64>,
}

/// A host's cost function. It gets an op, the op's category and a figure to start from, and gives
/// `None` to leave the op to the built-in rules.
pub type Function<Figure> = Arc<dyn Fn(&Op, &Name, Figure) -> Result<Option<Figure>> + Send + Sync>;

/// The functions of one cost model, by op type or by the target of a custom call.
#[derive(Clone, Default)]
struct Functions<Figure>(BTreeMap<Vec<u8>, Function<Figure>>);

impl<Figure> Functions<Figure> {
    fn register(&mut self, op_type: &[u8], function: Function<Figure>) -> Result<()> {
        let Entry::Vacant(place) = self.0.entry(op_type.to_vec()) else {
            let op_type = Name::from(op_type);
            return Err(Error::InvalidArgument(format!("{op_type} has such a cost function already")));
        };
        place.insert(function);
        Ok(())
    }

    /// A function for a custom call's target wins over one for its type.
    fn ask(&self, op: &Op, opcodes: &Opcodes, start: Figure) -> Result<Option<Figure>> {
        let mut names = op.target().into_iter().chain([op.op_type.as_bytes()]);
        let function = names.find_map(|name| self.0.get(name));
        function.map_or(Ok(None), |function| function(op, &annotate::category(op, opcodes), start))
    }
}

pub struct Analysis {
    settings: Settings,
    heuristic_functions: Mutex<Functions<u64>>,
    analytic_functions: Mutex<Functions<Estimate>>,
    results: Mutex<Option<Arc<Results>>>,
}

impl Analysis {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            heuristic_functions: Mutex::default(),
            analytic_functions: Mutex::default(),
            results: Mutex::default(),
        }
    }

    /// The function starts from the size of the largest argument of the op's graph.
    pub fn register_heuristic(&self, op_type: &[u8], function: Function<u64>) -> Result<()> {
        self.heuristic_functions.lock().register(op_type, function)
    }

    /// The function starts from no work, and the bytes of all operands and results.
    pub fn register_analytic(&self, op_type: &[u8], function: Function<Estimate>) -> Result<()> {
        self.analytic_functions.lock().register(op_type, function)
    }

    /// Costs every op of the module. Only a run that succeeds replaces the earlier results.
    pub fn run(&self, module: Arc<Module>, measured: &CostMap) -> Result<()> {
        let Settings { convention, peaks, unknown_extent, ref dialect, .. } = self.settings;
        // These are copies, so what a function registers during this run counts from the next.
        let heuristic_functions = self.heuristic_functions.lock().clone();
        let analytic_functions = self.analytic_functions.lock().clone();
        let opcodes = Opcodes::new();

        let mut results = Results { module, weights: None, costs: None };
        if self.settings.runs_heuristic {
            let custom = &|op: &Op, size| heuristic_functions.ask(op, &opcodes, size);
            let options =
                heuristic::Options { convention, dialect: dialect.as_bytes(), unknown_extent, custom };
            results.weights = Some(schedule::weigh(&results.module, &options, measured)?);
        }
        if self.settings.runs_analytic {
            let ask: analytic::Custom = &|op, estimate| analytic_functions.ask(op, &opcodes, estimate);
            let custom = (!analytic_functions.0.is_empty()).then_some(ask);
            let options = analytic::Options { convention, peaks, custom, is_lenient: false };
            results.costs = Some(analytic::analyze(&results.module, &options)?);
        }
        *self.results.lock() = Some(Arc::new(results));
        Ok(())
    }

    pub fn results(&self) -> Result<Arc<Results>> {
        self.results.lock().clone().ok_or_else(|| Error::NotFound("the analysis has not been run".into()))
    }
}

/// What one run found. Wherever it takes a graph's index, a negative one means the entry.
pub struct Results {
    module: Arc<Module>,
    /// By graph and op, if the heuristic model ran.
    weights: Option<Vec<Vec<Weight>>>,
    /// Present if the analytic model ran.
    costs: Option<Costs>,
}

/// One step of describing an analysed module to a context.
#[allow(clippy::large_enum_variant, reason = "each is used at once, and never stored")]
pub enum Description {
    Graph { key: GraphKey, name: Option<Name>, is_entry: bool },
    Op { graph: GraphKey, index: i64, info: OpInfo },
}

impl Results {
    /// An op's measured or heuristic cost.
    pub fn weight(&self, op: i64, graph: i64) -> Result<&Weight> {
        let weights = self.weights.as_ref().ok_or_else(|| not_run("OPMETER_ANALYSIS_HEURISTIC"))?;
        let ops = &weights[self.graph(graph)?];
        Ok(&ops[position(op, ops.len(), "op")?])
    }

    /// An op's analytic cost, or for a negative `op` the total of its graph.
    pub fn cost(&self, op: i64, graph: i64) -> Result<OpCost> {
        let (costs, graph) = (self.costs()?, self.graph(graph)?);
        Ok(match op {
            ..0 => OpCost { estimate: costs.totals[graph], ..OpCost::default() },
            _ => costs.ops[graph][position(op, costs.ops[graph].len(), "op")?],
        })
    }

    /// Hands `take` each graph and then its ops, with their analytic costs, until it fails.
    pub fn describe(&self, model: &Name, mut take: impl FnMut(Description) -> Result<()>) -> Result<()> {
        for (index, graph) in (0..).zip(annotate::graphs(&self.module, self.costs()?)?) {
            let key = GraphKey::new(model.clone(), Some(index));
            take(Description::Graph { key: key.clone(), name: graph.name, is_entry: graph.is_entry })?;
            for (id, info) in graph.ops {
                if let OpId::Index(index) = id {
                    take(Description::Op { graph: key.clone(), index, info })?;
                }
            }
        }
        Ok(())
    }

    fn costs(&self) -> Result<&Costs> {
        self.costs.as_ref().ok_or_else(|| not_run("OPMETER_ANALYSIS_ANALYTIC"))
    }

    fn graph(&self, index: i64) -> Result<usize> {
        let index = if index < 0 { self.module.entry() as i64 } else { index };
        position(index, self.module.graphs.len(), "graph")
    }
}

fn not_run(cost_model: &str) -> Error {
    Error::NotFound(format!("the cost_models of this analysis leave out {cost_model}"))
}
