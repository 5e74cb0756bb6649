//! Label sets, as the text between a series' braces.

use std::fmt::{Display, Write};

use opmeter_model::{Name, Profile};

const VALUE_BYTES: usize = 128;
/// How many of a profile's own labels go on each series.
const PROFILE_LABELS: usize = 8;

/// Each pair has a comma in front.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels(pub String);

impl Labels {
    /// What keeps the series of one file apart from those of the others in its folder.
    pub fn of_process(profile: &Profile) -> Self {
        let mut labels = Self::default();
        if let [process] = &profile.processes[..] {
            labels = labels.plain("pid", &process.id);
        }
        let mut names: Vec<String> = Vec::new();
        // A warning is a sentence, and each new one would start every series afresh.
        for (key, value) in
            profile.labels.iter().filter(|(key, _)| !Profile::is_warning_label(key)).take(PROFILE_LABELS)
        {
            let letter = |&byte: &u8| {
                if byte.is_ascii_alphanumeric() { char::from(byte.to_ascii_lowercase()) } else { '_' }
            };
            let mut name: String =
                b"label_".iter().chain(key.as_bytes()).take(VALUE_BYTES).map(letter).collect();
            while names.contains(&name) {
                name.push('_');
            }
            labels = labels.text(&name, value);
            names.push(name);
        }
        labels
    }

    /// Once the escapes are gone, the quotes alternate between ending a name and ending a value.
    pub fn has(&self, name: &str) -> bool {
        let unescaped = self.0.replace("\\\\", "").replace("\\\"", "");
        unescaped.split('"').step_by(2).any(|label| label.trim_matches([',', '=']) == name)
    }

    /// For a value that needs no escaping.
    pub fn plain(mut self, name: &str, value: &dyn Display) -> Self {
        let _ = write!(self.0, ",{name}=\"{value}\"");
        self
    }

    /// To Prometheus, an empty value is the same as no label.
    pub fn text(self, name: &str, value: &Name) -> Self {
        if value.is_empty() {
            return self;
        }
        let mut text = value.to_string();
        if text.len() > VALUE_BYTES {
            // The checksum keeps names apart that differ only in what is cut off.
            let ending = format!("...{:08x}", crc32fast::hash(value.as_bytes()));
            while text.len() + ending.len() > VALUE_BYTES {
                text.pop();
            }
            text += &ending;
        }
        self.plain(name, &text.replace('\\', "\\\\").replace('"', "\\\""))
    }
}
