//! What the subgraphs of one interpreter share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::delegate::Delegate;
use super::hooks;
use super::subgraph::Subgraph;
use crate::hosts::litert::runtime::host::Host;
use crate::hosts::litert::runtime::layout::{IN_MODEL, Registration};
use opmeter_model::{GraphKey, Name, Phase};
use opmeter_record::Recorder;
use opmeter_sys::binary;

pub struct Interpreter {
    pub delegate: Arc<Delegate>,
    pub model: Name,
    /// Null once the runtime has destroyed one.
    pub subgraphs: Vec<AtomicPtr<Subgraph>>,
    /// The thread that has a run open, or 0. Any other subgraph that it enters is part of that run.
    pub running_thread: AtomicUsize,
    runs: AtomicU64,
    /// One registration for each kind of kernel, as it was before we changed any.
    kernels: Vec<Registration>,
}

// SAFETY: the pointers in `kernels` are only compared or copied, and the rest is shared safely.
unsafe impl Send for Interpreter {}
// SAFETY: as above.
unsafe impl Sync for Interpreter {}

impl Interpreter {
    pub fn new(delegate: Arc<Delegate>, recorder: &Recorder, hosts: &[Host]) -> Self {
        let mut kernels: Vec<Registration> = Vec::new();
        for entry in hosts.iter().flat_map(|host| (0..).map_while(|index| host.entry(index))) {
            // SAFETY: the entry is valid.
            let kernel = unsafe { (*entry).registration };
            if !kernels.iter().any(|known| is_same_kernel(known, &kernel)) {
                kernels.push(kernel);
            }
        }
        let wanted = delegate.settings.model.clone().unwrap_or_else(|| default_name(hosts));
        Self {
            delegate,
            model: claim_name(recorder, &wanted),
            subgraphs: hosts.iter().map(|_| AtomicPtr::default()).collect(),
            running_thread: AtomicUsize::new(0),
            runs: AtomicU64::new(0),
            kernels,
        }
    }

    pub fn phase_of_next_run(&self) -> Phase {
        let earlier = self.runs.load(Relaxed);
        self.runs.store(earlier + 1, Relaxed);
        if earlier < self.delegate.settings.warmup_runs { Phase::WarmUp } else { Phase::Steady }
    }

    /// What `kernel` was before we changed it. When the runtime inlines a composite op, it copies
    /// registrations, our hooks included, into nodes that we have not seen.
    pub fn original(&self, kernel: &Registration) -> Option<Registration> {
        if !hooks::are_installed(kernel) {
            return Some(*kernel);
        }
        self.kernels.iter().find(|known| is_same_kernel(known, kernel)).copied()
    }
}

/// An op resolver has one kernel for each of these keys.
fn is_same_kernel(a: &Registration, b: &Registration) -> bool {
    (a.builtin_code, a.version, a.custom_name, a.init) == (b.builtin_code, b.version, b.custom_name, b.init)
}

/// The runtime does not know its model's name. The weights of a model that was loaded by path lie in
/// a mapping of its file; any other gets a checksum of its nodes, which is the same in every process.
fn default_name(hosts: &[Host]) -> Name {
    let tensors = hosts.iter().flat_map(|host| (0..host.tensor_count()).filter_map(|at| host.raw_tensor(at)));
    let weights: Vec<usize> =
        tensors.filter(|tensor| tensor.allocation == IN_MODEL).map(|tensor| tensor.data.addr()).collect();
    binary::file_mapped_at(&weights, b".tflite").unwrap_or_else(|| {
        let mut checksum = crc32fast::Hasher::new();
        for host in hosts {
            let is_original = |index: &usize| host.replaced(*index).is_none();
            for op in (0..).take_while(is_original).map_while(|index| host.op(index)) {
                checksum.update(op.op_type.as_bytes());
                op.outputs.iter().for_each(|output| checksum.update(output.name.as_bytes()));
            }
        }
        format!("model-{:08x}", checksum.finalize()).into()
    })
}

/// `wanted`, or else `wanted#2` and so on: the first that no other interpreter has in this recorder.
/// Past the memory budget a name cannot be kept, and later interpreters share it.
fn claim_name(recorder: &Recorder, wanted: &Name) -> Name {
    let mut key = GraphKey::new(wanted.clone(), Some(0));
    let mut number = 1;
    while let Ok(false) = recorder.claim_entry(key.clone()) {
        number += 1;
        key.model = [wanted.as_bytes(), format!("#{number}").as_bytes()].concat().into();
    }
    key.model
}

#[cfg(test)]
mod tests {
    use super::*;
    use opmeter_record::Options;

    #[test]
    fn endless_interpreters_get_names_until_the_budget_is_used_up() {
        let recorder = Recorder::new(Options { memory_budget: Some(1 << 20), ..Options::default() }).unwrap();
        let names: Vec<Name> = (0..400).map(|_| claim_name(&recorder, &"net".into())).collect();
        assert_eq!(names[..3], ["net", "net#2", "net#3"].map(Name::from));
        assert_eq!(names[398], names[399]);
    }
}
