//! Sorts more records than memory should hold.
//!
//! Records gather in a batch. A full batch is sorted and appended to a temporary file. At the end the
//! batches are merged, reading a little of each at a time. Every batch in the file but the last is full,
//! so its place follows from its number. A trace that fits in one batch never touches the disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::limits;
use opmeter_model::{Error, Result};

const RECORD_BYTES: usize = 40;
/// Small in tests, so that they spill.
const BATCH_RECORDS: usize = if cfg!(test) { 50 } else { 1 << 18 };
/// The memory for reading, shared between all the batches that are being merged.
const MERGE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 8 << 20 };
/// The most records with one time and order that are handed over together.
const GROUP_RECORDS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub time_ns: i64,
    /// Sorts the records of one time.
    pub order: u64,
    pub label: u32,
    pub track: u32,
    /// A span's run, or an edge's asynchronous id.
    pub tag: u64,
    pub call: u32,
}

impl Record {
    fn key(&self) -> u128 {
        u128::from(self.time_ns.abs_diff(i64::MIN)) << 64 | u128::from(self.order)
    }

    fn to_words(self) -> [[u8; 8]; 5] {
        let ids = u64::from(self.label) << 32 | u64::from(self.track);
        [self.time_ns as u64, self.order, ids, self.tag, self.call.into()].map(u64::to_ne_bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let [time, order, ids, tag, call] = bytes.as_chunks().0.first_chunk()?.map(u64::from_ne_bytes);
        let (label, track, call) = ((ids >> 32) as u32, ids as u32, call as u32);
        Some(Self { time_ns: time as i64, order, label, track, tag, call })
    }
}

#[derive(Default)]
pub struct Sorter {
    batch: Vec<Record>,
    file: Option<File>,
    spilled_batches: usize,
}

impl Sorter {
    pub fn len(&self) -> u64 {
        (self.spilled_batches * BATCH_RECORDS + self.batch.len()) as u64
    }

    pub fn push(&mut self, record: Record) -> Result<()> {
        if self.batch.len() == BATCH_RECORDS {
            if self.len() >= limits::SPANS {
                return Err(limits::exceeded(limits::SPANS, "events"));
            }
            self.spill().map_err(temporary_file_failed)?;
        }
        self.batch.push(record);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        // The stable sort makes use of stretches that are in order already, as most are.
        self.batch.sort_by_key(Record::key);
        // The file has no name, so nothing is left behind however the process ends.
        let mut file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut words = Vec::new();
        for chunk in self.batch.chunks(4096) {
            words.clear();
            words.extend(chunk.iter().map(|record| record.to_words()));
            file.write_all(words.as_flattened().as_flattened())?;
        }
        self.file = Some(file);
        self.spilled_batches += 1;
        self.batch.clear();
        Ok(())
    }

    /// Visits the records in order, those with the same time and order together.
    pub fn drain(mut self, visit: &mut dyn FnMut(&mut [Record]) -> Result<()>) -> Result<()> {
        let mut group: Vec<Record> = Vec::new();
        let mut take = |record: Record| {
            if group.first().is_some_and(|first| first.key() != record.key() || group.len() == GROUP_RECORDS)
            {
                visit(&mut group)?;
                group.clear();
            }
            group.push(record);
            Ok(())
        };
        if self.file.is_some() {
            let length = self.len() * RECORD_BYTES as u64;
            self.spill().map_err(temporary_file_failed)?;
            self.batch = Vec::new();
            self.file.iter().try_for_each(|file| merge(file, length, &mut take))?;
        } else {
            self.batch.sort_by_key(Record::key);
            self.batch.into_iter().try_for_each(take)?;
        }
        if group.is_empty() { Ok(()) } else { visit(&mut group) }
    }
}

fn merge(file: &File, length: u64, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let batch_bytes = BATCH_RECORDS * RECORD_BYTES;
    let starts = (0..length).step_by(batch_bytes);
    let mut batches: Vec<Batch> = starts
        .map(|start| Batch { unread: start..length.min(start + batch_bytes as u64), bytes: vec![], at: 0 })
        .collect();
    let read_bytes = (MERGE_BYTES / RECORD_BYTES / batches.len()).clamp(1, 4096) * RECORD_BYTES;
    let mut heads = BinaryHeap::new();
    for (position, batch) in batches.iter_mut().enumerate() {
        heads.extend(batch.head(file, read_bytes)?.map(|record| Reverse((record.key(), position))));
    }
    while let Some(mut first) = heads.peek_mut() {
        let batch = &mut batches[first.0.1];
        batch.head(file, read_bytes)?.map_or(Ok(()), &mut take)?;
        batch.at += RECORD_BYTES;
        match batch.head(file, read_bytes)? {
            Some(record) => first.0.0 = record.key(),
            None => drop(PeekMut::pop(first)),
        }
    }
    Ok(())
}

struct Batch {
    unread: Range<u64>,
    bytes: Vec<u8>,
    at: usize,
}

impl Batch {
    fn head(&mut self, mut file: &File, read_bytes: usize) -> Result<Option<Record>> {
        if self.at == self.bytes.len() {
            self.bytes.resize((self.unread.end - self.unread.start).min(read_bytes as u64) as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))
                .and_then(|_| file.read_exact(&mut self.bytes))
                .map_err(temporary_file_failed)?;
            self.unread.start += self.bytes.len() as u64;
            self.at = 0;
        }
        Ok(Record::from_bytes(&self.bytes[self.at..]))
    }
}

pub fn temporary_file_failed(cause: io::Error) -> Error {
    let folder = env::temp_dir();
    Error::io(
        format!("cannot sort the events in {} (TMPDIR chooses another folder)", folder.display()),
        cause,
    )
}
