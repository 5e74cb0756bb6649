//! What upstream's layouts keep apart.

use opmeter_model::{Name, Phase, Profile, RowKey, RunKey, Runs};

/// What is summarized by itself, as upstream summarizes one interpreter.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub model: Name,
    pub variant: Name,
    pub device: Name,
}

impl Subject {
    pub fn of(key: &RowKey) -> Self {
        Self { model: key.model.clone(), variant: key.variant.clone(), device: key.device.clone() }
    }

    /// A device has none: the time of a run is the host's.
    pub fn runs<'a>(&self, profile: &'a Profile, phase: Phase) -> Option<&'a Runs> {
        let key = RunKey { model: self.model.clone(), variant: self.variant.clone(), phase };
        profile.runs.get(&key).filter(|_| self.device.is_empty())
    }

    /// What was sampled of the runs that it worked for, unless all were.
    pub fn sampling(&self, profile: &Profile, phase: Phase) -> Option<String> {
        let runs = Self { device: Name::default(), ..self.clone() }.runs(profile, phase)?;
        // Without the commas of our own counts, which would split a cell of CSV.
        crate::query::sampling(runs).map(|text| text.replace(',', ""))
    }

    pub fn name(&self) -> Name {
        self.qualify(self.model.as_bytes())
    }

    /// `name`, followed by the variant and the device if there are any: `net [decode] on GPU:0`.
    pub fn qualify(&self, name: &[u8]) -> Name {
        let mut text = name.to_vec();
        for (before, part, after) in [("[", &self.variant, "]"), ("on ", &self.device, "")] {
            if !part.is_empty() {
                text.extend((!text.is_empty()).then_some(b' '));
                text.extend([before.as_bytes(), part.as_bytes(), after.as_bytes()].concat());
            }
        }
        text.into()
    }
}
