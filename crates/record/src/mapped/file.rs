//! A live file as its host has it: a header, and blocks that are never freed.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{fs, io, slice};

use opmeter_model::{Error, Result};
use opmeter_sys::lock::Lock;
use opmeter_sys::output::{PathPattern, tagged};
use opmeter_sys::shared_file::{Block, SharedFile, claim, has_writer, peek, rename_if_free};

use crate::memory::Budget;

/// The positions of the header's words.
pub mod header {
    use opmeter_model::Loss;

    pub const MAGIC: [u8; 8] = *b"\x89opmlive";
    /// Raise this with any change to what the file holds, or to what its records mean.
    const LAYOUT: u64 = 2;

    pub const RELEASE: usize = 1;
    /// Not 0 once the context has been freed, or its process has begun to exit.
    pub const IS_FINISHED: usize = 2;
    /// Not 0 once something has not fitted. The logs stop there.
    pub const IS_FULL: usize = 3;
    pub const HOSTS_OVERHEAD_NS: usize = 4;
    /// Goes up before and after each reset, so it is odd during one.
    pub const RESETS: usize = 5;
    // The heads of three logs.
    pub const LANES: usize = 8;
    pub const CATALOG: usize = 16;
    pub const DESCRIPTIONS: usize = 24;
    /// One count for each cause.
    pub const LOSSES: usize = 32;
    pub const WORDS: usize = LOSSES + Loss::ALL.len();

    /// Stands for the release that wrote a file, which alone can read it.
    pub fn release() -> u64 {
        env!("CARGO_PKG_VERSION").bytes().fold(LAYOUT, |hash, byte| hash.wrapping_mul(257) ^ u64::from(byte))
    }
}

/// Up to this size, space is spent to save time. A container's memory file system may have only 64 MiB.
const ROOMY_BYTES: u64 = 16 << 20;

/// How many running contexts can be given one path.
const MOST_NAMESAKES: usize = 1000;

pub struct LiveFile {
    pattern: PathPattern,
    limit: u64,
    header: Block,
    is_roomy: AtomicBool,
    is_full: AtomicBool,
    /// In a forked child, until it has a file of its own.
    is_detached: AtomicBool,
    /// The last lock in the crate's order.
    pub space: Lock<SharedFile>,
}

impl LiveFile {
    /// It has no file yet: see [`Self::attach`].
    pub fn new(pattern: &Path, limit: u64) -> Result<Arc<Self>> {
        opmeter_sys::Feature::LiveFile.require()?;
        if pattern == Path::new("-") {
            return Err(cannot_make(pattern, io::Error::other("it cannot be standard output")));
        }
        let mut space = SharedFile::default();
        let header = space.allocate(8 * header::WORDS).map_err(|cause| cannot_make(pattern, cause))?;
        let (is_full, is_detached) = (AtomicBool::new(false), AtomicBool::new(true));
        Ok(Arc::new(Self {
            pattern: PathPattern::new(pattern),
            limit,
            header,
            is_roomy: AtomicBool::new(true),
            is_full,
            is_detached,
            space: Lock::new(space),
        }))
    }

    pub fn header(&self) -> &[AtomicU64] {
        // SAFETY: the block is this file's, and is only ever used as atomics.
        unsafe { slice::from_raw_parts(self.header.start.as_ptr().cast(), header::WORDS) }
    }

    pub(super) fn header_block(&self) -> Block {
        self.header
    }

    /// Whether the logs are being written.
    #[inline]
    pub fn is_kept(&self) -> bool {
        !self.is_full.load(Relaxed) && !self.is_detached.load(Relaxed)
    }

    pub(super) fn is_roomy(&self) -> bool {
        self.is_roomy.load(Relaxed)
    }

    /// For the start of a reset, and for its end.
    pub fn mark_reset(&self) {
        self.header()[header::RESETS].fetch_add(1, SeqCst);
    }

    /// Stops all the logs, so that none refers to something that another lacks.
    #[cold]
    pub fn give_up(&self) {
        self.header()[header::IS_FULL].store(1, SeqCst);
        self.is_full.store(true, SeqCst);
    }

