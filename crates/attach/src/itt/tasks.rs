//! Makes runs and ops of the tasks that OpenVINO and oneDNN mark.

use std::cell::RefCell;
use std::ffi::c_char;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_cost::hosts::layer_in;
use opmeter_cost::hosts::onednn::Kernel;
use opmeter_sys::loader::any_symbol;
use opmeter_sys::panics::contained;

use crate::library::{Context, Description, Details, Place, Span};
use crate::runs::{Outcome, Run, Scope, Subject, model_name};
use crate::shared::{Cache, fingerprint};
use crate::{bytes_of, function, pytorch, release_of, session};

const HOST: &str = "openvino";
/// Before this, every node is given the name of the first.
const FIRST_WITH_NAMES: (u32, u32) = (2026, 4);

/// What the tasks of a domain are.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Role {
    Ignored,
    Run,
    /// The task of the next role, inside this one, has the node's name.
    NodeType,
    NodeName,
    Kernel,
}

impl Role {
    pub fn of(domain: &[u8]) -> Self {
        match domain {
            b"ov::phases::cpu::inference" => Self::Run,
            b"ov::op::cpu::exec" => Self::NodeType,
            b"ov::op::cpu::details" => Self::NodeName,
            b"dnnl::primitive::execute" => Self::Kernel,
            _ => Self::Ignored,
        }
    }
}

enum Task {
    Unrecorded,
    Run(Run),
    NodeType(&'static [u8]),
    Node {
        span: Span,
        place: Place,
        name: &'static [u8],
    },
    /// With the fingerprint of its description, and whether its FLOPs are already those of an op around it.
    Kernel {
        span: Span,
        description: Option<u64>,
        is_counted_outside: bool,
    },
}

struct Thread {
    open: Vec<Task>,
    /// How many nodes the run has had.
    position: u64,
    models: Cache<&'static Subject>,
    places: Cache<Place>,
    /// A kernel's detail and FLOPs.
    kernels: Cache<(String, Option<u64>)>,
}

thread_local! {
    static THREAD: RefCell<Thread> = const {
        RefCell::new(Thread { open: Vec::new(), position: 0, models: Cache::new(), places: Cache::new(), kernels: Cache::new() })
    };
}

fn with_thread(work: impl FnOnce(&mut Thread)) {
    contained(|| _ = THREAD.try_with(|thread| work(&mut thread.borrow_mut())));
}

const NOT_SOUGHT: u8 = 0;
const ABSENT: u8 = 1;
const WITHOUT_NAMES: u8 = 2;
const WITH_NAMES: u8 = 3;
static OPENVINO: AtomicU8 = AtomicU8::new(NOT_SOUGHT);

/// With `has_run`, it is there even if it cannot be found, as when it is linked statically.
#[cold]
fn look_for_openvino(has_run: bool) -> u8 {
    #[repr(C)]
    struct Version {
        number: *const c_char,
        description: *const c_char,
    }
    // SAFETY: the function has this type in OpenVINO's headers, and gives static strings.
    let ask = |get| unsafe { bytes_of(function::<extern "C" fn() -> Version>(get)().number) };
    let version = any_symbol(c"get_openvino_version").map(ask).or(has_run.then_some(b"(no version)"));
    let found = version.map_or(ABSENT, |version| {
        session::saw(HOST, version.split(|&byte| byte == b'-').next().unwrap_or(version));
        if release_of(version).is_some_and(|release| release >= FIRST_WITH_NAMES) {
            return WITH_NAMES;
        }
        session::warn(HOST, "OpenVINO's nodes have no names or FLOPs: those need version 2026.4 or later.");
        WITHOUT_NAMES
    });
    OPENVINO.store(found, Relaxed);
    if !has_run {
        pytorch::warn_if_unheard();
    }
    found
}

impl Thread {
    fn begin(&mut self, context: &'static Context, role: Role, name: &'static [u8]) -> Option<Task> {
        match role {
            Role::Run => {
                // As in `SyncInferenceCPU::infer::Model2`.
                let model = name.strip_prefix(b"SyncInferenceCPU:")?;
                let model = model.strip_prefix(b":infer::").unwrap_or(model);
                let subject = self.models.get_or_make(fingerprint(model), || {
                    look_for_openvino(true);
                    Subject::of(&model_name(model, 0, HOST), b"")
                });
                self.position = 0;
                Some(Task::Run(Run::begin(context, subject)))
            }
            Role::NodeType => Some(Task::NodeType(name.strip_suffix(b"::execute").unwrap_or(name))),
            Role::NodeName => self.begin_node(context, Scope::if_measured()?, name),
            Role::Kernel => self.begin_kernel(context, Scope::if_measured()?, name),
            Role::Ignored => None,
        }
    }

