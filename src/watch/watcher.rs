//! The thread that notices edits. An event is only a reason to look: the ledger says what changed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _, event::ModifyKind};

use super::ledger::{Ledger, Stamp, Subject, list};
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
    Stop,
}

pub struct Watcher {
    ledger: Arc<Ledger>,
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
        let ledger = Arc::new(Ledger::new(move |path| {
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
                _ => Message::Look,
            });
        };
        // With any wider mask, reading a file is an event.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let events = if poll.is_some() { None } else { RecommendedWatcher::new(handler, config).ok() };
        let folders = Folders { events, armed: BTreeSet::new(), poll, root: root.into() };
        let thread = std::thread::Builder::new().name("clhost-watch".into()).spawn({
            let ledger = ledger.clone();
            move || watch(folders, &ledger, &inbox, changed)
        });
        let thread = thread.map_err(|cause| Error::new("cannot start a thread to watch files").with_cause(cause))?;
        Ok(Self { ledger, messages, thread: Some(thread) })
    }

    pub fn ledger(&self) -> &Arc<Ledger> {
        &self.ledger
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

fn watch(mut folders: Folders, ledger: &Ledger, inbox: &mpsc::Receiver<Message>, changed: impl Fn(Vec<PathBuf>)) {
    loop {
        let first = match folders.poll.or(folders.events.is_none().then_some(FALLBACK_POLL)) {
            Some(interval) => inbox.recv_timeout(interval).unwrap_or(Message::Look),
            None => inbox.recv().unwrap_or(Message::Stop),
        };
        for message in std::iter::once(first).chain(inbox.try_iter()) {
            match message {
                Message::Look => {}
                Message::Replaced(paths) => folders.disarm(&paths),
                Message::Stop => return,
            }
        }
        folders.arm(&ledger.subjects());
        let differences = settled(ledger);
        if !differences.is_empty() {
            ledger.accept(&differences);
            changed(differences.iter().map(|(subject, _)| subject.path().into()).collect());
        }
    }
}

/// The differences, once they have stopped changing.
fn settled(ledger: &Ledger) -> Vec<(Subject, Stamp)> {
    let contents = |all: &[(Subject, Stamp)]| all.iter().map(|(_, stamp)| stamp.contents).collect::<Vec<_>>();
    let (started, mut seen) = (Instant::now(), ledger.differences());
    while !seen.is_empty() {
        std::thread::sleep(QUIET);
        let before = std::mem::replace(&mut seen, ledger.differences());
        let mid_save = seen.iter().any(|(_, stamp)| stamp.contents.is_none() || stamp.empty);
        if (contents(&before) == contents(&seen) && !mid_save) || started.elapsed() > DOUBT {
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
    root: PathBuf,
}

impl Folders {
    fn disarm(&mut self, replaced: &[PathBuf]) {
        let Some(events) = &mut self.events else { return };
        for folder in self.armed.extract_if(.., |folder| replaced.iter().any(|path| folder.starts_with(path))) {
            let _ = events.unwatch(&folder);
        }
    }

    fn arm(&mut self, subjects: &[Subject]) {
        let Some(events) = &mut self.events else { return };
        let mut paths: Vec<PathBuf> = Vec::new();
        for subject in subjects {
            paths.push(subject.path().into());
            paths.extend(subject.path().canonicalize());
            if let Subject::Listing { pattern, folder } = subject {
                paths.push(folder.join("*"));
                paths.extend(list(pattern));
            }
        }
        let mut wanted = BTreeSet::new();
        for path in &paths {
            // The nearest folder that exists, and in the project those above it, which may be replaced whole.
            for folder in path.ancestors().skip(1).filter(|folder| folder.is_dir()) {
                wanted.extend(folder.canonicalize());
                if folder == self.root || !folder.starts_with(&self.root) {
                    break;
                }
            }
        }
        for folder in self.armed.extract_if(.., |folder| !wanted.contains(folder)) {
            let _ = events.unwatch(&folder);
        }
        for folder in wanted {
            if self.armed.contains(&folder) {
                continue;
            }
            match events.watch(&folder, RecursiveMode::NonRecursive) {
                Ok(()) => drop(self.armed.insert(folder)),
                // Out of watches, or a folder that cannot be watched.
                Err(_) if folder.is_dir() => self.poll = Some(FALLBACK_POLL),
                Err(_) => {}
            }
        }
    }
}
