//! Saving so that a failure, or a kill at any moment, leaves the old file whole.

use std::{
    fs::File,
    io::{self, BufWriter, Seek, SeekFrom, Write},
    path::Path,
    time::Duration,
};

use super::io_error;
use crate::error::{Error, Result};

/// How the name of a file that is still being written begins.
pub const UNFINISHED: &str = ".clhost-";
/// A save of this size looks for what killed ones have left: it is as likely to be killed, and can afford to.
const LARGE: u64 = 1 << 20;
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The file being written. It remembers a failure, because encoders drop those that they meet as they finish.
pub struct Draft<'a> {
    file: BufWriter<&'a File>,
    failure: Option<Error>,
}

impl Draft<'_> {
    /// Waits until the disk has all that has been written.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush().and_then(|()| self.file.get_ref().sync_all())
    }

    fn noted<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| {
            if error.kind() != io::ErrorKind::Interrupted {
                self.failure.get_or_insert_with(|| io_error(io::Error::other(error.to_string())));
            }
        })
    }
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.file.write(bytes);
        self.noted(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.file.flush();
        self.noted(result)
    }
}

impl Seek for Draft<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let result = self.file.seek(to);
        self.noted(result)
    }
}

fn fill(file: &File, write: impl FnOnce(&mut Draft<'_>) -> Result<()>) -> Result<()> {
    let mut draft = Draft { file: BufWriter::with_capacity(1 << 16, file), failure: None };
    let written = write(&mut draft).and_then(|()| draft.flush().map_err(io_error));
    draft.failure.map_or(written, Err)
}

/// Makes the folders, and replaces `path` only once all is written. A link is followed, and permissions are kept.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut Draft<'_>) -> Result<()>) -> Result<()> {
    let old = path.metadata().ok();
    match &old {
        Some(old) if old.is_dir() => return Err(Error::new("it is a folder")),
        // A pipe or a terminal has no old contents to keep, and must not be replaced.
        Some(old) if !old.is_file() => return fill(&File::options().write(true).open(path).map_err(io_error)?, write),
        // As a file is that has not been checked out. Renaming over it would succeed on some systems.
        Some(old) if old.permissions().readonly() => return Err(Error::new("it is read-only")),
        _ => {}
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = folder_of(&path);
    std::fs::create_dir_all(folder).map_err(io_error)?;
    // Opened by hand so that it has a new file's usual permissions, and not a temporary one's.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let file = tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, create).map_err(io_error)?;
    fill(file.as_file(), write)?;
    // Some file systems have no permissions to set.
    let _ = old.map(|old| file.as_file().set_permissions(old.permissions()));
    let (file, mut draft) = file.into_parts();
    // Not by `persist`, which on Windows fails for a long path, and for a file that is open anywhere.
    replace(&draft, &path).map_err(io_error)?;
    draft.disable_cleanup(true);
    if file.metadata().is_ok_and(|new| new.len() >= LARGE) {
        sweep(folder);
    }
    Ok(())
}

#[cfg(not(windows))]
fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    std::fs::rename(draft, path)
}

/// Windows lets a program that has a file open forbid its replacement.
#[cfg(windows)]
fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    use std::{fs, time::Instant};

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
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_ours = entry
            .file_name()
            .to_str()
            .and_then(|name| name.strip_prefix(UNFINISHED))
            .is_some_and(|rest| rest.len() == 6 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        if is_ours && age().is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
