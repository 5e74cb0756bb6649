//! Makes a profile from a live file.

use std::fs::File;
use std::sync::atomic::AtomicU64;

use opmeter_model::{Error, Fate, Loss, Process, Profile, Result, footprint};
use opmeter_sys::clock::monotonic_ns;
use opmeter_sys::process::Which;
use opmeter_sys::shared_file::{View, has_writer};

use super::catalog::{Descriptions, descriptions, identities};
use super::lanes::{ClockState, Parts};
use crate::clock::{Clock, Rate, cycle_counter};
use crate::mapped::{Words, damaged, header};
use crate::memory::Budget;
use crate::snapshot::Origin;
use crate::thread::LanePlace;

/// A running host can overtake a copy, or grow its file past the reader's view of it. The first is tried
/// again at once, and the second with a new view.
const TRIES_OF_A_COPY: usize = 50;
const TRIES_OF_A_VIEW: usize = 20;

pub fn read_file(file: &File) -> Result<Profile> {
    read_with_era(file).map(|(profile, _)| profile)
}

/// One profile of a file can be taken from another if both have the same *era*, which a reset changes.
/// A profile that was read during a reset has none.
pub fn read_with_era(file: &File) -> Result<(Profile, Option<u64>)> {
    let mut tries = 0;
    loop {
        let has_host = has_writer(file);
        let view = View::of(file).map_err(|cause| Error::io("cannot map the live file", cause))?;
        tries += 1;
        let era = || view.words().get(header::RESETS).map(Words::load).filter(|resets| resets % 2 == 0);
        let before = era();
        match read(Words { all: view.words(), checks_sums: true }, has_host) {
            Err(Error::InvalidData(_)) if has_host && tries < TRIES_OF_A_VIEW => {}
            outcome => return Ok((outcome?, before.filter(|_| era() == before))),
        }
    }
}

/// For a copy of a file whose host has ended.
pub fn read_bytes(bytes: &[u8]) -> Result<Profile> {
    read_copy(bytes, true)
}

/// Ignores the checksums and the release, so that tests and fuzzers reach what is behind them.
pub fn read_unchecked(bytes: &[u8]) -> Result<Profile> {
    read_copy(bytes, false)
}

fn read_copy(bytes: &[u8], checks_sums: bool) -> Result<Profile> {
    let words: Vec<AtomicU64> =
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word).into()).collect();
    read(Words { all: &words, checks_sums }, false)
}

fn persistently<T>(has_host: bool, copy: impl Fn() -> Result<T>) -> Result<T> {
    (1..if has_host { TRIES_OF_A_COPY } else { 1 }).fold(copy(), |outcome, _| outcome.or_else(|_| copy()))
}

fn read(file: Words, has_host: bool) -> Result<Profile> {
    let head = file.at(0, header::WORDS as u64)?;
    let word = |position: usize| Words::load(&head[position]);
    if word(0).to_le_bytes() != header::MAGIC {
        return Err(Error::InvalidData("not a live file, or a damaged one: wrong magic number".into()));
    }
    if file.checks_sums && word(header::RELEASE) != header::release() {
        return Err(Error::Unsupported(
            "the live file is damaged, or another release of opmeter wrote it; only that release can read it, \
             or keep it as a capture"
                .into(),
        ));
    }
    let log = |position: usize| persistently(has_host, || file.copy(file.mark(8 * position as u64)?));
    let (mut parts, mut unread) = (Vec::new(), size_of_val(file.all));
    for place in log(header::LANES)?.parse::<LanePlace>()? {
        let lane = persistently(has_host, || Parts::copy(file, &place))?;
        unread = unread.checked_sub(lane.bytes()).ok_or_else(|| damaged("its threads share their parts"))?;
        parts.push(lane);
    }
    let readings = [(Clock::Counter, cycle_counter()), (Clock::System, monotonic_ns())];
    // These come after the lanes, so that they know everything that those hold.
    let (catalog, described) = (log(header::CATALOG)?, log(header::DESCRIPTIONS)?);
    let is_full = word(header::IS_FULL) != 0;
    let fate = match word(header::IS_FINISHED) {
        0 if has_host => Fate::Running,
        0 => Fate::Died,
        _ => Fate::Finished,
    };

    let Descriptions { mut profile, amendments, process, event_cost_ps } = descriptions(described.parse()?)?;
    let (identities, budget) =
        (identities(catalog.parse()?, &mut profile)?, Budget::new(footprint::MOST_LOADED));
    let replayed = parts.into_iter().map(|lane| lane.replay(&identities, is_full, &budget));
    let (mut lanes, clocks): (Vec<_>, Vec<_>) = replayed.collect::<Result<_>>()?;
    let its_clock = process.host.get(&"clock".into());
    let reading =
        readings.iter().find(|(clock, _)| fate == Fate::Running && its_clock == Some(&clock.label().into()));
    let now = reading.map(|&(_, now)| now).or(lanes.iter().map(|lane| lane.now).max());
    lanes.iter_mut().for_each(|lane| lane.now = now.unwrap_or(0));

    let newest = clocks.into_iter().max_by_key(|clock| clock.anchor.1);
    let ClockState { rate, anchor: (ticks, ns) } =
        newest.unwrap_or(ClockState { rate: Rate::NANOSECONDS, anchor: (0, 0) });
    let time_ns = |at: u64| match at.checked_sub(ticks) {
        Some(later) => ns.saturating_add(rate.to_ns(later)),
        None => ns.saturating_sub(rate.to_ns(ticks - at)),
    };
    let losses = Loss::ALL.iter().map(|&cause| (cause, word(header::LOSSES + cause as usize)));
    // In another container, the id may be another process's.
    let is_visible = fate == Fate::Running && Which::Other(process.id).name() == process.name.as_bytes();
    let origin = Origin {
        which: if is_visible { Which::Other(process.id) } else { Which::Gone },
        process: Process { fate: Some(fate), ..process },
        rate,
        time_ns: &time_ns,
        losses: losses.chain([(Loss::LiveFileFull, is_full.into())]).collect(),
        event_cost_ps,
        hosts_overhead_ns: word(header::HOSTS_OVERHEAD_NS),
    };
    let profile = amendments.apply(origin.assemble(profile, identities, lanes));
    opmeter_capture::check_rules(&profile).map_err(|cause| damaged(&cause.to_string()))?;
    Ok(profile)
}
