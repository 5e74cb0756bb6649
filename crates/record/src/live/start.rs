//! The host's side: makes the file, and marks it as finished.

use std::sync::atomic::Ordering::Release;

use opmeter_model::Result;
use opmeter_sys::output::write_to_stderr;

use crate::mapped::header;
use crate::shared::{Control, mode};
use crate::thread::Context;

impl Context<'_> {
    /// Does nothing for a context that was given no path.
    pub(crate) fn go_live(&self, control: &mut Control) -> Result<()> {
        let Some(live) = &self.live else { return Ok(()) };
        let event_cost_ps = (self.event_cost_ps)(self.options.clock);
        let admission = &mut *self.lanes.admission.lock();
        live.attach(|| {
            control.publish_afresh(live, self.process(), event_cost_ps);
            self.catalog.lock().publish_afresh();
            admission.publish_afresh(&self.lanes);
        })
    }

    /// Gives a forked child its own file, before its first event. Its other threads wait here meanwhile.
    #[cold]
    pub(crate) fn go_live_in_child(&self) {
        if !self.has_mode(mode::NEEDS_LIVE_FILE) {
            return;
        }
        let control = &mut *self.control.lock();
        if self.has_mode(mode::NEEDS_LIVE_FILE) {
            if let Err(error) = self.go_live(control) {
                drop(write_to_stderr(format!("opmeter: {error}\n").as_bytes()));
            }
            self.set_mode(mode::NEEDS_LIVE_FILE, false, control);
        }
    }

    pub(crate) fn finish_live_file(&self) {
        if let Some(live) = &self.live {
            live.header()[header::IS_FINISHED].store(1, Release);
        }
    }
}
