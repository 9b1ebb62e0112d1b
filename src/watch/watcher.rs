//! The thread that notices edits. An event is only a reason to look: the stamps say what changed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _, event::ModifyKind};

use super::stamps::{FileStamps, Stamp, Subject, list};
use crate::error::{Error, Result};

/// How long contents must hold still to count as saved.
const QUIET: Duration = Duration::from_millis(8);
/// Mid-save, a file is missing or empty. It is believed to be so only after this long.
const DOUBT: Duration = Duration::from_millis(300);
/// How often to look when the system gives no events.
const FALLBACK_POLL: Duration = Duration::from_millis(250);

enum Message {
    Look,
    /// These paths were made, removed or renamed, so a watch on or under one is on the wrong folder.
    Replaced(Vec<PathBuf>),
    /// The system has dropped events, so any watch may be on the wrong folder.
    EventsLost,
    Stop,
}

pub struct Watcher {
    stamps: Arc<FileStamps>,
    messages: mpsc::Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    /// With `poll`, files are looked at on a timer. `using` hears of each new path, and `changed` of each edit.
    pub fn start(
        root: &Path,
        poll: Option<Duration>,
        using: impl Fn(&Path) + Send + Sync + 'static,
        changed: impl Fn(Vec<PathBuf>) + Send + 'static,
    ) -> Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let (on_added, on_event) = (messages.clone(), messages.clone());
        let stamps = Arc::new(FileStamps::new(move |path| {
            using(path);
            let _ = on_added.send(Message::Look);
        }));
        let handler = move |event: notify::Result<notify::Event>| {
            let _ = on_event.send(match event {
                Ok(notify::Event {
                    kind: EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)),
                    paths,
                    ..
                }) => Message::Replaced(paths),
                Ok(event) if event.need_rescan() => Message::EventsLost,
                _ => Message::Look,
            });
        };
        // With any wider mask, reading a file is an event.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let events = if poll.is_some() { None } else { RecommendedWatcher::new(handler, config).ok() };
        let folders = Folders { events, armed: BTreeSet::new(), poll };
        let thread = std::thread::Builder::new().name("clhost-watch".into()).spawn({
            let (stamps, root) = (stamps.clone(), root.to_owned());
            move || watch(folders, &root, &stamps, &inbox, changed)
        });
        let thread = thread.map_err(|cause| Error::new("cannot start a thread to watch files").with_cause(cause))?;
        Ok(Self { stamps, messages, thread: Some(thread) })
    }

    pub fn stamps(&self) -> &Arc<FileStamps> {
        &self.stamps
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn watch(
    mut folders: Folders,
    root: &Path,
    stamps: &FileStamps,
    inbox: &mpsc::Receiver<Message>,
    changed: impl Fn(Vec<PathBuf>),
) {
    loop {
        let first = match folders.poll.or(folders.events.is_none().then_some(FALLBACK_POLL)) {
            Some(interval) => inbox.recv_timeout(interval).unwrap_or(Message::Look),
            None => inbox.recv().unwrap_or(Message::Stop),
        };
        // An editor may be about to rename its new file over the old, which on Windows fails while the old is open.
        if cfg!(windows) {
            std::thread::sleep(QUIET);
        }
        for message in std::iter::once(first).chain(inbox.try_iter()) {
            match message {
                Message::Look => {}
                Message::Replaced(paths) => folders.disarm(|folder| paths.iter().any(|path| folder.starts_with(path))),
                Message::EventsLost => folders.disarm(|_| true),
                Message::Stop => return,
            }
        }
        folders.arm(|| folders_to_watch(root, &stamps.subjects()));
        let mut first_pause = None;
        let differences = settled(stamps, || {
            let started = *first_pause.get_or_insert_with(Instant::now);
            std::thread::sleep(QUIET);
            started.elapsed()
        });
        if !differences.is_empty() {
            stamps.accept(&differences);
            changed(differences.iter().map(|(subject, _)| subject.path().into()).collect());
        }
    }
}

/// The differences, once they have stopped changing. `pause` waits between looks, and gives the time waited in all.
fn settled(stamps: &FileStamps, mut pause: impl FnMut() -> Duration) -> Vec<(Subject, Stamp)> {
    let contents = |all: &[(Subject, Stamp)]| all.iter().map(|(_, stamp)| stamp.contents).collect::<Vec<_>>();
    let mut seen = stamps.differences();
    while !seen.is_empty() {
        let waited = pause();
        let before = std::mem::replace(&mut seen, stamps.differences());
        let mid_save = seen.iter().any(|(_, stamp)| stamp.contents.is_none() || stamp.empty);
        if (contents(&before) == contents(&seen) && !mid_save) || waited > DOUBT {
            break;
        }
    }
    seen
}

/// Folders are watched, not files: a watch on a file dies at the first save that renames over it.
struct Folders {
    events: Option<RecommendedWatcher>,
    armed: BTreeSet<PathBuf>,
    poll: Option<Duration>,
}

impl Folders {
    fn disarm(&mut self, is_stale: impl Fn(&Path) -> bool) {
        let Some(events) = &mut self.events else { return };
        for folder in self.armed.extract_if(.., |folder| is_stale(folder)) {
            let _ = events.unwatch(&folder);
        }
    }

    /// Watches the folders that `survey` gives, and no others.
    ///
    /// A folder that is made after a survey, and before the watch on its parent begins, sends no event.
    /// So the survey is repeated until it finds nothing new.
    fn arm(&mut self, mut survey: impl FnMut() -> BTreeSet<PathBuf>) {
        while self.events.is_some() {
            let wanted = survey();
            self.disarm(|folder| !wanted.contains(folder));
            let missing: Vec<_> = wanted.difference(&self.armed).cloned().collect();
            if missing.is_empty() {
                return;
            }
            let Some(events) = &mut self.events else { return };
            for folder in missing {
                match events.watch(&folder, RecursiveMode::NonRecursive) {
                    Ok(()) => {
                        self.armed.insert(folder);
                    }
                    // Out of watches, or a folder that cannot be watched.
                    Err(_) if folder.is_dir() => self.poll = Some(FALLBACK_POLL),
                    Err(_) => {}
                }
            }
            // The timer finds whatever the watches miss.
            if self.poll.is_some() {
                return;
            }
        }
    }
}

/// The real paths of the folders in which a change could change one of `subjects`.
fn folders_to_watch(root: &Path, subjects: &[Subject]) -> BTreeSet<PathBuf> {
    let mut innermost = BTreeSet::<PathBuf>::new();
    for subject in subjects {
        for path in [subject.path().into()].into_iter().chain(subject.path().canonicalize()) {
            innermost.extend(path.parent().map(Path::to_owned));
        }
        if let Subject::Listing { pattern, folder } = subject {
            innermost.insert(folder.clone());
            innermost.extend(searched_folders(pattern));
        }
    }
    // Windows has no real path for a folder on some virtual drives.
    let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.into());
    let mut wanted = BTreeSet::new();
    for path in &innermost {
        // The nearest folder that exists, and in the project those above it, which may be replaced whole.
        for folder in path.ancestors().filter(|folder| folder.is_dir()) {
            wanted.insert(real(folder));
            if folder == root || !folder.starts_with(root) {
                // On Windows a watch does not tell that its own folder has been renamed.
                wanted.extend(folder.parent().filter(|_| cfg!(windows)).map(real));
                break;
            }
        }
    }
    wanted
}

