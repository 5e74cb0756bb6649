//! What the subgraphs of one interpreter share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::delegate::Delegate;
use super::hooks;
use super::roster::{Place, Ticket};
use super::subgraph::Subgraph;
use crate::hosts::litert::runtime::host::Host;
use crate::hosts::litert::runtime::layout::{IN_MODEL, Registration};
use crate::hosts::litert::runtime::op::Op;
use crate::hosts::litert::runtime::signatures;
use opmeter_model::Name;
use opmeter_record::Recorder;
use opmeter_sys::binary;

pub struct Interpreter {
    pub delegate: Arc<Delegate>,
    ticket: Ticket,
    place: OnceLock<Place>,
    /// For each subgraph, the sum of a [`checksum`] for each node and partition. Together they are the
    /// *fingerprint*, which tells this model from others of its name.
    pub checksums: Vec<AtomicU32>,
    /// The subgraph and key of each, unless they could not be found.
    signatures: Option<Vec<(usize, Name)>>,
    /// Null once the runtime has destroyed one.
    pub subgraphs: Vec<AtomicPtr<Subgraph>>,
    /// The thread that has a run open, or 0. Any other subgraph that it enters is part of that run.
    pub running_thread: AtomicUsize,
    /// Whether the nodes of that run are measured.
    pub is_sampled: AtomicBool,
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
            ticket: Ticket::new(recorder, wanted),
            place: OnceLock::new(),
            checksums: hosts.iter().map(|_| AtomicU32::new(0)).collect(),
            signatures: if hosts.len() > 1 { signatures::find(hosts) } else { None },
            subgraphs: hosts.iter().map(|_| AtomicPtr::default()).collect(),
            running_thread: AtomicUsize::new(0),
            is_sampled: AtomicBool::new(true),
            kernels,
        }
    }

    /// The first run settles it. An interpreter that is set up to run differently is another model.
    pub fn place(&self, recorder: &Recorder, host: &Host) -> &Place {
        self.place.get_or_init(|| {
            let set_up = (host.threads() as u32) << 1 | u32::from(self.delegate.settings.inner_events);
            let sums = self.checksums.iter().map(|sum| sum.load(Relaxed));
            self.ticket.settle(recorder, sums.fold(set_up, u32::wrapping_add))
        })
    }

    /// The variant of the runs that a subgraph begins, before any shapes. A model's only way in has none.
    pub fn signature(&self, graph: i64) -> Name {
        let all = self.signatures.as_deref().unwrap_or_default();
        let own = all.iter().filter(|(subgraph, _)| *subgraph as i64 == graph);
        // Nothing tells apart the runs of two signatures that share a subgraph.
        let keys: Vec<&[u8]> = own.map(|(_, key)| key.as_bytes()).collect();
        match (all.len(), keys.len()) {
            (0, _) if graph == 0 => Name::default(),
            (1, 1) => Name::default(),
            (_, 1..) => keys.join(&b'|').into(),
            (_, 0) => {
                if self.signatures.is_none() {
                    self.delegate.warn("a model's signatures were not found, so its variants have numbers");
                }
                format!("subgraph {graph}").into()
            }
        }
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

/// A node's part of the fingerprint, with the nodes that it `replaced` if it is a partition. Its shapes
/// only count while they are `as_declared`, so that a resize does not make another model.
pub fn checksum(place: [usize; 2], op: &Op, replaced: &[usize], as_declared: bool) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(op.op_type.as_bytes());
    place.iter().chain(replaced).for_each(|index| checksum.update(&index.to_le_bytes()));
    for tensor in op.inputs.iter().flatten().chain(&op.outputs).filter(|_| as_declared) {
        checksum.update(tensor.name.as_bytes());
        checksum.update(tensor.element.as_bytes());
        tensor.dims.iter().flatten().for_each(|size| checksum.update(&size.to_le_bytes()));
    }
    checksum.finalize()
}

/// An op resolver has one kernel for each of these keys.
fn is_same_kernel(a: &Registration, b: &Registration) -> bool {
    let key =
        |of: &Registration| (of.builtin_code, of.version, of.custom_name, of.init.map(|init| init as usize));
    key(a) == key(b)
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
