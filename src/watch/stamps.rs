//! What each watched file held when a script last saw it. Only a difference in contents is an edit.

use std::{
    borrow::Cow,
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use parking_lot::{Mutex, MutexGuard};

use super::paths::{folded, normalize};
use crate::data::{Digest, digest};

/// Larger files are told apart by size and time alone.
const LARGEST_HASHED: u64 = 64 << 20;
/// The same for a file that a script is changing a piece at a time, which is looked at around each piece.
const LARGEST_HASHED_AT_EACH_WRITE: u64 = 16 << 10;
/// Two saves this close can share a modification time.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

/// Two spellings of one file are one subject.
#[derive(Clone, Debug)]
pub enum Subject {
    File(PathBuf),
    Listing { pattern: String, folder: PathBuf },
}

impl Subject {
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) | Self::Listing { folder: path, .. } => path,
        }
    }

    fn key(&self) -> (Option<&str>, Cow<'_, Path>) {
        let pattern = if let Self::Listing { pattern, .. } = self { Some(pattern.as_str()) } else { None };
        (pattern, folded(self.path()))
    }
}

impl Ord for Subject {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Subject {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Subject {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Subject {}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    /// `None` for a file that is not there.
    pub contents: Option<Digest>,
    pub empty: bool,
    /// Size and time, if they are old enough to prove that the contents are the same.
    settled: Option<(u64, SystemTime)>,
}

struct Entry {
    stamp: Stamp,
    version: u64,
    /// The size up to which `stamp` stands for the contents themselves.
    largest_hashed: u64,
    /// The script is in the middle of a change, so a difference is its own.
    is_changing: bool,
}

#[derive(Default)]
struct Book {
    entries: BTreeMap<Subject, Entry>,
    /// Files that the script wrote, which listings leave out. Here and in `disowned`, paths are [`folded`].
    written: BTreeSet<PathBuf>,
    /// Files that are not watched, each with the last version that wrote it afresh.
    disowned: BTreeMap<PathBuf, u64>,
}

pub struct FileStamps {
    book: Mutex<Book>,
    added: Box<dyn Fn(&Path) + Send + Sync>,
}

impl FileStamps {
    /// `added` is told of each path when it is first used.
    pub fn new(added: impl Fn(&Path) + Send + Sync + 'static) -> Self {
        Self { book: Mutex::default(), added: Box::new(added) }
    }

    /// Notes that `version` uses `subject`, and gives its present contents.
    pub fn track(&self, subject: Subject, version: u64) -> Option<Digest> {
        let mut book = self.book.lock();
        if book.disowned.get(&*folded(subject.path())).is_some_and(|&writer| writer >= version) {
            return None;
        }
        let known = book.entries.get(&subject).map(|entry| (entry.stamp, entry.version));
        let stamp = book.look(&subject, known.map(|known| known.0), LARGEST_HASHED);
        // A running version that reads a file again must not hide an edit from the watcher.
        if known.is_none_or(|(_, last)| last < version) {
            let entry = Entry { stamp, version, largest_hashed: LARGEST_HASHED, is_changing: false };
            // Inserting alone would keep an earlier version's spelling.
            book.entries.remove(&subject);
            book.entries.insert(subject.clone(), entry);
        }
        drop(book);
        if known.is_none() {
            (self.added)(subject.path());
        }
        stamp.contents
    }

    /// Forgets what only versions before this one used.
    pub fn forget_before(&self, version: u64) {
        self.book.lock().entries.retain(|_, entry| entry.version >= version);
    }

    pub fn writing<T>(&self, paths: &[PathBuf], write: impl FnOnce() -> T) -> T {
        let mut book = self.book.lock();
        let result = write();
        for path in paths {
            book.written.insert(folded(path).into());
            book.restamp_listings(path);
            book.restamp(&Subject::File(path.clone()), LARGEST_HASHED);
        }
        result
    }

    /// As [`writing`](Self::writing), for one of many small changes. It holds no lock while `change` runs, and
    /// an edit from outside that came before it is still reported.
    pub fn changing<T>(&self, path: &Path, change: impl FnOnce() -> T) -> T {
        let (file, mut book) = (Subject::File(path.into()), self.book.lock());
        book.leave_out_of_listings(path);
        let is_edited = book.difference(&file).is_some();
        if let Some(entry) = book.entries.get_mut(&file) {
            entry.is_changing = !is_edited;
        }
        let result = MutexGuard::unlocked(&mut book, change);
        if book.entries.get_mut(&file).is_some_and(|entry| std::mem::take(&mut entry.is_changing)) {
            book.restamp(&file, LARGEST_HASHED_AT_EACH_WRITE);
        }
        // If the script has removed it, the next file of this name is someone else's.
        if !path.exists() {
            book.written.remove(&*folded(path));
        }
        result
    }

    /// For a file that `version` is about to write afresh. If no script has read it, an edit could change no result,
    /// so it is not watched even if this version reads it back. Says whether that is so.
    pub fn disown_unless_watched(&self, path: &Path, version: u64) -> bool {
        let mut book = self.book.lock();
        let is_unread = !book.entries.contains_key(&Subject::File(path.into()));
        if is_unread {
            book.disowned.insert(folded(path).into(), version);
            book.leave_out_of_listings(path);
        }
        is_unread
    }

