//! An execution provider that claims no node, and only listens to the profiler.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_sys::panics::contained;

use super::api::{Base, OK, Status, Table, VERSION, call, provider_slot, slot};
use super::nodes::{self, Event, Nodes};
use super::{MAKING, Session, running_nodes};
use crate::{Opaque, bytes_of};

pub const NAME: &CStr = c"OpmeterExecutionProvider";
const CPU: u32 = 0;

thread_local! {
    pub static LATEST_OPTIONS: Cell<Option<(Table, Opaque)>> = const { Cell::new(None) };
}

/// One of the structs of functions that the runtime calls, followed by our own state. The runtime passes it
/// to each of them. Slot 0 is the version, and there is room for all the slots of that version.
#[repr(C)]
struct Object<T> {
    slots: [*const (); 32],
    api: Table,
    state: T,
}

impl<T> Object<T> {
    fn new(api: Table, state: T, functions: &[(usize, *const ())]) -> *mut Self {
        let mut slots = [ptr::null(); 32];
        slots[0] = ptr::without_provenance(VERSION as usize);
        functions.iter().for_each(|&(slot, function)| slots[slot] = function);
        Box::into_raw(Box::new(Self { slots, api, state }))
    }

    fn provider_api(&self) -> Option<Table> {
        // SAFETY: the runtime has our version, and gives a static table.
        Table::at(unsafe { call!(self.api, slot::GET_PROVIDER_API) }.cast())
    }
}

type Factory = Object<()>;
type Provider = Object<Option<Arc<Session>>>;

enum Profiled {
    /// With the session's profiler, which is only on if the program asked for it.
    Session(Option<Arc<Session>>),
    Run(Option<Arc<Nodes>>),
}
type Profiler = Object<Profiled>;

#[unsafe(no_mangle)]
extern "C" fn CreateEpFactories(
    _: *const c_char,
    base: &Base,
    _: Opaque,
    factories: &mut *mut Factory,
    room: usize,
    count: &mut usize,
) -> Status {
    *count = 0;
    if let Some(api) = (base.get_api)(VERSION).filter(|_| room > 0) {
        let functions = [
            (1, name as *const ()),
            (2, vendor as _),
            (3, list_devices as _),
            (4, new_provider as _),
            (5, free_provider as _),
            // Its vendor's id is 0, it has no allocator or way to move data, and it knows no streams.
            (6, nothing as _),
            (7, version as _),
            (9, no_allocator as _),
            (10, nothing as _),
            (11, no_transfer as _),
            (12, nothing as _),
        ];
        (*factories, *count) = (Factory::new(api, (), &functions), 1);
    }
    OK
}

#[unsafe(no_mangle)]
extern "C" fn ReleaseEpFactory(_: Option<Box<Factory>>) -> Status {
    OK
}

extern "C" fn name() -> *const c_char {
    NAME.as_ptr()
}

extern "C" fn vendor() -> *const c_char {
    c"opmeter".as_ptr()
}

extern "C" fn version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Serves as success, 0, false or no result.
extern "C" fn nothing() -> Status {
    OK
}

extern "C" fn no_allocator(_: Opaque, _: Opaque, _: Opaque, out: &mut Opaque) -> Status {
    *out = ptr::null_mut();
    OK
}

extern "C" fn no_transfer(_: Opaque, out: &mut Opaque) -> Status {
    *out = ptr::null_mut();
    OK
}

unsafe extern "C" fn list_devices(
    this: &Factory,
    hardware: *const Opaque,
    hardware_count: usize,
    devices: *mut Opaque,
    room: usize,
    count: &mut usize,
) -> Status {
    // SAFETY: the runtime passes that many devices, and room for the result.
    unsafe {
        let mut hardware = (0..hardware_count).map(|position| *hardware.add(position));
        let processor =
            hardware.find(|&it| call!(this.api, slot::HARDWARE_DEVICE_TYPE, it).addr() as u32 == CPU);
        let processor = processor.filter(|_| room > 0).zip(this.provider_api());
        *count = processor.is_some().into();
        let create = |(it, table): (Opaque, Table)| {
            call!(table, provider_slot::CREATE_DEVICE, ptr::from_ref(this), it, 0, 0, devices)
        };
        processor.map_or(OK, create)
    }
}

/// The session that the thread is making, which stays there.
fn being_made() -> Option<Arc<Session>> {
    MAKING.try_with(|making| making.take().inspect(|session| making.set(Some(session.clone())))).ok()?
}

extern "C" fn new_provider(
    this: &Factory,
    _: Opaque,
    _: Opaque,
    _: usize,
    _: Opaque,
    _: Opaque,
    out: &mut *mut Provider,
) -> Status {
    let session = being_made().inspect(|session| _ = session.api.set(this.api));
    let functions = [(1, name as *const ()), (2, nothing as _), (8, start_run as _), (16, new_profiler as _)];
    *out = Provider::new(this.api, session, &functions);
    OK
}

extern "C" fn free_provider(_: Opaque, _: Option<Box<Provider>>) {}

extern "C" fn start_run(this: &Provider, options: Opaque) -> Status {
    LATEST_OPTIONS.set(Some((this.api, options)));
    OK
}

extern "C" fn new_profiler(this: &Provider, out: &mut *mut Profiler) -> Status {
    let state = if being_made().is_some() {
        Profiled::Session(this.state.clone())
    } else {
        Profiled::Run(running_nodes())
    };
    let functions = [
        (1, free_profiler as *const ()),
        (2, start_profiling as _),
        (3, start_event as _),
        (4, stop_event as _),
        (5, end_profiling as _),
    ];
    *out = Profiler::new(this.api, state, &functions);
    OK
}

extern "C" fn free_profiler(_: Option<Box<Profiler>>) {}

impl Profiler {
    fn note_switch(&self, is_on: bool) -> Status {
        if let Profiled::Session(Some(session)) = &self.state {
            session.has_own_profiler.store(is_on, Relaxed);
        }
        OK
    }

    fn with_nodes(&self, work: impl FnOnce(&Nodes)) -> Status {
        contained(|| match &self.state {
            Profiled::Run(nodes) => nodes.as_deref().map(work),
            Profiled::Session(_) => running_nodes().as_deref().map(work),
        });
        OK
    }
}

extern "C" fn start_profiling(this: &Profiler) -> Status {
    this.note_switch(true)
}

extern "C" fn end_profiling(this: &Profiler) -> Status {
    this.note_switch(false)
}

extern "C" fn start_event(this: &Profiler) -> Status {
    this.with_nodes(nodes::start)
}

unsafe extern "C" fn stop_event(this: &Profiler, _: u64, event: Opaque) -> Status {
    this.with_nodes(|nodes| {
        nodes::stop(nodes, || {
            let table = this.provider_api()?;
            // SAFETY: the event and its strings last for this call, and these two functions take these arguments.
            let read = |key: Option<&CStr>| unsafe {
                let mut text: *const c_char = ptr::null();
                let status = match key {
                    Some(key) => {
                        call!(table, provider_slot::EVENT_ARGUMENT, event, key.as_ptr(), &raw mut text)
                    }
                    None => call!(table, provider_slot::EVENT_NAME, event, &raw mut text),
                };
                this.api.check(status).map_or(&[][..], |()| bytes_of(text))
            };
            let name = read(None).strip_suffix(b"_kernel_time")?;
            let keys = [c"op_name", c"node_index", c"provider", c"input_type_shape", c"output_type_shape"];
            let [op_type, index, provider, inputs, outputs] = keys.map(|key| read(Some(key)));
            Some(Event { name, op_type, index, provider, inputs, outputs })
        });
    })
}
