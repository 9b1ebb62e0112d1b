//! How failure travels. The driver never sees one: it is carried here, from a step or user event to what is behind it.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use crate::{
    data::Graph,
    error::{Error, Result},
};

pub struct Failure {
    error: Error,
    /// The number of the event that failed.
    origin: u64,
    /// Commands from this number on were queued after the script was told, and are unaffected. Going by
    /// program order makes the outcome the same however the threads happen to run.
    reported_at: AtomicU64,
}

impl Failure {
    pub fn new(error: Error, origin: u64) -> Arc<Self> {
        Arc::new(Self { error, origin, reported_at: u64::MAX.into() })
    }

    pub(super) fn error(&self) -> &Error {
        &self.error
    }

    pub(super) fn origin(&self) -> u64 {
        self.origin
    }

    /// Notes that the script has been told, before the command with this number.
    pub(super) fn report(&self, next_command: u64) {
        self.reported_at.fetch_min(next_command, SeqCst);
    }

    fn affects(&self, command: u64) -> bool {
        command < self.reported_at.load(SeqCst)
    }

    pub(super) fn is_reported(&self) -> bool {
        self.reported_at.load(SeqCst) != u64::MAX
    }
}

/// Whether a step or a user event has succeeded, once that is known. Any thread may give it.
#[derive(Default)]
pub struct Verdict {
    /// Until a user event has its verdict, nothing behind it can finish.
    is_user_event: bool,
    has_started: AtomicBool,
    outcome: OnceLock<Result<Graph<()>, Vec<Arc<Failure>>>>,
}

impl Verdict {
    pub(super) fn of_user_event() -> Self {
        Self { is_user_event: true, ..Self::default() }
    }

    /// Notes that a step has begun to run.
    pub fn start(&self) {
        self.has_started.store(true, SeqCst);
    }

    pub(super) fn has_started(&self) -> bool {
        self.has_started.load(SeqCst)
    }

    /// Gives what was returned, or the failures that are the cause of this one. Only the first call counts.
    pub fn give(&self, outcome: impl FnOnce() -> Result<Graph<()>, Vec<Arc<Failure>>>) {
        self.outcome.get_or_init(outcome);
    }

    /// What a step that has succeeded returned.
    pub(super) fn returned(&self) -> Option<&Graph<()>> {
        self.outcome.get()?.as_ref().ok()
    }

    fn failures(&self) -> &[Arc<Failure>] {
        self.outcome.get().and_then(|outcome| outcome.as_ref().err()).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.returned().is_some()
    }

    pub(super) fn is_open_user_event(&self) -> bool {
        self.is_user_event && self.outcome.get().is_none()
    }

    /// Whether it can still matter to a command queued from now on.
    pub(super) fn is_live(&self) -> bool {
        self.outcome.get().is_none() || self.failures().iter().any(|failure| !failure.is_reported())
    }
}

/// The failures among `verdicts` that reach the command with this number, earliest first.
pub fn failures_reaching<'a>(verdicts: impl IntoIterator<Item = &'a Arc<Verdict>>, command: u64) -> Vec<Arc<Failure>> {
    let all = verdicts.into_iter().flat_map(|verdict| verdict.failures());
    let mut failures: Vec<_> = all.filter(|failure| failure.affects(command)).cloned().collect();
    failures.sort_by_key(|failure| failure.origin);
    failures.dedup_by_key(|failure| failure.origin);
    failures
}
