//! Saving so that a failure, or a kill at any moment, leaves the old file whole.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempPath;

use super::io_error;
use crate::error::{Error, Result};

/// How the name of a file that is still being written begins, and that of a folder of them.
pub const UNFINISHED: &str = ".clhost-";
/// A save of this size looks for what killed ones have left: it is as likely to be killed, and can afford to.
const LARGE: u64 = 1 << 20;
const FILE_ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// A run may take hours over one frame, between two files of its batch.
const FOLDER_ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// More links in a row than this are a loop.
const MOST_LINKS: usize = 40;

/// A file that is being written. It remembers a failure, because encoders drop those that they meet as they finish.
pub struct Draft {
    file: BufWriter<File>,
    failure: Option<Error>,
    place: Finished,
}

/// A file that has been written, and has yet to take its place.
pub struct Finished {
    /// As it was asked for.
    pub name: PathBuf,
    /// The same, past any links.
    path: PathBuf,
    /// `None` for a pipe or a terminal, which has been written to directly.
    draft: Option<TempPath>,
}

impl Draft {
    /// `prepare` is given the folder that the file will be in, makes that, and says where the draft is to be.
    /// A link is followed, and permissions are kept.
    pub(super) fn new(name: &Path, prepare: impl FnOnce(&Path) -> io::Result<PathBuf>) -> Result<Self> {
        let (old, path) = (name.metadata().ok(), past_links(name)?);
        let (file, draft) = match &old {
            Some(old) if old.is_dir() => return Err(Error::new("it is a folder")),
            // A pipe or a terminal has no old contents to keep, and must not be replaced.
            Some(old) if !old.is_file() => (File::options().write(true).open(name).map_err(io_error)?, None),
            // As a file is that has not been checked out. Renaming over it would succeed on some systems.
            Some(old) if old.permissions().readonly() => return Err(Error::new("it is read-only")),
            _ => {
                // Opened by hand so that it has a new file's usual permissions, and not a temporary one's.
                let create = |path: &Path| File::options().write(true).create_new(true).open(path);
                let made = prepare(folder_of(&path)).and_then(|folder| unfinished().make_in(folder, create));
                let (file, draft) = made.map_err(io_error)?.into_parts();
                // Some file systems have no permissions to set.
                let _ = old.map(|old| file.set_permissions(old.permissions()));
                (file, Some(draft))
            }
        };
        let place = Finished { name: name.into(), path, draft };
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), failure: None, place })
    }

    pub(super) fn name(&self) -> &Path {
        &self.place.name
    }

    /// Waits until the disk has all that has been written.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush().and_then(|()| self.file.get_ref().sync_all())
    }

    /// Closes it. The disk's own complaint comes before that in `written`, which may be an encoder's account of it.
    pub(super) fn finish<T>(mut self, written: Result<T>) -> Result<(Finished, T)> {
        let written = written.and_then(|result| self.flush().map(|()| result).map_err(io_error));
        let result = self.failure.map_or(written, Err)?;
        if self.file.get_ref().metadata().is_ok_and(|new| new.len() >= LARGE) {
            sweep(folder_of(&self.place.path));
        }
        Ok((self.place, result))
    }

    fn noted<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| {
            if error.kind() != io::ErrorKind::Interrupted {
                self.failure.get_or_insert_with(|| io_error(io::Error::other(error.to_string())));
            }
        })
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.file.write(bytes);
        self.noted(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.file.flush();
        self.noted(result)
    }
}

impl Seek for Draft {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let result = self.file.seek(to);
        self.noted(result)
    }
}

impl Finished {
    pub(super) fn take_its_place(self) -> Result<()> {
        let Some(mut draft) = self.draft else { return Ok(()) };
        // Not by `persist`, which on Windows fails for a long path, and for a file that is open anywhere.
        replace(&draft, &self.path).map_err(io_error)?;
        draft.disable_cleanup(true);
        Ok(())
    }
}

/// The way back from a save. Dropping it lets the save stand.
pub struct Replaced {
    path: PathBuf,
    before: Before,
}

enum Before {
    Nothing,
    File(TempPath),
    /// A folder, a pipe or a device, none of which a save replaces.
    Other,
}

