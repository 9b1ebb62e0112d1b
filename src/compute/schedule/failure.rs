//! How failure travels. The driver never sees one: it is carried here, from a step or user event to what is behind it.

use std::{
    rc::Rc,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use crate::{
    data::Graph,
    error::{Error, Result},
};

pub struct Failure {
    pub error: Error,
    /// The number of the event that failed.
    pub origin: u64,
    /// Commands from this number on were queued after the script was told, and are unaffected. Going by
    /// program order makes the outcome the same however the threads happen to run.
    reported_at: AtomicU64,
}

impl Failure {
    pub fn new(error: Error, origin: u64) -> Arc<Self> {
        Arc::new(Self { error, origin, reported_at: u64::MAX.into() })
    }

    pub fn report(&self, next_command: u64) {
        self.reported_at.fetch_min(next_command, SeqCst);
    }

    pub fn affects(&self, command: u64) -> bool {
        command < self.reported_at.load(SeqCst)
    }

    pub fn is_reported(&self) -> bool {
        self.reported_at.load(SeqCst) != u64::MAX
    }
}

/// The outcome of something that can fail: a step or a user event.
#[derive(Default)]
pub struct Fate {
    /// A user event: until it is decided, nothing behind it can finish.
    pub is_gate: bool,
    pub started: AtomicBool,
    pub outcome: OnceLock<Result<Graph<()>, Vec<Arc<Failure>>>>,
}

impl Fate {
    fn failures(&self) -> &[Arc<Failure>] {
        self.outcome.get().and_then(|outcome| outcome.as_ref().err()).map_or(&[], Vec::as_slice)
    }

    fn is_open_gate(&self) -> bool {
        self.is_gate && self.outcome.get().is_none()
    }

    /// Whether it can still matter to a command queued from now on.
    fn is_live(&self) -> bool {
        self.outcome.get().is_none() || self.failures().iter().any(|failure| !failure.is_reported())
    }
}

/// The failures among `fates` that reach the command with this number, earliest first.
pub fn failures_reaching(fates: &[Arc<Fate>], command: u64) -> Vec<Arc<Failure>> {
    let all = fates.iter().flat_map(|fate| fate.failures());
    let mut failures: Vec<_> = all.filter(|failure| failure.affects(command)).cloned().collect();
    failures.sort_by_key(|failure| failure.origin);
    failures.dedup_by_key(|failure| failure.origin);
    failures
}

/// The fates that a command depends on. Nearly always there are none, and that costs nothing.
#[derive(Clone, Default)]
pub struct Risks(Option<Rc<[Arc<Fate>]>>);

impl Risks {
    #[inline]
    pub fn fates(&self) -> &[Arc<Fate>] {
        self.0.as_deref().unwrap_or_default()
    }

    /// Whether any can still matter to a command queued from now on.
    pub fn is_live(&self) -> bool {
        self.fates().iter().any(|fate| fate.is_live())
    }

    /// Whether an incomplete user event is among them.
    pub fn is_gated(&self) -> bool {
        self.fates().iter().any(|fate| fate.is_open_gate())
    }

    /// Adds `other`, and drops what can no longer matter.
    #[inline]
    pub fn absorb(&mut self, other: &Self) {
        let is_new = |fate: &&Arc<Fate>| fate.is_live() && !self.fates().iter().any(|own| Arc::ptr_eq(own, fate));
        if other.fates().iter().any(|fate| is_new(&fate)) || self.fates().iter().any(|fate| !fate.is_live()) {
            *self =
                self.fates().iter().filter(|fate| fate.is_live()).chain(other.fates().iter().filter(is_new)).collect();
        }
    }

    /// The risks behind `fate`, which inherits these failures and so stands for all but the gates.
    pub fn behind(&self, fate: &Arc<Fate>) -> Self {
        std::iter::once(fate).chain(self.fates().iter().filter(|fate| fate.is_open_gate())).collect()
    }
}

impl<'a> FromIterator<&'a Arc<Fate>> for Risks {
    fn from_iter<I: IntoIterator<Item = &'a Arc<Fate>>>(fates: I) -> Self {
        let fates: Rc<[_]> = fates.into_iter().cloned().collect();
        Self((!fates.is_empty()).then_some(fates))
    }
}
