//! A trace's threads and processes.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::fast::{FixedState, RandomState};
use hashbrown::HashMap;

use super::event::Event;
use super::json::unescape;
use super::{limits, number};
use opmeter_model::Result;
use opmeter_model::{Name, Process, Profile, Thread};

/// A number as itself and any other text as its hash: some tracers write `"tid": "stream 7"`.
pub fn identify(text: &[u8]) -> u64 {
    match number::integer(text) {
        Some(value) => value as u64,
        None if text.is_empty() => 0,
        None => FixedState::default().hash_one(unescape(text)),
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    #[default]
    Thread,
    /// The asynchronous spans of a process, which only nest within an id.
    Asynchronous,
    /// The runs of a process that have no span of their own.
    Runs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrackId {
    pub process: u64,
    pub purpose: Purpose,
    pub thread: u64,
}

#[derive(Default)]
pub struct Track {
    pub id: TrackId,
    pub name: Name,
    /// Set if it is not a thread. Empty for the host. Its spans' rows are those of this device.
    pub device: Option<Name>,
    last_edge_ns: Option<i64>,
    /// Whether its begins and ends were not written in time order, so that their order says nothing.
    pub has_shuffled_edges: bool,
}

#[derive(Default)]
pub struct Tracks {
    pub all: Vec<Track>,
    positions: HashMap<TrackId, u32, RandomState>,
    pub process_names: BTreeMap<u64, Name>,
    pub process_labels: BTreeMap<u64, Name>,
}

impl Tracks {
    pub fn of(&mut self, event: &Event<'_>) -> Result<u32> {
        // Our own export moves a span that overlaps another off its thread, and says which that was.
        let thread = if event.args.home_tid.is_empty() { event.thread } else { event.args.home_tid };
        self.at(event.process, thread)
    }

    pub fn at(&mut self, process: &[u8], thread: &[u8]) -> Result<u32> {
        let id = TrackId { process: identify(process), purpose: Purpose::Thread, thread: identify(thread) };
        if let Some(&position) = self.positions.get(&id) {
            return Ok(position);
        }
        let name_if_text = |text| number::integer(text).map_or_else(|| short_name(text), |_| Name::default());
        self.process_names.entry(id.process).or_insert_with(|| name_if_text(process));
        self.add(id, name_if_text(thread))
    }

    /// The track that the process of `track` has for a purpose.
    pub fn beside(&mut self, track: u32, purpose: Purpose) -> Result<u32> {
        let id = TrackId { purpose, thread: 0, ..self.all[track as usize].id };
        let name = if purpose == Purpose::Runs { "(runs)" } else { "(asynchronous)" };
        self.positions.get(&id).copied().map_or_else(|| self.add(id, name.into()), Ok)
    }

    fn add(&mut self, id: TrackId, name: Name) -> Result<u32> {
        if self.all.len() == limits::THREADS {
            return Err(limits::exceeded(limits::THREADS, "threads"));
        }
        let position = self.all.len() as u32;
        self.positions.insert(id, position);
        let device = (id.purpose != Purpose::Thread).then(Name::default);
        self.all.push(Track { id, name, device, ..Track::default() });
        Ok(position)
    }

    pub fn read_metadata(&mut self, event: &Event<'_>) -> Result<()> {
        if event.name == b"thread_name" {
            let position = self.of(event)?;
            let track = &mut self.all[position as usize];
            track.name = short_name(event.args.track.unwrap_or(event.args.name));
            track.device = event.args.track.map(|_| short_name(event.args.device));
        } else if event.name == b"process_name" {
            self.of(event)?;
            self.process_names.insert(identify(event.process), short_name(event.args.name));
        } else if event.name == b"process_labels" {
            self.of(event)?;
            let [labels] = event.args.pick(["labels"]);
            self.process_labels.insert(identify(event.process), short_name(labels));
        }
        Ok(())
    }

    pub fn note_edge(&mut self, track: u32, time_ns: i64) {
        let track = &mut self.all[track as usize];
        track.has_shuffled_edges |= track.last_edge_ns.replace(time_ns) > Some(time_ns);
    }

    /// Adds a track's thread, and its process if that is new. Tracks must come in the order of their ids.
    pub fn describe(&self, track: &Track, origin_unix_ns: u64, profile: &mut Profile) -> u32 {
        let id = track.id.process;
        if profile.processes.last().is_none_or(|last| last.id != id) {
            let name = self.process_names.get(&id).cloned().unwrap_or_default();
            profile.processes.push(Process { id, name, origin_unix_ns, ..Process::default() });
        }
        let process = profile.processes.len() as u32 - 1;
        profile.threads.push(Thread {
            process,
            id: track.id.thread,
            name: track.name.clone(),
            is_track: track.device.is_some(),
            device: track.device.clone().unwrap_or_default(),
            ..Thread::default()
        });
        profile.threads.len() as u32 - 1
    }
}

fn short_name(raw: &[u8]) -> Name {
    let text = unescape(raw);
    text[..text.len().min(256)].into()
}