    /// The file is given up if there is no room.
    pub fn allocate(&self, size: usize) -> Option<Block> {
        let space = &mut *self.space.lock();
        self.is_roomy.store(space.size() < ROOMY_BYTES.min(self.limit / 4), Relaxed);
        let may_grow = !self.is_full.load(Relaxed) && space.size() + size as u64 <= self.limit;
        let block = may_grow.then(|| space.allocate(size).ok()).flatten();
        if block.is_none() {
            self.give_up();
        }
        block
    }

    /// Room for `count` items, all zeros, and its offset. The budget is charged as if they were on the heap.
    #[allow(clippy::mut_from_ref, reason = "each call lends a new block")]
    pub fn room_for<T>(&self, count: usize, budget: &Budget) -> Option<(&mut [MaybeUninit<T>], u64)> {
        const { assert!(align_of::<T>() <= 64 && !std::mem::needs_drop::<T>()) };
        let size = count.checked_mul(size_of::<T>())?;
        let block = budget.spend(size, || self.allocate(size))?;
        // SAFETY: the block is aligned, has room for the items, lasts as long as the file, and is lent once.
        Some((unsafe { slice::from_raw_parts_mut(block.start.as_ptr().cast(), count) }, block.offset))
    }

    /// Has a forked child find these items as they are now, and not zeros. If that fails, the file is given up.
    ///
    /// # Safety
    /// They must be all of one [`Self::room_for`], with its offset, and no other thread may be writing to them.
    pub unsafe fn save<T>(&self, items: &[T], offset: u64) -> Option<()> {
        let block = Block { start: NonNull::from(items).cast(), size: size_of_val(items), offset };
        // SAFETY: the caller's contract.
        let saved = unsafe { self.space.lock().save(block) };
        saved.inspect_err(|_| self.give_up()).ok()
    }

    /// Makes the file, has `fill` start every log afresh, and only then gives the file its name.
    pub fn attach(&self, fill: impl FnOnce()) -> Result<()> {
        let path = self.pattern.resolve();
        let hidden = self.space.lock().attach(&path).map_err(|cause| cannot_make(&path, cause))?;
        self.header()[0].store(u64::from_le_bytes(header::MAGIC), Relaxed);
        self.header()[header::RELEASE].store(header::release(), Relaxed);
        self.header()[header::IS_FULL].store(self.is_full.load(Relaxed).into(), Relaxed);
        self.is_detached.store(false, SeqCst);
        fill();
        let has_fitted = if self.is_kept() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) };
        has_fitted.and_then(|()| give_name(&hidden, &path)).map_err(|cause| {
            self.give_up();
            drop(fs::remove_file(&hidden));
            cannot_make(&path, cause)
        })
    }

    /// # Safety
    /// As for [`SharedFile::detach`].
    pub unsafe fn detach(&self) -> io::Result<()> {
        self.is_detached.store(true, Relaxed);
        // SAFETY: the caller's contract.
        unsafe { self.space.lock().detach() }
    }
}

fn cannot_make(path: &Path, cause: io::Error) -> Error {
    Error::io(format!("cannot make the live file {}", path.display()), cause)
}

/// A running context keeps its name, and the next gets a number. A dead host's file is the only record
/// of its death, and a supervisor restarts it at once, so that one is moved aside.
fn give_name(hidden: &Path, wanted: &Path) -> io::Result<()> {
    for number in 1..=MOST_NAMESAKES {
        let path = if number == 1 { wanted.to_owned() } else { tagged(wanted, &number.to_string()) };
        let mut start = [[0; 8]; header::IS_FINISHED + 1];
        // The workers of a pool start together, so another may take a name between any two of these steps.
        match peek(&path, start.as_flattened_mut()) {
            Ok(file) if has_writer(&file) || !claim(&file, &path) => continue,
            Ok(_claimed) if start[0] == header::MAGIC && start[header::IS_FINISHED] == [0; 8] => {
                fs::rename(&path, tagged(&path, "previous"))?
            }
            Ok(_claimed) => return fs::rename(hidden, &path),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            Err(_) => {}
        }
        if rename_if_free(hidden, &path)? {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("{MOST_NAMESAKES} running contexts have that path already")))
}
