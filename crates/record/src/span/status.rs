//! The general path for statuses and settings.

use opmeter_model::{Kind, Loss};

use crate::identity::{GivenKey, Role, Scope, SpanKey, Status, Text};
use crate::listeners::SettingsReport;
use crate::stats::{Details, Record};
use crate::thread::{Context, Current, sequence_of};

/// The graph that a status is counted under. The calls that name no op pass graph 0 for want of
/// another value, and listeners hear it so, but it means "none".
#[inline(always)]
pub(super) fn graph_of_status(index: i64, graph: i64) -> i64 {
    if index < 0 && graph == 0 { -1 } else { graph }
}

impl<'r> Context<'r> {
    pub fn report_about(&'r self, key: GivenKey, status: Status, op: Option<(i64, i64)>) {
        let Some(lane) = self.if_recording() else { return };
        let Some((heard, key)) = self.check(key) else { return };
        let (index, graph) = op.unwrap_or((key.index, key.graph));
        let counted = SpanKey { index, graph: graph_of_status(index, graph), ..key }.normalized();
        lane.write_status(lane.scope(), &counted.with_role(Role::Status(status)), self.options.clock.now());
        lane.announce(heard, |listener, event| listener.status(event, status));
    }

    pub fn report_settings<'a>(
        &'r self,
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
            if catalog.set(origin, pair, &self.arena, &self.budget).is_none() {
                self.count(Loss::OutOfMemory);
            }
        }
        lane.announce(SpanKey::unindexed(name, kind), |listener, event| listener.settings(event, report));
    }
}

impl Current<'_> {
    pub(super) fn write_status(self, scope: Scope, key: &SpanKey<&[u8]>, now: u64) {
        if let Some(entry) = self.resolve(scope, key) {
            let sequence = sequence_of(self.token_for(entry.is_step()));
            self.write(
                Record { start: now, end: now, child: 0, tag: entry.tag, sequence },
                &Details::default(),
                None,
                now,
            );
        }
    }
}
