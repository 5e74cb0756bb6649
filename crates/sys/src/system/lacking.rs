//! Linux's modules, for the systems that lack them.
//!
//! Callers ask [`Feature::require`] first. Whatever could be reached without that gives the same refusal,
//! and the types that cannot be made here have no values.
#![allow(clippy::missing_safety_doc, reason = "the contracts are those of the real modules")]

use std::io;

use crate::support::Feature;

pub(super) fn refusal(feature: Feature) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, feature.refusal())
}

#[macro_export]
macro_rules! prepare_for_children {
    () => {};
}

pub mod binary {
    use opmeter_model::Name;

    pub enum Binary {}

    impl Binary {
        pub fn around(_: usize) -> Option<Self> {
            None
        }
        pub fn has_code_at(&self, _: usize) -> bool {
            match *self {}
        }
        pub unsafe fn find_string(&self, _: &[u8], _: fn(&[u8]) -> bool) -> Option<Name> {
            match *self {}
        }
    }

    pub fn file_mapped_at(_: &[usize], _: &[u8]) -> Option<Name> {
        None
    }

    pub fn readable_around(_: usize) -> Option<std::ops::Range<usize>> {
        None
    }
}

pub mod child {
    use super::*;
    pub use crate::process::Ending;

    pub struct Child(std::process::Child);

    impl Child {
        pub fn start(_: &mut std::process::Command) -> io::Result<Self> {
            Err(refusal(Feature::Run))
        }
        pub fn wait(&mut self, _: std::time::Duration) -> io::Result<Option<Ending>> {
            self.0.try_wait().and(Err(refusal(Feature::Run)))
        }
    }
}

pub mod mapped_files {
    use super::*;

    pub struct MappedFile {
        pub file: std::fs::File,
        pub path: std::path::PathBuf,
    }

    pub fn own_processes() -> io::Result<Vec<u64>> {
        Err(refusal(Feature::Top))
    }

    pub fn descendants(_: u64) -> io::Result<Vec<u64>> {
        Err(refusal(Feature::Top))
    }

    pub fn of_process(_: u64) -> io::Result<Vec<MappedFile>> {
        Err(refusal(Feature::Top))
    }
}

pub mod shared_file {
    use std::fs::File;
    use std::path::{Path, PathBuf};
    use std::sync::atomic::AtomicU64;

    use super::*;
    pub use crate::block::Block;

    #[derive(Default)]
    pub struct SharedFile(());

    impl SharedFile {
        pub fn size(&self) -> u64 {
            0
        }
        pub fn allocate(&mut self, _: usize) -> io::Result<Block> {
            Err(refusal(Feature::LiveFile))
        }
        pub fn attach(&mut self, _: &Path) -> io::Result<PathBuf> {
            Err(refusal(Feature::LiveFile))
        }
        pub unsafe fn save(&mut self, _: Block) -> io::Result<()> {
            Err(refusal(Feature::LiveFile))
        }
        pub unsafe fn detach(&mut self) -> io::Result<()> {
            Err(refusal(Feature::LiveFile))
        }
    }

    pub fn has_writer(_: &File) -> bool {
        false
    }

    pub fn peek(_: &Path, _: &mut [u8]) -> io::Result<File> {
        Err(refusal(Feature::LiveFile))
    }

    pub fn claim(_: &File, _: &Path) -> bool {
        false
    }

    pub fn rename_if_free(_: &Path, _: &Path) -> io::Result<bool> {
        Err(refusal(Feature::LiveFile))
    }

    pub enum View {}

    impl View {
        pub fn of(_: &File) -> io::Result<Self> {
            Err(refusal(Feature::LiveFile))
        }
        pub fn words(&self) -> &[AtomicU64] {
            match *self {}
        }
    }
}

pub mod terminal {
    use super::*;

    pub fn restore_on_signals(_: &'static str) -> io::Result<()> {
        Err(refusal(Feature::Top))
    }

    pub fn suspend() {
        unreachable!("{}", Feature::Top.refusal())
    }
}

pub mod variadic {
    pub use crate::tap::Tap;

    pub unsafe extern "C" fn tapped<T: Tap>() {
        unreachable!("{}", super::Feature::LiteRtDelegate.refusal())
    }
}
