//! Files that take their places together, or not at all.
//!
//! Each is written into a hidden folder beside its place. Only when all are whole are they renamed, and if one of those
//! renames fails, the files before it are put back.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{
    atomic::{Draft, Finished, Replaced, folder_of, unfinished},
    io_error,
};
use crate::error::{Error, Result};

/// Several threads can write to one. Dropping it removes all that it has made.
#[derive(Default)]
pub struct Batch(Mutex<Drafts>);

#[derive(Default)]
struct Drafts {
    finished: Vec<Finished>,
    /// The hidden folder in each folder that gets a file.
    hidden: BTreeMap<PathBuf, TempDir>,
    /// The folders that were not there before, outermost first.
    made: Vec<PathBuf>,
    /// Each file that has been begun, by the name that the file system tells it by.
    begun: BTreeMap<PathBuf, PathBuf>,
}

pub(super) fn blame(path: &Path, error: Error) -> Error {
    error.within(format_args!("cannot write {}", path.display()))
}

impl Drafts {
    fn hidden_in(&mut self, folder: &Path) -> io::Result<PathBuf> {
        if !self.hidden.contains_key(folder) {
            let missing = folder.ancestors().take_while(|above| !above.as_os_str().is_empty() && !above.exists());
            self.made.extend(missing.map(PathBuf::from).collect::<Vec<_>>().into_iter().rev());
            fs::create_dir_all(folder)?;
            self.hidden.insert(folder.into(), unfinished().tempdir_in(folder)?);
        }
        Ok(self.hidden[folder].path().into())
    }
}

impl Batch {
    /// The file that `write` makes.
    pub fn write<T>(&self, path: &Path, write: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        let mut draft = self.begin(path)?;
        let written = write(&mut draft);
        self.close(draft, written)
    }

    pub(super) fn begin(&self, path: &Path) -> Result<Draft> {
        let ignores_case = cfg!(any(windows, target_os = "macos"));
        let key = if ignores_case { path.to_string_lossy().to_lowercase().into() } else { path.to_owned() };
        if let Some(other) = self.0.lock().begun.insert(key, path.into()) {
            let why = match other == path {
                true => "two outputs would be this one file".into(),
                false => format!("it and {} would be one file here", other.display()),
            };
            return Err(blame(path, Error::new(why)));
        }
        Draft::new(path, |folder| self.0.lock().hidden_in(folder)).map_err(|error| blame(path, error))
    }

    #[cfg(feature = "gif")]
    pub(super) fn end(&self, draft: Draft) -> Result<()> {
        self.close(draft, Ok(()))
    }

    fn close<T>(&self, draft: Draft, written: Result<T>) -> Result<T> {
        let path = draft.name().to_owned();
        let (file, result) = draft.finish(written).map_err(|error| blame(&path, error))?;
        self.0.lock().finished.push(file);
        Ok(result)
    }

    /// A file with no name, on the disk that `beside` is to be on. The system's own folder for those may be in memory.
    pub(super) fn scratch_file(&self, beside: &Path) -> Result<File> {
        let made = self.0.lock().hidden_in(folder_of(beside)).and_then(tempfile::tempfile_in);
        made.map_err(|cause| blame(beside, io_error(cause)))
    }

    /// The files that are whole, by the names that they were given.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.lock().finished.iter().map(|file| file.name.clone()).collect()
    }

    /// Puts every file in its place.
    pub fn commit(self) -> Result<()> {
        let (mut finished, mut replaced) = (std::mem::take(&mut self.0.lock().finished), Vec::new());
        finished.sort_by(|a, b| a.name.cmp(&b.name));
        let is_alone = finished.len() == 1;
        for file in finished {
            let name = file.name.clone();
            let way_back = (!is_alone).then(|| Replaced::before_saving(&name)).transpose();
            match way_back.and_then(|way_back| file.take_its_place().map(|()| way_back)) {
                Ok(way_back) => replaced.extend(way_back),
                Err(error) => {
                    let failures = replaced.into_iter().filter_map(|file| file.put_back().err());
                    return Err(failures.fold(blame(&name, error), |error, also| error.with_note(format!("{also:#}"))));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        self.finished.clear();
        self.hidden.clear();
        // One that has been given a file is not empty, and stays.
        for folder in self.made.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_cannot_take_its_place_puts_those_before_it_back() {
        let (folder, batch) = (tempfile::tempdir().unwrap(), Batch::default());
        let path = |name: &str| folder.path().join(name);
        fs::write(path("a"), "old").unwrap();
        for name in ["a", "b/new", "c"] {
            batch.write(&path(name), |out| out.write_all(b"new").map_err(io_error)).unwrap();
        }
        fs::create_dir_all(path("c/in the way")).unwrap();
        assert!(batch.commit().unwrap_err().message().contains("cannot write"));
        assert_eq!(fs::read(path("a")).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "only a and c are left");
    }
}