    pub fn subjects(&self) -> Vec<Subject> {
        self.book.lock().entries.keys().cloned().collect()
    }

    /// What now differs from when it was seen.
    pub fn differences(&self) -> Vec<(Subject, Stamp)> {
        let book = self.book.lock();
        book.entries.keys().filter_map(|subject| Some((subject.clone(), book.difference(subject)?))).collect()
    }

    /// Takes differences as seen, so that each is reported once.
    pub fn accept(&self, differences: &[(Subject, Stamp)]) {
        let mut book = self.book.lock();
        for (subject, stamp) in differences {
            book.entries.entry(subject.clone()).and_modify(|entry| entry.stamp = *stamp);
        }
    }
}

impl Book {
    /// The subject's present stamp, if it is watched and differs from when it was seen.
    fn difference(&self, subject: &Subject) -> Option<Stamp> {
        let entry = self.entries.get(subject).filter(|entry| !entry.is_changing)?;
        let stamp = self.look(subject, Some(entry.stamp), entry.largest_hashed);
        (stamp.contents != entry.stamp.contents).then_some(stamp)
    }

    /// Takes the subject, if it is watched, to have been seen as it is now.
    fn restamp(&mut self, subject: &Subject, largest_hashed: u64) {
        let stamp = self.entries.contains_key(subject).then(|| self.look(subject, None, largest_hashed));
        if let (Some(entry), Some(stamp)) = (self.entries.get_mut(subject), stamp) {
            (entry.stamp, entry.largest_hashed) = (stamp, largest_hashed);
        }
    }

    fn restamp_listings(&mut self, written: &Path) {
        let written = folded(written);
        let may_list_it = |subject: &&Subject| match subject {
            Subject::Listing { folder, .. } => written.starts_with(folded(folder)),
            Subject::File(_) => false,
        };
        for listing in self.entries.keys().filter(may_list_it).cloned().collect::<Vec<_>>() {
            self.restamp(&listing, LARGEST_HASHED);
        }
    }

    fn leave_out_of_listings(&mut self, written: &Path) {
        if self.written.insert(folded(written).into()) {
            self.restamp_listings(written);
        }
    }

    fn look(&self, subject: &Subject, before: Option<Stamp>, largest_hashed: u64) -> Stamp {
        match subject {
            Subject::File(path) => look_at_file(path, before, largest_hashed).unwrap_or_default(),
            Subject::Listing { pattern, .. } => {
                let mut paths = list(pattern);
                paths.retain(|path| !self.written.contains(&*folded(&normalize(path))));
                let names: Vec<_> = paths.iter().map(|path| path.as_os_str().as_encoded_bytes()).collect();
                Stamp { contents: Some(digest(&names)), ..Stamp::default() }
            }
        }
    }
}

fn look_at_file(path: &Path, before: Option<Stamp>, largest_hashed: u64) -> Option<Stamp> {
    let metadata = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
    let (size, modified) = (metadata.len(), metadata.modified().ok()?);
    if let Some(before) = before.filter(|before| before.settled == Some((size, modified))) {
        return Some(before);
    }
    let (contents, empty) = if size > largest_hashed {
        // Windows may set the time of a script's last write only when it closes the file, which would be an edit.
        let modified = (cfg!(unix) || largest_hashed == LARGEST_HASHED).then_some(modified);
        (digest(&[format!("{size} {modified:?}").as_bytes()]), false)
    } else {
        let bytes = std::fs::read(path).ok()?;
        (digest(&[&bytes]), bytes.is_empty())
    };
    // Small files are simply read each time: tools such as `cp -p` keep times. A stamp made under the lower limit
    // is not reused either, because `track` promises a digest of the contents.
    let old =
        size > 1 << 16 && largest_hashed == LARGEST_HASHED && modified.elapsed().is_ok_and(|age| age > CLOCK_GRAIN);
    Some(Stamp { contents: Some(contents), empty, settled: old.then_some((size, modified)) })
}

/// Patterns match in any letter case, and leave out hidden files.
pub const MATCHING: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: true };

/// The sorted matches of a full pattern.
pub fn list(pattern: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = glob::glob_with(pattern, MATCHING).into_iter().flatten().flatten().collect();
    // A pattern that begins with a dot matches the folder itself, and its parent.
    paths.retain(|path| {
        path.file_name().is_some_and(|name| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes()))
    });
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_by_the_script_is_no_edit_and_hides_none() {
        let (folder, stamps) = (tempfile::tempdir().unwrap(), FileStamps::new(|_| {}));
        let path = folder.path().join("log.txt");
        let write = |text: &str| std::fs::write(&path, text).unwrap();
        stamps.track(Subject::File(path.clone()), 1);
        stamps.changing(&path, || {
            write("the script's");
            assert!(stamps.differences().is_empty());
        });
        assert!(stamps.differences().is_empty());
        write("an edit");
        stamps.changing(&path, || write("an edit, and the script's"));
        assert_eq!(stamps.differences().len(), 1);
    }
}
