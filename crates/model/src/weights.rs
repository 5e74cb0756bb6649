//! From what was measured in the sampled runs to an estimate for all of them.

use super::{CallPath, Kind, Lookup, Profile, RowKey, Runs};

/// How many calls each measured one stands for: the [`Runs::weight`] of the runs that it is in. What is
/// in no run is always measured, and has 1.
pub struct Weights<'a> {
    profile: &'a Profile,
    /// Both are empty if every run was sampled.
    paths: Vec<f64>,
    /// A row's calls on its call paths, and how many they stand for.
    calls: Lookup<&'a RowKey, (f64, f64)>,
}

impl<'a> Weights<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut weights = Self { profile, paths: Vec::new(), calls: Lookup::default() };
        if !profile.has_unsampled_runs() {
            return weights;
        }
        for CallPath { parent, key, count, .. } in &profile.paths {
            // Only a run gives a model or a variant, and a path that was cut may not show that run.
            let has_run = key.kind == Kind::Run || !key.model.is_empty() || !key.variant.is_empty();
            let own = has_run.then(|| profile.runs.get(&key.run_key())).flatten().map(Runs::weight);
            let weight = own.or(parent.map(|parent| weights.of_path(parent as usize))).unwrap_or(1.0);
            weights.paths.push(weight);
            let (measured, all) = weights.calls.entry(key).or_default();
            (*measured, *all) = (*measured + *count as f64, *all + *count as f64 * weight);
        }
        weights
    }

    pub fn of_path(&self, position: usize) -> f64 {
        self.paths.get(position).copied().unwrap_or(1.0)
    }

    pub fn of_row(&self, key: &RowKey) -> f64 {
        match self.calls.get(key) {
            Some(&(measured, all)) if measured > 0.0 => all / measured,
            _ => self.profile.runs.get(&key.run_key()).map_or(1.0, Runs::weight),
        }
    }

    /// Leaves a figure exact if its weight is 1.
    pub fn scale(measured: u64, weight: f64) -> u64 {
        if weight == 1.0 { measured } else { (measured as f64 * weight).round() as u64 }
    }
}
