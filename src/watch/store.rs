//! Files that a tool supplies in place of the disk's, and the folder that a restricted script stays in.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Sources, normalize};
use crate::error::{Error, Result};

/// Gives the contents of the file with this name, or `None` to leave it to the disk.
pub type Assets = dyn Fn(&str) -> io::Result<Option<Vec<u8>>> + Send + Sync;

/// The folder that a tool's Lua modules appear to be in.
const MODULES: &str = "(modules)";

/// What stands between a host's scripts and the disk.
#[derive(Default)]
pub struct Store {
    /// What the tool's names are relative to.
    base: PathBuf,
    files: Mutex<Sources>,
    pub assets: Option<Box<Assets>>,
    /// With no symbolic links in it.
    pub project: Option<PathBuf>,
}

impl Store {
    /// For a main script as the tool named it: a relative name sets the style for all the others.
    pub fn new(script: &Path) -> Self {
        let folder = script.parent().filter(|_| script.is_absolute());
        let base = folder.map_or_else(|| std::env::current_dir().unwrap_or_default(), normalize);
        Self { base, ..Self::default() }
    }

    /// One with the same names and files in memory as another, which gave its [`parts`](Self::parts).
    pub fn from_parts((base, files): (PathBuf, Sources)) -> Self {
        Self { base, files: files.into(), ..Self::default() }
    }

    pub fn parts(&self) -> (PathBuf, Sources) {
        (self.base.clone(), self.files.lock().clone())
    }

    pub fn path(&self, name: &Path) -> PathBuf {
        normalize(&self.base.join(name))
    }

    /// Where the tool's module of this name would be, for scripts in `root`.
    pub fn module_path(root: &Path, name: &str) -> PathBuf {
        root.join(MODULES).join(format!("{name}.lua"))
    }

    /// Puts a file in, or with `None` takes it out. Says whether that changed anything.
    pub fn set(&self, name: &Path, contents: Option<Arc<[u8]>>) -> bool {
        let (path, mut files) = (self.path(name), self.files.lock());
        match contents {
            Some(contents) => files.insert(path, contents.clone()) != Some(contents),
            None => files.remove(&path).is_some(),
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.files.lock().contains_key(path)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.lock().keys().cloned().collect()
    }

    /// The tool's own contents for a path, if it has any.
    pub fn read(&self, path: &Path) -> io::Result<Option<Arc<[u8]>>> {
        let held = self.files.lock().get(path).cloned();
        let Some(assets) = self.assets.as_ref().filter(|_| held.is_none()) else { return Ok(held) };
        let name = path.strip_prefix(&self.base).unwrap_or(path).to_string_lossy();
        let read = catch_unwind(AssertUnwindSafe(|| assets(&name.replace(std::path::MAIN_SEPARATOR, "/"))));
        Ok(read.map_err(|payload| io::Error::other(Error::from_panic(&*payload)))??.map(Into::into))
    }

    /// Refuses a path on disk that leads out of the project, by a symbolic link too. It need not exist.
    pub fn admit(&self, path: &Path) -> Result<()> {
        let Some(project) = &self.project else { return Ok(()) };
        // A link to nothing cannot be followed to see where it leads, and is refused.
        let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok());
        let is_inside = existing.is_some_and(|existing| {
            let mut rest = path.components().skip(existing.components().count());
            existing.canonicalize().is_ok_and(|real| real.starts_with(project))
                && rest.all(|part| part != Component::ParentDir)
        });
        if is_inside {
            return Ok(());
        }
        let error = Error::limit(format!("{} is outside the project", path.display()));
        Err(error.with_note(format!("this host is restricted to the files in {}", project.display())))
    }
}
