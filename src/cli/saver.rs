//! `--out` for a live script: writes the outputs that are new, at the moments when files are wanted.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use clhost::{Activity, Host, Output};

use super::bake;

pub struct Saver {
    folder: Option<PathBuf>,
    /// Whether the outputs of every frame arrive, as for the preview. Files are not to be written that often.
    gets_every_frame: bool,
    has_loaded: bool,
    /// The version of each output that was last written, or tried, and whether that worked.
    tried: BTreeMap<String, (u64, bool)>,
}

impl Saver {
    pub fn new(folder: Option<PathBuf>, gets_every_frame: bool) -> Self {
        Self { folder, gets_every_frame, has_loaded: false, tried: BTreeMap::new() }
    }

    pub fn note_loaded(&mut self) {
        self.has_loaded = true;
    }

    /// Whether some output's last version is not on disk.
    pub fn has_failed(&self) -> bool {
        self.tried.values().any(|(_, is_written)| !is_written)
    }

    /// Gives a warning if it cannot.
    pub fn save_if_due(&mut self, host: &Host, activity: &Activity) -> Option<String> {
        let is_still = matches!(activity, Activity::Paused | Activity::Stopped | Activity::Halted);
        let is_due = std::mem::take(&mut self.has_loaded) || !self.gets_every_frame || is_still;
        let mut outputs = self.folder.as_ref().filter(|_| is_due).map(|_| host.outputs())?;
        outputs.retain(|output| self.tried.get(&output.name).is_none_or(|(version, _)| *version != output.version));
        self.save(outputs)
    }

    /// Writes those that are not on disk. Gives a warning if it cannot.
    pub fn save(&mut self, mut outputs: Vec<Arc<Output>>) -> Option<String> {
        outputs.retain(|output| self.tried.get(&output.name) != Some(&(output.version, true)));
        let saved = bake::save(&outputs, self.folder.as_ref()?);
        self.tried.extend(outputs.iter().map(|output| (output.name.clone(), (output.version, saved.is_ok()))));
        saved.err().map(|error| format!("warning: {error:#}"))
    }
}
