//! One libFuzzer program for every reader. `OPMETER_FUZZ_READER` chooses among them.
#![no_main]

use std::sync::LazyLock;

use opmeter_fuzz_readers::{EntryPoint, READERS};

static READ: LazyLock<EntryPoint> = LazyLock::new(|| {
    let chosen = std::env::var("OPMETER_FUZZ_READER").unwrap_or_default();
    READERS.iter().find(|(name, _)| *name == chosen).expect("OPMETER_FUZZ_READER names no reader").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| READ(bytes));
