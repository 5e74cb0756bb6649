//! Sums of rows: a total, a type, a layer.

use std::sync::Arc;

use super::gather::total_key;
use super::sampling::Leeway;
use super::track::{Point, Track};
use super::{Group, Match, Side, Statistic};
use crate::{Kind, Lookup, Name, RowKey};

/// The total of a device, and that of the host where it marked no runs. What a row spent helping another
/// is left out, since the other's wall time already covers it.
pub fn total(sides: &[Side], rows: &[Track]) -> Track {
    let key = total_key(rows[0].key.run_key(), rows[0].key.device.clone());
    let mut total = sum(sides, &rows.iter().collect::<Vec<_>>(), key, |point| point.own_share);
    total.points.iter_mut().for_each(|point| point.calls = 1.0);
    total
}

/// The groups that were asked for, or else the layers whose rows only match as a whole. Also gives the
/// rows that are in no group.
pub fn split<'a>(sides: &[Side], rows: &'a [Track], group: Option<Group>) -> (Vec<Track>, Vec<&'a Track>) {
    let (mut groups, mut others) = (Lookup::<RowKey, [Vec<usize>; 2]>::default(), Vec::new());
    for (at, row) in rows.iter().enumerate() {
        let is_in_layer = row.matched.is_some() && !row.is_on_both_sides();
        let name = match group {
            Some(Group::Type) => row.key.op_type.clone(),
            _ if !row.key.kind.is_op() || (group.is_none() && !is_in_layer) => {
                others.push(row);
                continue;
            }
            _ => row.layer.clone().unwrap_or_else(|| "(no layer)".into()),
        };
        let RowKey { phase, model, variant, device, kind, .. } = RowKey::clone(&row.key);
        let kind = if group == Some(Group::Type) { kind } else { Kind::Op };
        groups.entry(RowKey { phase, model, variant, device, ..RowKey::new(kind, name) }).or_default()[0]
            .push(at);
    }
    let finish = |(key, [members, _]): (RowKey, [Vec<usize>; 2])| {
        let members: Vec<&Track> = members.iter().map(|&at| &rows[at]).collect();
        let mut track = sum(sides, &members, Arc::new(key), |_| 1.0);
        let how = if group == Some(Group::Type) { Match::Type } else { Match::Layer };
        track.matched = track.is_on_both_sides().then_some(how);
        track.layer = members[0].layer.clone().filter(|_| how == Match::Layer);
        if group != Some(Group::Layer) {
            name_types(&mut track, &members);
        }
        track
    };
    (groups.into_iter().map(finish).collect(), others)
}

/// Gives a sum the type of its costliest row on each side.
fn name_types(track: &mut Track, members: &[&Track]) {
    let costliest = |side| -> Option<Name> {
        let timed = members.iter().filter_map(|row| Some((row.time(side, Statistic::Typical)?, row)));
        let (_, row) = timed.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let former = row.former.as_ref().filter(|_| side == Side::Base);
        Some(former.map_or(&row.key, |(key, _)| key).op_type.clone())
    };
    let (Some(base), Some(new)) = (costliest(Side::Base), costliest(Side::New)) else { return };
    let of_type = |op_type| Arc::new(RowKey { op_type, ..RowKey::clone(&track.key) });
    let name = if track.matched == Some(Match::Type) { base.clone() } else { track.name.clone() };
    track.former = (base != new).then(|| (of_type(base), name));
    track.key = of_type(new);
}

/// `share` gives the part of a point that counts.
fn sum(sides: &[Side], rows: &[&Track], key: Arc<RowKey>, share: fn(&Point) -> f64) -> Track {
    let mut points = Vec::new();
    let mut parts: Vec<Vec<&Point>> = vec![Vec::new(); sides.len()];
    rows.iter().flat_map(|row| &row.points).for_each(|point| parts[point.capture].push(point));
    for parts in parts {
        // The calls that a figure rests on are those of the row that makes up most of it.
        let Some(&&largest) = parts.iter().max_by(|a, b| a.mean_ns.total_cmp(&b.mean_ns)) else { continue };
        let all = |figure: &dyn Fn(&Point) -> f64| parts.iter().map(|it| figure(it) * share(it)).sum::<f64>();
        let mean_ns = all(&|point| point.mean_ns);
        let longest_tick_ns = parts.iter().map(|point| point.tick_ns).fold(0.0, f64::max);
        points.push(Point {
            calls: parts.iter().map(|point| point.calls).sum(),
            mean_ns,
            typical_ns: all(&|point| point.typical_ns),
            // Not all of the rows cross a tick together.
            tick_ns: all(&|point| point.tick_ns).midpoint(longest_tick_ns),
            error_ns: all(&|point| point.error_ns.powi(2) * share(point)).sqrt(),
            own_share: (all(&|point| point.mean_ns * point.own_share / share(point).max(f64::EPSILON))
                / mean_ns.max(f64::EPSILON))
            .min(1.0),
            observed_ns: all(&|point| point.observed_ns),
            ..largest
        });
    }
    let ns = |row: &Track, side| row.time(side, Statistic::Mean).unwrap_or(0.0);
    let all_ns = rows.iter().map(|row| ns(row, Side::Base)).sum::<f64>().max(1.0);
    let both_ns = |is_wanted: fn(&Track) -> bool| -> f64 {
        rows.iter().filter(|row| is_wanted(row)).map(|row| ns(row, Side::Base) + ns(row, Side::New)).sum()
    };
    // All of a row that one side may only have missed is in doubt.
    let of_all = |end: fn(&Leeway) -> f64, side, sign: f64| {
        let part = |row: &&Track| match row.may_be_missed {
            true => sign * ns(row, side),
            false => ns(row, Side::Base) * end(&row.leeway).exp_m1(),
        };
        (rows.iter().map(part).sum::<f64>() / all_ns).max(f64::EPSILON - 1.0).ln_1p()
    };
    Track {
        name: key.op_type.clone(),
        key,
        layer: None,
        matched: None,
        former: None,
        members: [0, 1].map(|side| rows.iter().map(|row| row.members[side]).sum()),
        is_per_run: rows[0].is_per_run,
        has_typical: 2.0 * both_ns(|row| row.has_typical) > both_ns(|_| true),
        points,
        is_sampled: rows.iter().any(|row| row.is_sampled),
        leeway: Leeway {
            down: of_all(|it| it.down, Side::Base, -1.0),
            up: of_all(|it| it.up, Side::New, 1.0),
        },
        may_be_missed: rows.iter().all(|row| row.may_be_missed),
        is_stalled: false,
    }
}