impl Replaced {
    /// Holds on to the file that a save to `name` is about to replace.
    pub fn before_saving(name: &Path) -> Result<Self> {
        let path = past_links(name)?;
        let hold = |other: &Path| match fs::hard_link(&path, other) {
            // Not every file system has hard links.
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => fs::copy(&path, other).map(drop),
            linked => linked,
        };
        let before = match path.metadata() {
            Err(_) => Before::Nothing,
            Ok(old) if !old.is_file() => Before::Other,
            // Not under a draft's name: it has the old file's date, and would be swept away as abandoned.
            Ok(_) => Before::File(
                unfinished().suffix(".old").make_in(folder_of(&path), hold).map_err(io_error)?.into_temp_path(),
            ),
        };
        Ok(Self { path, before })
    }

    pub fn put_back(self) -> Result<()> {
        match self.before {
            Before::Other => Ok(()),
            Before::Nothing if !self.path.exists() => Ok(()),
            Before::Nothing => fs::remove_file(&self.path).map_err(io_error),
            Before::File(mut old) => replace(&old, &self.path).map_err(|cause| {
                old.disable_cleanup(true);
                io_error(cause).with_note(format!("the old file is now {}", old.display()))
            }),
        }
        .map_err(|error| error.within(format_args!("cannot put {} back", self.path.display())))
    }
}

/// Makes the folders, and replaces `path` only once all is written.
pub fn write_atomically<T>(path: &Path, write: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
    let mut draft = Draft::new(path, |folder| fs::create_dir_all(folder).map(|()| folder.into()))?;
    let written = write(&mut draft);
    let (file, result) = draft.finish(written)?;
    file.take_its_place().map(|()| result)
}

pub(super) fn unfinished() -> tempfile::Builder<'static, 'static> {
    let mut names = tempfile::Builder::new();
    names.prefix(UNFINISHED);
    names
}

/// The file that a name stands for, even if it is a link to one that is not there yet.
fn past_links(name: &Path) -> Result<PathBuf> {
    let mut path = name.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(Error::new("it is a link that leads back to itself"))
}

#[cfg(not(windows))]
fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    fs::rename(draft, path)
}

/// Windows lets a program that has a file open forbid its replacement.
#[cfg(windows)]
fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    use std::time::Instant;

    use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};

    /// Virus scanners, indexers and engines that reload their assets all hold a new file for a moment.
    const PATIENCE: Duration = Duration::from_secs(1);

    let is = |error: &io::Error, code: u32| error.raw_os_error() == Some(code as i32);
    let started = Instant::now();
    let refusal = loop {
        match fs::rename(draft, path) {
            Err(error) if is(&error, ERROR_ACCESS_DENIED) || is(&error, ERROR_SHARING_VIOLATION) => {
                if started.elapsed() > PATIENCE {
                    break error;
                }
                std::thread::sleep(Duration::from_millis(20));
            }
            result => return result,
        }
    };
    // Some file systems never replace an open file, but will move it if its holder allows that.
    let aside = draft.with_added_extension("old");
    match fs::rename(path, &aside) {
        Ok(()) => {}
        Err(error) if is(&error, ERROR_SHARING_VIOLATION) => {
            return Err(io::Error::other("another program has it open, and does not let it be replaced"));
        }
        Err(_) => return Err(refusal),
    }
    let replaced = fs::rename(draft, path);
    let _ = if replaced.is_ok() { fs::remove_file(&aside) } else { fs::rename(&aside, path) };
    replaced
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_ours = entry
            .file_name()
            .to_str()
            .and_then(|name| name.strip_prefix(UNFINISHED))
            .is_some_and(|rest| rest.len() == 6 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let Some(metadata) = is_ours.then(|| entry.metadata().ok()).flatten() else { continue };
        let age = metadata.modified().ok().and_then(|modified| modified.elapsed().ok()).unwrap_or_default();
        let _ = match metadata.is_dir() {
            true if age > FOLDER_ABANDONED_AFTER => fs::remove_dir_all(entry.path()),
            false if age > FILE_ABANDONED_AFTER => fs::remove_file(entry.path()),
            _ => Ok(()),
        };
    }
}
