//! Gives a profile's models the name that a user chose.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use super::{GraphKey, Name, Profile, RowKey, RunKey, TelemetryKey};

impl Profile {
    /// A lone model becomes `name`, and each of several becomes `name/MODEL`, so that none are merged. Rows
    /// without a model are the lone one if there is no other, and otherwise stay as they are.
    pub fn name_models(&mut self, name: &Name) {
        let models = self.rows.keys().map(|key| &key.model).chain(self.runs.keys().map(|key| &key.model));
        let named: BTreeSet<Name> = models.filter(|model| !model.is_empty()).cloned().collect();
        let rename = |model: &Name| match named.len() {
            0 if model.is_empty() => name.clone(),
            1 if named.contains(model) => name.clone(),
            _ if model.is_empty() => Name::default(),
            _ => [name.as_bytes(), b"/", model.as_bytes()].concat().into(),
        };
        // Events go on sharing their row's key.
        let mut keys: BTreeMap<Arc<RowKey>, Arc<RowKey>> = BTreeMap::new();
        let mut rekey = |key: &mut Arc<RowKey>| {
            let renamed = || Arc::new(RowKey { model: rename(&key.model), ..RowKey::clone(key) });
            *key = Arc::clone(keys.entry(Arc::clone(key)).or_insert_with(renamed));
        };
        for (mut key, row) in take(&mut self.rows) {
            rekey(&mut key);
            self.rows.insert(key, row);
        }
        for (key, mut runs) in take(&mut self.runs) {
            runs.slowest.iter_mut().flat_map(|run| &mut run.events).for_each(|event| rekey(&mut event.key));
            self.runs.insert(RunKey { model: rename(&key.model), ..key }, runs);
        }
        self.paths.iter_mut().for_each(|path| rekey(&mut path.key));
        self.timeline.iter_mut().for_each(|event| rekey(&mut event.key));
        self.open_spans.iter_mut().for_each(|span| rekey(&mut span.key));
        for (key, count) in take(&mut self.telemetry) {
            self.telemetry.insert(TelemetryKey { model: rename(&key.model), ..key }, count);
        }
        for (key, graph) in take(&mut self.graphs) {
            self.graphs.insert(GraphKey { model: rename(&key.model), ..key }, graph);
        }
        self.counters =
            take(&mut self.counters).into_iter().map(|(model, it)| (rename(&model), it)).collect();
    }
}
