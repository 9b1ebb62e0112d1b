//! The files of one version of a script.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    Store,
    paths::{normalize, plain},
    stamps::{FileStamps, MATCHING, Subject, list},
    stdlib,
};
use crate::{
    data::{Digest, decode_text},
    error::{Error, Location, Result},
};

const LARGEST_SOURCE: u64 = 256 << 20;

/// Source files by path, as they were read.
pub type Sources = BTreeMap<PathBuf, Arc<[u8]>>;

/// Reads files for one version of a script, and remembers its sources so that errors show what really ran.
pub struct Files {
    root: PathBuf,
    version: u64,
    read: Mutex<Sources>,
    /// Sources that stand in for what is on disk: the last good ones, after a crash.
    frozen: Sources,
    stamps: Option<Arc<FileStamps>>,
    pub store: Arc<Store>,
}

impl Files {
    pub fn new(root: PathBuf, version: u64, frozen: Sources, stamps: Option<Arc<FileStamps>>) -> Self {
        Self { root, version, read: Mutex::default(), frozen, stamps, store: Arc::default() }
    }

    pub fn with_store(self, store: Arc<Store>) -> Self {
        Self { store, ..self }
    }

    /// Counts the runs of a host's script, from 1.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The main script's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path that a script gave for data.
    pub fn data_path(&self, path: &Path) -> PathBuf {
        normalize(&self.root.join(path))
    }

    /// The text of a source file, if there is one. It is watched whether or not it exists.
    pub fn source(&self, path: &Path) -> Result<Option<Arc<[u8]>>> {
        if let Ok(name) = path.strip_prefix(stdlib::FOLDER) {
            return Ok(stdlib::read(name));
        }
        let unreadable = |cause: io::Error| Error::new(format!("cannot read {}", self.name(path))).with_cause(cause);
        let text = if let Some(text) = self.frozen.get(path) {
            text.clone()
        } else if let Some(bytes) = self.store.read(path).map_err(unreadable)? {
            decode_text(&bytes).into()
        } else {
            self.track(path);
            if !path.is_file() {
                return Ok(None);
            }
            self.store.admit(path)?;
            if path.metadata().map_err(unreadable)?.len() > LARGEST_SOURCE {
                let (name, most) = (self.name(path), LARGEST_SOURCE >> 20);
                return Err(Error::new(format!("cannot read {name}: a source file may take up to {most} MiB")));
            }
            decode_text(&std::fs::read(path).map_err(unreadable)?).into()
        };
        self.read.lock().insert(path.into(), text.clone());
        Ok(Some(text))
    }

    /// The first of `candidates` that exists, with its text.
    pub fn find_source(&self, candidates: &[PathBuf]) -> Result<Option<(PathBuf, Arc<[u8]>)>> {
        candidates
            .iter()
            .find_map(|path| Some(self.source(path).transpose()?.map(|text| (path.clone(), text))))
            .transpose()
    }

    /// Call before reading a file. When files are being watched, gives something that changes when it does.
    pub fn track(&self, path: &Path) -> Option<Digest> {
        self.stamps.as_ref()?.track(Subject::File(path.into()), self.version)
    }

    /// The sorted paths that match a pattern, relative if the pattern is.
    pub fn glob(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let pattern = &*plain(Path::new(pattern)).to_string_lossy().into_owned();
        let relative = Path::new(pattern).is_relative();
        let full = Path::new(&glob::Pattern::escape(&self.root.to_string_lossy())).join(pattern);
        let full = full.to_string_lossy().into_owned();
        glob::Pattern::new(pattern).map_err(|e| Error::invalid(format!("'{pattern}' is not a pattern: {}", e.msg)))?;
        let fixed = Path::new(pattern)
            .components()
            .take_while(|part| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']));
        let folder = self.data_path(&fixed.collect::<PathBuf>());
        let (mut paths, matcher) = (self.store.paths(), glob::Pattern::new(&full).unwrap_or_default());
        paths.retain(|path| matcher.matches_path_with(path, MATCHING));
        match self.store.admit(&folder) {
            Ok(()) => {
                if let Some(stamps) = &self.stamps {
                    stamps.track(Subject::Listing { pattern: full.clone(), folder }, self.version);
                }
                paths.extend(list(&full).into_iter().filter(|path| self.store.admit(path).is_ok()));
            }
            Err(refusal) if paths.is_empty() => return Err(refusal),
            Err(_) => {}
        }
        paths.sort();
        paths.dedup();
        let shorten = |path: PathBuf| path.strip_prefix(&self.root).ok().filter(|_| relative).unwrap_or(&path).into();
        Ok(paths.into_iter().map(shorten).collect())
    }

    /// Runs `write`, which changes these files, without that counting as an edit.
    pub fn writing(&self, paths: &[PathBuf], write: impl FnOnce() -> Result<()>) -> Result<()> {
        paths.iter().try_for_each(|path| self.store.admit(path))?;
        match &self.stamps {
            Some(stamps) => stamps.writing(paths, write),
            None => write(),
        }
    }

    /// Whether edits are being watched for.
    pub fn is_watched(&self) -> bool {
        self.stamps.is_some()
    }

    /// Call before Lua's `io` opens a file, with the name and mode that `io.open` takes.
    /// Says whether opening it, and each write to it, has to go through [`changing`](Self::changing).
    pub fn opening(&self, name: &str, mode: &str) -> bool {
        let Some(stamps) = &self.stamps else { return false };
        let path = from_working_directory(name);
        if mode.starts_with('w') {
            return !stamps.disown_unless_watched(&path, self.version);
        }
        if mode.starts_with('r') || mode.contains('+') {
            self.track(&path);
        }
        mode.contains(['a', '+'])
    }

    /// Runs `change`, in which Lua's `io` or `os` changes the file `name`, without that counting as an edit.
    pub fn changing<T>(&self, name: &str, change: impl FnOnce() -> T) -> T {
        match &self.stamps {
            Some(stamps) => stamps.changing(&from_working_directory(name), change),
            None => change(),
        }
    }

    /// How messages name a file.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    /// The text of a source that has been read.
    pub fn text(&self, path: &Path) -> Option<Arc<[u8]>> {
        self.read.lock().get(path).cloned()
    }

    /// A line of a source that has been read.
    pub fn locate(&self, path: &Path, line: u32) -> Location {
        let text = self.text(path).and_then(|text| {
            let bytes = text.split(|&byte| byte == b'\n').nth(line.checked_sub(1)? as usize)?;
            Some(String::from_utf8_lossy(bytes).trim_end().to_owned())
        });
        Location { file: self.name(path), path: Some(path.into()), line, column: None, text }
    }

    pub fn sources(&self) -> Sources {
        self.read.lock().clone()
    }
}

fn from_working_directory(name: &str) -> PathBuf {
    normalize(&std::path::absolute(name).unwrap_or_default())
}
