//! Adds a lane's threads and tracks to a profile, with their events and their open spans.

use opmeter_model::{Event, Extent, Name, OpenSpan, Thread};

use super::assemble::{Assembly, LaneCopy};
use crate::identity::{Role, Status};
use crate::stats::{Occupant, RecordType, Tag, TimelineEntry, Totals};
use crate::thread::sequence_of;

/// Tracks are numbered from here, which is past any thread's id.
const FIRST_TRACK_ID: u64 = 1 << 30;

impl Assembly<'_> {
    pub(super) fn add_threads(&mut self, LaneCopy { totals, open, now, is_for_tracks, .. }: &LaneCopy) {
        let kept = totals.timeline.events();
        let mut events: Vec<(u64, u32, Event)> = kept
            .map(|(number, kept, metadata)| (number, kept.sequence, self.event(totals, kept, metadata)))
            .collect();
        let mut open = open.as_slice();
        for (position, occupant) in totals.history.all().iter().enumerate().rev() {
            // The first takes whatever is older than all of them.
            let (first_event, first_token) =
                if position == 0 { (0, 0) } else { (occupant.first_event, occupant.first_token) };
            let mut own = events.split_off(events.partition_point(|event| event.0 < first_event));
            let own_open;
            (open, own_open) = open.split_at(open.partition_point(|span| span.token < first_token));
            let is_forgotten = occupant.label.id == 0 && occupant.track.is_none();
            if is_forgotten && own.is_empty() && own_open.is_empty() && occupant.split == Default::default() {
                continue;
            }
            let thread = self.profile.threads.len() as u32;
            for span in own_open {
                let event = self.event_at(totals, Tag(span.tag), span.start, Extent::Open);
                let elapsed_ns = self.origin.rate.to_ns(now.saturating_sub(span.start));
                self.profile.open_spans.push(OpenSpan { key: event.key.clone(), thread, elapsed_ns });
                own.extend(totals.timeline.is_on().then_some((u64::MAX, sequence_of(span.token), event)));
            }
            let origin = own.first().map_or(0, |event| event.1);
            // Into the order they began. Sequence numbers wrap, so they are compared by distance.
            own.sort_by_cached_key(|event| event.1.wrapping_sub(origin).cast_signed());
            self.profile.timeline.extend(own.into_iter().map(|(.., event)| Event { thread, ..event }));
            let thread = self.thread(occupant, *is_for_tracks);
            self.profile.threads.push(thread);
        }
    }

    fn thread(&self, Occupant { label, track, split, .. }: &Occupant, is_for_tracks: bool) -> Thread {
        let (id, name, device) = match track {
            Some(track) => (
                FIRST_TRACK_ID.saturating_add(track.number),
                track.name().into(),
                self.identities.name(track.device),
            ),
            None if is_for_tracks => (0, "(ended tracks)".into(), Name::default()),
            None if label.id == 0 => (0, "(exited threads)".into(), Name::default()),
            None => (label.id, label.name(self.origin.which).into(), Name::default()),
        };
        Thread { process: 0, id, name, split: *split, is_track: track.is_some() || is_for_tracks, device }
    }

    fn event(&mut self, totals: &Totals, kept: TimelineEntry, metadata: Option<[i64; 2]>) -> Event {
        let site = self.identities.site_number(totals.cold[kept.tag.index()].node);
        let given_ns = kept.end.min(i64::MAX as u64);
        let extent = match (kept.tag.record_type(), self.identities.sites[site as usize].key.role) {
            (_, Role::Status(Status { source, code })) => Extent::Status { source, code },
            (RecordType::Added, _) => Extent::Added { duration_ns: given_ns },
            (RecordType::Placed, _) => {
                let extent = Extent::Span { duration_ns: given_ns };
                return Event { key: self.key(site), thread: 0, time_ns: kept.start, extent, metadata };
            }
            // Converting both ends, not the difference, keeps a child inside its parent.
            _ => {
                let [start_ns, end_ns] = [kept.start, kept.end].map(self.origin.time_ns);
                Extent::Span { duration_ns: end_ns.saturating_sub(start_ns) }
            }
        };
        Event { metadata, ..self.event_at(totals, kept.tag, kept.start, extent) }
    }

    fn event_at(&mut self, totals: &Totals, tag: Tag, ticks: u64, extent: Extent) -> Event {
        let key = self.key(self.identities.site_number(totals.cold[tag.index()].node));
        Event { key, thread: 0, time_ns: (self.origin.time_ns)(ticks), extent, metadata: None }
    }
}
