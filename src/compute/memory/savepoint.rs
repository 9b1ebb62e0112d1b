//! Memory as it was at one moment.

use std::{
    collections::HashMap,
    rc::{Rc, Weak},
};

use super::{Memory, Sharer, allocation::Allocation};
use crate::error::Result;

/// Some buffers and images as they were, whatever happens to them later. Nothing is copied until one is written.
///
/// A trial's way back, a checkpoint's contents, a stage's results, a loaded file and a published output are each one
/// of these. Views that were of one allocation still are.
#[derive(Clone, Default)]
pub struct Savepoint {
    /// The views that were saved, in the order given, each now of a snapshot.
    views: Vec<Memory>,
    /// Each allocation once, and its snapshot. A savepoint does not keep the original alive.
    snapshots: Vec<(Weak<Allocation>, Memory)>,
}

impl Savepoint {
    /// `copy` is for an allocation that cannot be shared, because it can be written without the host's knowing.
    pub fn take<'a>(
        views: impl IntoIterator<Item = &'a Memory>,
        sharer: Sharer,
        mut copy: impl FnMut(&Memory) -> Result<Memory>,
    ) -> Result<Self> {
        let (mut this, mut places) = (Self::default(), HashMap::new());
        for view in views {
            let place = *places.entry(view.allocation_id()).or_insert(this.snapshots.len());
            if place == this.snapshots.len() {
                let whole = view.whole();
                let snapshot = match view.allocation().share(sharer) {
                    Some(shared) => whole.in_allocation(shared),
                    None => copy(&whole)?,
                };
                this.snapshots.push((Rc::downgrade(view.allocation()), snapshot));
            }
            this.views.push(view.in_allocation(this.snapshots[place].1.allocation().clone()));
        }
        Ok(this)
    }

    /// The saved views, for the host to read.
    pub fn views(&self) -> &[Memory] {
        &self.views
    }

    /// All of each saved allocation, once, for the host to read.
    pub fn allocations(&self) -> impl Iterator<Item = &Memory> {
        self.snapshots.iter().map(|(_, snapshot)| snapshot)
    }

    /// The saved views in new allocations, which a script may do anything to.
    pub fn copies(&self) -> Vec<Memory> {
        let never_needed = |_: &Memory| unreachable!("no script holds a savepoint's memory, so none is pinned or lent");
        Self::take(&self.views, Sharer::Snapshot, never_needed).map(|again| again.views).unwrap_or_default()
    }

    /// Gives the saved contents back to each allocation that is still alive. A pinned one has to stay where it is,
    /// so `overwrite` is called with all of it and its snapshot.
    pub fn restore(&self, mut overwrite: impl FnMut(&Memory, &Memory) -> Result<()>) -> Result<()> {
        for (original, snapshot) in &self.snapshots {
            match original.upgrade() {
                Some(pinned) if pinned.is_pinned() => overwrite(&snapshot.in_allocation(pinned).writable(), snapshot)?,
                Some(original) => original.revert_to(snapshot.allocation()),
                None => {}
            }
        }
        Ok(())
    }
}
