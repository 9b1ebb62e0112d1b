//! What each watched file held when a script last saw it. Only a difference in contents is an edit.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use super::normalize;
use crate::data::{Digest, digest};

/// Larger files are told apart by size and time alone.
const LARGEST_HASHED: u64 = 64 << 20;
/// Two saves this close can share a modification time.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
}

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
}

#[derive(Default)]
struct Book {
    entries: BTreeMap<Subject, Entry>,
    /// Files that the script wrote, which listings leave out.
    written: BTreeSet<PathBuf>,
    disowned: BTreeSet<PathBuf>,
}

pub struct Ledger {
    book: Mutex<Book>,
    added: Box<dyn Fn(&Path) + Send + Sync>,
}

impl Ledger {
    /// `added` is told of each path when it is first used.
    pub fn new(added: impl Fn(&Path) + Send + Sync + 'static) -> Self {
        Self { book: Mutex::default(), added: Box::new(added) }
    }

    /// Notes that `version` uses `subject`, and gives its present contents.
    pub fn track(&self, subject: Subject, version: u64) -> Option<Digest> {
        let mut book = self.book.lock();
        if book.disowned.contains(subject.path()) {
            return None;
        }
        let known = book.entries.get(&subject).map(|entry| (entry.stamp, entry.version));
        let stamp = book.look(&subject, known.map(|known| known.0));
        // A running version that reads a file again must not hide an edit from the watcher.
        if known.is_none_or(|(_, last)| last < version) {
            book.entries.insert(subject.clone(), Entry { stamp, version });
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

    pub fn writing<T>(&self, path: &Path, write: impl FnOnce() -> T) -> T {
        let mut book = self.book.lock();
        let result = write();
        book.written.insert(path.into());
        book.restamp(path);
        result
    }

    pub fn disown(&self, path: &Path) {
        let mut book = self.book.lock();
        book.entries.remove(&Subject::File(path.into()));
        book.disowned.insert(path.into());
        book.written.insert(path.into());
        book.restamp(path);
    }

    pub fn subjects(&self) -> Vec<Subject> {
        self.book.lock().entries.keys().cloned().collect()
    }

    /// What now differs from when it was seen.
    pub fn differences(&self) -> Vec<(Subject, Stamp)> {
        let book = self.book.lock();
        let differs = |(subject, entry): (&Subject, &Entry)| {
            let stamp = book.look(subject, Some(entry.stamp));
            (stamp.contents != entry.stamp.contents).then(|| (subject.clone(), stamp))
        };
        book.entries.iter().filter_map(differs).collect()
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
    fn restamp(&mut self, written: &Path) {
        let concerned = |subject: &&Subject| written.starts_with(subject.path());
        for subject in self.entries.keys().filter(concerned).cloned().collect::<Vec<_>>() {
            let stamp = self.look(&subject, None);
            self.entries.entry(subject).and_modify(|entry| entry.stamp = stamp);
        }
    }

    fn look(&self, subject: &Subject, before: Option<Stamp>) -> Stamp {
        match subject {
            Subject::File(path) => look_at_file(path, before).unwrap_or_default(),
            Subject::Listing { pattern, .. } => {
                let mut paths = list(pattern);
                paths.retain(|path| !self.written.contains(&normalize(path)));
                let names: Vec<_> = paths.iter().map(|path| path.as_os_str().as_encoded_bytes()).collect();
                Stamp { contents: Some(digest(&names)), ..Stamp::default() }
            }
        }
    }
}

fn look_at_file(path: &Path, before: Option<Stamp>) -> Option<Stamp> {
    let metadata = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
    let (size, modified) = (metadata.len(), metadata.modified().ok()?);
    if let Some(before) = before.filter(|before| before.settled == Some((size, modified))) {
        return Some(before);
    }
    let (contents, empty) = if size > LARGEST_HASHED {
        (digest(&[format!("{size} {modified:?}").as_bytes()]), false)
    } else {
        let bytes = std::fs::read(path).ok()?;
        (digest(&[&bytes]), bytes.is_empty())
    };
    // Small files are simply read each time: tools such as `cp -p` keep times.
    let old = size > 1 << 16 && modified.elapsed().is_ok_and(|age| age > CLOCK_GRAIN);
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
