//! The params that were last set in a script's preview, kept on disk so that its next preview can offer them.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clhost::{Param, ParamKind, Setting};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// The working directory, which relative paths among the params start from.
    folder: String,
    /// As `--set` takes them.
    params: BTreeMap<String, String>,
}

/// One of the last run's settings, for the page.
#[derive(Serialize)]
pub struct Offer {
    name: String,
    text: String,
    /// What the param would become, if the setting still fits it.
    value: Option<String>,
    /// Why it does not.
    refusal: Option<String>,
}

/// One script's file of settings. Its failures are warnings: the preview works without it.
pub struct Saved {
    /// `None` if the user has no cache folder.
    path: Option<PathBuf>,
    /// What the file held when this run began.
    earlier: Stored,
    /// What this run last tried to write.
    written: BTreeMap<String, String>,
    warn: Box<dyn Fn(&str) + Send + Sync>,
    has_failed_to_write: bool,
}

impl Saved {
    /// Reads the script's file, if it has one. `warn` is told if that is damaged, or later cannot be written.
    pub fn load(script: &Path, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let (path, mut earlier) = (path_for(script), Stored::default());
        if let Some(path) = path.as_ref().filter(|path| path.exists()) {
            match read(path) {
                Ok(stored) => earlier = stored,
                Err(error) => warn(&format!("warning: cannot read the last settings, {}: {error:#}", path.display())),
            }
        }
        Self { path, earlier, written: BTreeMap::new(), warn: Box::new(warn), has_failed_to_write: false }
    }

    /// The last run's settings, each checked against the params that the script declares now.
    pub fn offer(&self, declared: &[Param]) -> Vec<Offer> {
        let check = |(name, text): (&String, &String)| {
            let param = declared.iter().find(|param| param.name == *name);
            let is_path = param.is_some_and(|param| param.kind == ParamKind::Path);
            let text = if is_path { self.earlier.locate(text) } else { text.clone() };
            let (value, refusal) = match param.map(|param| param.accept(&Setting::Typed(text.clone()))) {
                Some(Ok(value)) => (Some(value.to_string()), None),
                Some(Err(error)) => (None, Some(error.message().into())),
                None => (None, Some("the script has no such param now".into())),
            };
            Offer { name: name.clone(), text, value, refusal }
        };
        self.earlier.params.iter().map(check).collect()
    }

    /// Replaces the file, unless nothing has changed: a run in which nothing is set leaves the last one's settings.
    pub fn save<'a>(&mut self, params: impl IntoIterator<Item = (&'a String, &'a String)>) {
        let params: BTreeMap<_, _> = params.into_iter().map(|(name, text)| (name.clone(), text.clone())).collect();
        let Some(path) = self.path.as_ref().filter(|_| params != self.written) else { return };
        self.written = params.clone();
        if let Err(error) = write(path, &Stored { format: FORMAT, folder: working_directory(), params })
            && !std::mem::replace(&mut self.has_failed_to_write, true)
        {
            (self.warn)(&format!("warning: cannot keep the settings for next time, in {}: {error}", path.display()));
        }
    }
}

impl Stored {
    /// The same file as `typed` named then, even if this run began in another folder.
    fn locate(&self, typed: &str) -> String {
        if typed.is_empty() || Path::new(typed).starts_with("~") || self.folder == working_directory() {
            return typed.into();
        }
        Path::new(&self.folder).join(typed).display().to_string()
    }
}

fn working_directory() -> String {
    std::env::current_dir().unwrap_or_default().display().to_string()
}

/// In the build cache's folder, named by a hash of the script's real path.
fn path_for(script: &Path) -> Option<PathBuf> {
    let cache = match std::env::var_os("CLHOST_CACHE").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => etcetera::choose_base_strategy().ok()?.cache_dir().join("clhost"),
    };
    let name = blake3::hash(script.canonicalize().ok()?.as_os_str().as_encoded_bytes());
    Some(cache.join("settings").join(format!("{name}.json")))
}

fn read(path: &Path) -> anyhow::Result<Stored> {
    let json: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?).context("the file is damaged")?;
    if let Some(format) = json["format"].as_u64() {
        ensure!(format == u64::from(FORMAT), "it has format {format}, and this clhost reads format {FORMAT}");
    }
    serde_json::from_value(json).context("the file is damaged")
}

/// Renames a whole file into place, so that no other run reads half of one.
fn write(path: &Path, stored: &Stored) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(stored)?)?;
    // Not by `persist`, which on Windows fails for a long path, and for a file that is open anywhere.
    std::fs::rename(file.path(), path)
}
