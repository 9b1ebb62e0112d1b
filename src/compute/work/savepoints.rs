//! Taking savepoints, and the trial of a new version, which can go back to one.

use super::Work;
use crate::{
    compute::memory::{Memory, Savepoint, Sharer},
    data::Part,
    error::Result,
};

impl Work {
    /// The views as they are now.
    pub fn save<'a>(&self, views: impl IntoIterator<Item = &'a Memory>) -> Result<Savepoint> {
        Savepoint::take(views, Sharer::Snapshot, |whole| self.duplicate(whole))
    }

    /// A savepoint for an output. One that will stay on the device puts off any copy until it is handed over.
    pub fn publish(&self, memory: &Memory) -> Result<Savepoint> {
        Savepoint::take([memory], self.outputs, |whole| self.duplicate(whole))
    }

    /// A savepoint of the kept state, which is all of the running version's memory that a new version can reach.
    pub fn save_for_trial<'a>(&self, kept: impl IntoIterator<Item = &'a Memory>) -> Result<Savepoint> {
        self.gate.allocator().without_limit(|| self.save(kept))
    }

    /// From here on, the running version's memory does not count toward the tool's limit, or no edit could cure a leak.
    pub fn begin_trial(&self) {
        self.gate.allocator().exempt_what_is_held(true);
    }

    pub fn accept_trial(&self) {
        self.gate.allocator().exempt_what_is_held(false);
    }

    /// Cancels and drains the trial's work, and goes back to the savepoint from before it, if it got that far.
    pub fn roll_back(&self, before: Option<&Savepoint>) -> Result<()> {
        let (scheduler, allocator) = (self.scheduler(), self.gate.allocator());
        scheduler.abandon();
        allocator.exempt_what_is_held(false);
        let Some(before) = before else { return Ok(()) };
        let _uninterrupted = scheduler.interrupt().suspend();
        let restored =
            allocator.without_limit(|| before.restore(|to, from| self.copy(to, from, Part::Whole).map(drop)));
        scheduler.abandon();
        restored
    }
}
