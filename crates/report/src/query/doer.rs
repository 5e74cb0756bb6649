//! Which row does an op's work, where several rows have its description.
//!
//! The host's launch of an op, its kernels on a device and its helpers on a pool can all give the op's
//! index. Its described cost must count once, and be set against the time of whatever did the work.

use super::{Entry, Load, Section, View, largest_first};
use opmeter_model::Profile;

/// `places` is the host's view and then those of its devices.
pub(super) fn give_costs_to_doers(profile: &Profile, places: &mut [View]) {
    let Some((host, devices)) = places.split_first_mut() else { return };
    for rows in host.entries.chunk_by_mut(have_one_description).filter(|rows| rows.len() > 1) {
        if rows.iter().any(|entry| entry.pool().is_some()) {
            let is_helper = |entry: &&mut Entry| entry.pool().is_none() && entry.row().helping_ns > 0;
            rows.iter_mut().filter(is_helper).for_each(|helper| disown(profile, helper));
        }
    }
    // For each op that ran on a device, how often it ran and where its description is.
    let mut offloaded = Vec::new();
    for kernels in devices.iter_mut().flat_map(|device| device.entries.chunk_by_mut(have_one_description)) {
        let Some(info) = kernels[0].info else { continue };
        let all_ns = kernels.iter().map(|kernel| kernel.row().time.sum_ns() as f64).sum::<f64>();
        let uncertain_ns = kernels.iter().map(|kernel| kernel.row().uncertain_ns as f64).sum::<f64>();
        let Some(longest) = (0..kernels.len()).max_by_key(|&at| kernels[at].row().total_ns()) else {
            continue;
        };
        offloaded.push((kernels[longest].row().count(), address(&kernels[longest])));
        if kernels.len() > 1 && (info.cost.flops.is_some() || info.cost.bytes.is_some()) {
            for (at, kernel) in kernels.iter_mut().enumerate() {
                if at != longest {
                    disown(profile, kernel);
                } else if kernel.row().work.calls == 0 {
                    let others_ns = all_ns - kernel.row().time.sum_ns() as f64;
                    let others_uncertain_ns = uncertain_ns - kernel.row().uncertain_ns as f64;
                    kernel.load.add_time(others_ns, others_uncertain_ns);
                }
            }
        }
    }
    if offloaded.is_empty() {
        return;
    }
    let offloaded = largest_first(offloaded, |&(_, op)| op as u64);
    let run_count = host.sampled_count();
    for entry in host.entries.iter_mut().filter(|entry| entry.info.is_some()) {
        let from = offloaded.partition_point(|&(_, op)| op > address(entry));
        let on_devices = offloaded[from..].iter().take_while(|&&(_, op)| op == address(entry));
        let device_calls = on_devices.map(|&(calls, _)| calls).fold(0, u64::saturating_add);
        // With no more calls than runs between them, some runs used the host and others the device.
        if device_calls > 0 && device_calls.saturating_add(entry.row().count()) > run_count {
            disown(profile, entry);
        }
    }
}

/// Keys put such rows next to each other.
fn have_one_description(left: &Entry, right: &Entry) -> bool {
    left.info.is_some() && left.section() == Section::Ops && address(left) == address(right)
}

fn address(entry: &Entry) -> usize {
    entry.info.map_or(0, |info| std::ptr::from_ref(info).addr())
}

/// Leaves an entry only the cost that its calls came with.
fn disown(profile: &Profile, entry: &mut Entry) {
    entry.load = Load::of(entry.row(), None, &entry.peaks(profile)).into();
    entry.is_counted = entry.load.is_known();
}
