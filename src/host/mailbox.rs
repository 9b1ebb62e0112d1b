//! What the script's thread and its client share. The client holds no lock for longer than a few stores.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::{Command, Notice, Status};
use crate::{
    compute::Interrupt,
    error::Result,
    pipeline::{Output, Schema},
};

/// A script that prints waits while this many notices are unread, as it would at a full pipe.
pub const MOST_UNREAD: usize = 500;

pub enum Request {
    Run(mpsc::Sender<Result<()>>),
    Describe(mpsc::Sender<Result<()>>),
    /// Go live, with frames at the client's ticks or else at the host's own pace.
    Start {
        ticked: bool,
    },
    Tick(Duration),
    Command(Command),
    Changed(Vec<PathBuf>),
    Quit,
}

impl Request {
    fn runs_script(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Describe(_))
    }

    /// Whether a live host has something to do for it beyond its frames.
    fn is_work(&self) -> bool {
        !matches!(self, Self::Tick(_) | Self::Command(Command::Mouse(_) | Command::Keys(_)))
    }

    /// Takes the place of a waiting request that it makes pointless, and gives that.
    fn supersede(self, waiting: &mut VecDeque<Self>) -> Option<Self> {
        let is_outdated = |older: &&mut Self| match (&self, &**older) {
            (Self::Command(Command::SetInput(name, _)), Self::Command(Command::SetInput(other, _))) => name == other,
            _ => false,
        };
        match waiting.iter_mut().rev().take_while(|older| !older.runs_script()).find(is_outdated) {
            Some(older) => return Some(std::mem::replace(older, self)),
            None => waiting.push_back(self),
        }
        None
    }
}

pub struct Shared {
    requests: Mutex<VecDeque<Request>>,
    /// Whether the script's thread is waiting for one. It is set under their lock.
    is_idle: AtomicBool,
    pub interrupt: Arc<Interrupt>,
    pub schema: Mutex<Option<Schema>>,
    pub outputs: Mutex<BTreeMap<String, Arc<Output>>>,
    pub status: Mutex<Status>,
    pub notify: Arc<dyn Fn(Notice) + Send + Sync>,
    pub is_live: AtomicBool,
    /// Notices that no tick has yet taken.
    pub unread: Arc<AtomicUsize>,
    pub is_ticked: AtomicBool,
}

impl Shared {
    pub fn new(notify: Arc<dyn Fn(Notice) + Send + Sync>, unread: Arc<AtomicUsize>) -> Self {
        let (requests, is_idle, interrupt, schema, outputs, status, is_live, is_ticked) = Default::default();
        Self { requests, is_idle, interrupt, schema, outputs, status, notify, is_live, unread, is_ticked }
    }

    /// Interrupts are raised and cleared under the lock, so that none outlives its request.
    pub fn post(&self, request: Request, interrupts: bool) {
        let mut requests = self.requests.lock();
        if request.is_work() && self.is_live.load(SeqCst) {
            self.status.lock().busy = true;
        }
        let outdated = request.supersede(&mut requests);
        if interrupts {
            self.interrupt.request();
        }
        let is_idle = self.is_idle.load(SeqCst);
        drop(requests);
        // Waking a thread that is only waiting for the device can cost the caller its turn on a busy processor.
        if is_idle {
            self.interrupt.signal().raise();
        }
        // With no lock held, since it may call the tool's destructor.
        drop(outdated);
    }

    /// Sleeps until there is a request, or a driver has news.
    pub fn idle(&self, longest: Duration) {
        let requests = self.requests.lock();
        if requests.is_empty() {
            self.is_idle.store(true, SeqCst);
            drop(requests);
            self.interrupt.signal().sleep(longest);
            self.is_idle.store(false, SeqCst);
        }
    }

    /// The waiting requests up to and including the first that runs the script: what follows that may interrupt it.
    pub fn take(&self) -> Vec<Request> {
        let mut requests = self.requests.lock();
        let count = requests.iter().position(Request::runs_script).map_or(requests.len(), |at| at + 1);
        let taken = requests.drain(..count).collect();
        if requests.is_empty() {
            self.interrupt.clear();
        }
        taken
    }

    /// Says how a live host stands. It is still busy if more has been asked of it meanwhile.
    pub fn set_status(&self, status: Status) {
        let requests = self.requests.lock();
        *self.status.lock() = Status { busy: status.busy || requests.iter().any(Request::is_work), ..status };
    }

    pub fn print(&self, text: String) {
        let is_full = || self.is_ticked.load(SeqCst) && self.unread.load(SeqCst) >= MOST_UNREAD;
        if is_full() {
            self.interrupt.untimed(|| {
                while is_full() && self.interrupt.check().is_ok() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
        }
        (self.notify)(Notice::Printed(text));
    }
}

/// Sends commands to a [`Host`](super::Host) from any thread. It does not keep the host alive.
#[derive(Clone)]
pub struct Remote {
    pub(super) shared: std::sync::Weak<Shared>,
}

impl Remote {
    /// Never blocks. A command that is refused comes back as [`Notice::Failed`].
    pub fn send(&self, command: Command) {
        let Some(shared) = self.shared.upgrade() else { return };
        let is_live = shared.is_live.load(SeqCst);
        let interrupts = match &command {
            Command::Cancel => true,
            Command::Reset | Command::Reload | Command::SetFile(..) => is_live,
            Command::SetParam(name, _) | Command::UnsetParam(name) => {
                let schema = shared.schema.lock();
                is_live
                    && !schema.iter().flat_map(|schema| &schema.params).any(|param| param.name == *name && param.live)
            }
            _ => false,
        };
        shared.post(Request::Command(command), interrupts);
    }
}