/// The folders that a pattern's wildcards lead into, even empty ones: for `d/*/x/*.csv`, each `d/*` and `d/*/x`.
fn searched_folders(pattern: &str) -> impl Iterator<Item = PathBuf> {
    // A final `**` looks into the folders that it matches, which no other last part does.
    let pattern = Path::new(pattern);
    let folders = pattern.ancestors().skip(usize::from(!pattern.ends_with("**"))).filter_map(Path::to_str);
    folders.take_while(|folder| folder.contains(['*', '?', '['])).flat_map(list).filter(|path| path.is_dir())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Saves a watched file in two steps, `gap` apart on the watcher's clock. Gives what the watcher reports.
    fn report_of_a_save(first_step: fn(&Path) -> std::io::Result<()>, gap: Duration) -> Stamp {
        let (folder, stamps) = (tempfile::tempdir().unwrap(), FileStamps::new(|_| {}));
        let path = folder.path().join("main.lua");
        fs::write(&path, "old").unwrap();
        stamps.track(Subject::File(path.clone()), 1);
        first_step(&path).unwrap();
        let mut waited = Duration::ZERO;
        let differences = settled(&stamps, || {
            waited += QUIET;
            if waited >= gap {
                fs::write(&path, "new").unwrap();
            }
            waited
        });
        differences[0].1
    }

    #[test]
    fn a_file_that_is_missing_or_empty_for_a_moment_is_being_saved() {
        for first_step in [|path: &Path| fs::remove_file(path), |path: &Path| fs::write(path, "")] {
            let is_whole = |stamp: Stamp| stamp.contents.is_some() && !stamp.empty;
            assert!(is_whole(report_of_a_save(first_step, DOUBT / 2)));
            assert!(!is_whole(report_of_a_save(first_step, DOUBT * 2)));
        }
    }

    #[test]
    fn a_folder_that_appears_before_its_parent_is_watched_gets_a_watch() {
        let parent = tempfile::tempdir().unwrap();
        let root = parent.path().canonicalize().unwrap().join("game");
        let events = RecommendedWatcher::new(|_| {}, notify::Config::default()).unwrap();
        let mut folders = Folders { events: Some(events), armed: BTreeSet::new(), poll: None };
        folders.arm(|| {
            let found = folders_to_watch(&root, &[Subject::File(root.join("lib/a.lua"))]);
            fs::create_dir_all(root.join("lib")).unwrap();
            found
        });
        assert_eq!(folders.armed, [root.clone(), root.join("lib")].into());
    }
}
