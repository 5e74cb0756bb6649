//! The log of descriptions in the live file. Most of its items hold a small capture.

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::{Graph, GraphKey, OpId, Process, Profile};

use super::{Amendments, Control};
use crate::mapped::{LiveFile, Log, header};

/// What never changes in a process.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct Facts {
    /// A capture that has nothing but the process.
    pub process: Vec<u8>,
    pub event_cost_ps: Option<u64>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum Described<'a> {
    /// All the descriptions follow.
    Facts(Cow<'a, Facts>),
    /// Replaces all but the graphs.
    AllButGraphs(Vec<u8>),
    /// Replaces what it has of these graphs and their ops.
    Graphs(Vec<u8>),
    Amendments(Cow<'a, Amendments>),
}

pub enum Change<'a> {
    Anything,
    AllButGraphs,
    Amendments,
    /// A graph itself, and perhaps one of its ops.
    Graph(&'a GraphKey, Option<&'a OpId>),
}

pub struct Published {
    log: Log,
    facts: Facts,
}

fn add(log: &mut Log, item: fn(Vec<u8>) -> Described<'static>, profile: &Profile) {
    match opmeter_capture::to_bytes(profile) {
        Ok(bytes) => log.add(&item(bytes)),
        Err(_) => log.file().give_up(),
    }
}

impl Control {
    /// For a change that has just been made.
    pub(super) fn publish(&mut self, change: Change) {
        let Some(Published { log, facts }) = &mut self.published else { return };
        let graphs = Profile { graphs: mem::take(&mut self.described.graphs), ..Profile::default() };
        let amendments = Described::Amendments(Cow::Borrowed(&self.amendments));
        let add_all = |log: &mut Log| {
            log.add(&Described::Facts(Cow::Borrowed(facts)));
            add(log, Described::AllButGraphs, &self.described);
            add(log, Described::Graphs, &graphs);
            log.add(&amendments);
        };
        let add_part = |log: &mut Log, key: &GraphKey, id: Option<&OpId>| {
            let Some(Graph { name, is_entry, ops }) = graphs.graphs.get(key) else { return };
            let op = id.and_then(|id| Some((id.clone(), ops.get(id)?.clone())));
            let part = Graph { name: name.clone(), is_entry: *is_entry, ops: op.into_iter().collect() };
            add(
                log,
                Described::Graphs,
                &Profile { graphs: [(key.clone(), part)].into(), ..Profile::default() },
            );
        };
        match change {
            Change::Anything => log.replace(add_all),
            Change::AllButGraphs => {
                log.update(|log| add(log, Described::AllButGraphs, &self.described), add_all)
            }
            Change::Amendments => log.update(|log| log.add(&amendments), add_all),
            Change::Graph(key, id) => log.update(|log| add_part(log, key, id), add_all),
        }
        self.described.graphs = graphs.graphs;
    }

    /// For a new file.
    pub fn publish_afresh(&mut self, live: &Arc<LiveFile>, process: Process, event_cost_ps: Option<u64>) {
        let mut log =
            self.published.take().map_or_else(|| Log::in_header(live, header::DESCRIPTIONS), |old| old.log);
        let process = opmeter_capture::to_bytes(&Profile { processes: vec![process], ..Profile::default() });
        log.clear();
        self.published =
            Some(Published { log, facts: Facts { process: process.unwrap_or_default(), event_cost_ps } });
        self.publish(Change::Anything);
    }
}
