//! Statuses and settings.
#![forbid(unsafe_code)]

use crate::identity::call_tree::{Key, Role, Scope};
use crate::listeners::list::{Heard, SettingsReport};
use crate::stats::record::{Details, Record};
use crate::thread::lane::{Current, sequence_of};
use crate::{Recorder, Subject, Text};
use opmeter_model::{Kind, Loss};

impl Recorder {
    /// The source of the interpreter's own reports.
    pub const INTERPRETER: u32 = 1;

    /// Upstream's status word.
    #[inline(always)]
    pub fn status_word(source: u32, code: u32) -> u64 {
        u64::from(source) << 32 | u64::from(code)
    }

    /// The calls that name no op pass graph 0 for want of another value, as upstream's do.
    #[inline(always)]
    pub(crate) fn graph_of_status(index: i64, graph: i64) -> i64 {
        if index < 0 && graph == 0 { -1 } else { graph }
    }

    /// As [`Self::report`], for a status that named no op but is known to be about one.
    #[inline(never)]
    pub(crate) fn report_blaming(&self, subject: Subject, word: u64, blamed: Option<(i64, i64)>) {
        let Some(lane) = self.if_recording() else { return };
        let Some(key) = self.key_of(subject) else { return };
        let (index, graph) = blamed.unwrap_or((key.index, key.graph));
        let graph = Self::graph_of_status(index, graph);
        let counted = Key::new(key.name, key.kind, index, graph).with_role(Role::Status(word));
        lane.write_status(lane.scope(), &counted, self.options.clock.now());
        lane.announce(Heard::of(subject, key.kind), |listener, event| listener.status(event, word));
    }

    /// Tells the listeners, and keeps the `pairs`.
    pub fn report_settings<'a>(
        &self,
        name: Text,
        kind: Kind,
        report: &SettingsReport,
        pairs: impl Iterator<Item = (Text<'a>, Text<'a>)>,
    ) {
        let Some(lane) = self.if_recording() else { return };
        let origin = (self.name_of(name), report.source);
        for (key, value) in pairs {
            let pair = (self.name_of(key), self.name_of(value));
            let catalog = &mut *self.catalog.lock();
            if catalog.settings.set(&mut catalog.names, origin, pair, &self.budget).is_none() {
                self.count(Loss::OutOfMemory);
            }
        }
        lane.announce(Heard { name, kind, index: -1, graph: -1 }, |listener, event| {
            listener.settings(event, report)
        });
    }
}

impl Current<'_> {
    pub(crate) fn write_status(self, scope: Scope, key: &Key, now: u64) {
        if let Some(entry) = self.resolve(scope, key) {
            let sequence = sequence_of(self.token_for(entry));
            self.write(
                Record { start: now, end: now, child: 0, tag: entry.tag, sequence },
                &Details::default(),
                now,
            );
        }
    }
}