    fn begin_node(&mut self, context: &Context, scope: Scope, name: &'static [u8]) -> Option<Task> {
        let &Task::NodeType(op_type) = self.open.last()? else { return None };
        let is_nested = self.open.iter().any(|task| matches!(task, Task::Node { .. }));
        self.position += u64::from(!is_nested);
        // Without names, the order tells nodes apart. Those in a loop's body are summed by type.
        let (name, position) =
            if OPENVINO.load(Relaxed) == WITH_NAMES { (name, 0) } else { (&[][..], self.position) };
        let place = self.place(context, scope, op_type, name, position);
        Some(Task::Node { span: context.begin_op(op_type, place), place, name })
    }

    fn begin_kernel(&mut self, context: &Context, scope: Scope, kind: &[u8]) -> Option<Task> {
        let (name, outer) = match self.open.last() {
            Some(&Task::Node { place, name, .. }) => (name, place.index as u64),
            Some(_) => return None,
            None => match (pytorch::enclosing_op(), OPENVINO.load(Relaxed)) {
                (Some(layer), _) => (layer, 0),
                // Each of OpenVINO's workers reports the whole kernel that it helps with.
                (None, ABSENT) => (&[][..], 0),
                (None, NOT_SOUGHT) if look_for_openvino(false) == ABSENT => (&[][..], 0),
                (None, _) => return None,
            },
        };
        let place = self.place(context, scope, kind, name, outer);
        let is_counted_outside = pytorch::is_in_a_costed_op();
        Some(Task::Kernel { span: context.begin_op(kind, place), description: None, is_counted_outside })
    }

    /// `number` tells apart those of one type and name.
    fn place(&mut self, context: &Context, scope: Scope, op_type: &[u8], name: &[u8], number: u64) -> Place {
        let is_in_openvino = !self.open.is_empty();
        *self.places.get_or_make(fingerprint((scope.id(), op_type, name, number)), || {
            let place = scope.place_for(0, &[name, op_type, &number.to_le_bytes()]);
            let layer = layer_in(&String::from_utf8_lossy(name)).unwrap_or_default();
            let layer = if is_in_openvino { layer.as_bytes() } else { name };
            scope.describe(context, place, &Description { name, layer, ..Description::default() });
            place
        })
    }

    fn end(&mut self) -> Option<()> {
        match self.open.pop()? {
            Task::Run(run) => run.end(Outcome::default()),
            Task::Node { span, .. } => session::context()?.end(span),
            Task::Kernel { span, description, is_counted_outside } => {
                let known = description.and_then(|description| self.kernels.get(description));
                let flops = known.and_then(|known| known.1).filter(|_| !is_counted_outside);
                let text = known.map_or(&[][..], |known| known.0.as_bytes());
                session::context()?.end_with(span, &Details { flops, text, ..Details::default() });
            }
            Task::Unrecorded | Task::NodeType(_) => {}
        }
        Some(())
    }
}

/// `name` has to last until the task ends.
pub fn begin(role: Role, name: &'static [u8]) {
    if role != Role::Ignored {
        with_thread(|thread| {
            let task = session::recording().and_then(|context| thread.begin(context, role, name));
            thread.open.push(task.unwrap_or(Task::Unrecorded));
        });
    }
}

pub fn end(role: Role) {
    if role != Role::Ignored {
        with_thread(|thread| _ = thread.end());
    }
}

/// oneDNN gives this line just after it has begun the kernel's task.
pub fn describe_kernel(line: &[u8]) {
    with_thread(|thread| {
        let Some(Task::Kernel { description, .. }) = thread.open.last_mut() else { return };
        thread.kernels.get_or_make(*description.insert(fingerprint(line)), || {
            let kernel = str::from_utf8(line).ok().and_then(Kernel::described_by);
            kernel.map(|it| (format!("{} {}", it.implementation, it.problem), it.flops)).unwrap_or_default()
        });
    });
}
