//! The one way by which a command reaches a queue.

use std::{cell::RefMut, rc::Rc, sync::Arc};

use smallvec::SmallVec;

use super::{
    Compute, Event, Queue,
    event::What,
    failure::{Fate, Risks},
    storage::{Root, Storage},
};
use crate::{
    data::Region,
    driver::{self, Place},
    error::{Error, Result, code},
};

/// A script waits when a queue has this many commands in flight, until half are done,
const MOST_IN_FLIGHT: usize = 256;
/// or when they hold this much host memory.
const MOST_HELD: usize = 128 << 20;

/// An allocation that a command touches, and whether it may write to it.
pub type Use<'a> = (&'a Rc<Root>, bool);

pub struct Command<'a> {
    pub queue: &'a Queue,
    pub what: What,
    pub uses: &'a [Use<'a>],
    pub after: &'a [Event],
    /// What it moves, for a profile.
    pub bytes: usize,
    /// For a step.
    pub fate: Option<&'a Arc<Fate>>,
}

impl<'a> Command<'a> {
    #[inline]
    pub fn new(queue: &'a Queue, what: What, uses: &'a [Use<'a>]) -> Self {
        Self { queue, what, uses, after: &[], bytes: 0, fate: None }
    }

    #[inline]
    pub fn moving(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }
}

/// What the code that makes the driver call is told.
pub struct Call<'a> {
    pub waits: &'a [driver::Event],
    pub number: u64,
    pub risks: &'a Risks,
}

/// A new version of a script, while it may still be taken back.
pub struct Trial {
    /// Allocations made before this command number belong to the old version.
    started: u64,
    /// The bytes that those held.
    pub inherited: usize,
    /// Each one that has been written, with a copy from before.
    backups: Vec<(Rc<Root>, Rc<Root>)>,
}

impl Compute {
    /// Queues a command. `enqueue` must look up the allocations' memory itself: a write can move it.
    #[inline]
    pub(super) fn submit<E: Into<Option<driver::Event>>>(
        &self,
        command: Command<'_>,
        enqueue: impl FnOnce(Call<'_>) -> Result<E>,
    ) -> Result<Event> {
        self.interrupt.check()?;
        self.hold_back(command.queue)?;
        for &(root, writes) in command.uses {
            if root.is_mapped.get() {
                return Err(Error::coded(code::INVALID_OPERATION, "this memory is in use by map()")
                    .with_note("inside map(), reach it through the view"));
            }
            if writes {
                self.prepare_write(command.queue, root)?;
            }
        }
        let storages: SmallVec<[_; 8]> = command.uses.iter().map(|&(root, writes)| (root.storage(), writes)).collect();
        let event = self.enqueue(&command, &storages, enqueue)?;
        for (root, _) in command.uses.iter().filter(|(_, writes)| *writes) {
            root.version.set(event.0.number);
        }
        Ok(event)
    }

    /// Orders a command after those on other queues that it conflicts with, and records it for those to come.
    #[inline]
    fn enqueue<E: Into<Option<driver::Event>>>(
        &self,
        command: &Command<'_>,
        storages: &[(Rc<Storage>, bool)],
        enqueue: impl FnOnce(Call<'_>) -> Result<E>,
    ) -> Result<Event> {
        let queue = command.queue;
        let mut earlier: SmallVec<[Event; 4]> = command.after.into();
        for (storage, writes) in storages {
            earlier.extend(storage.access.borrow().conflicts(queue.id, *writes).cloned());
        }
        let mut risks = queue.risks.borrow().clone();
        risks.absorb(&Risks::default());
        let mut waits = SmallVec::<[driver::Event; 4]>::new();
        for event in earlier {
            risks.absorb(&event.0.risks);
            if !event.is_done() {
                // Nothing says that a driver starts on a queue that only another waits for.
                self.queue_of(&event).inspect(|other| other.flush());
                waits.push(if event.0.device == queue.device.index {
                    self.anchor(&event)?
                } else {
                    self.bridge(queue, &event)?
                });
            }
        }
        // What may stall must not hold up the news of what is before it: launches with no event of their own,
        // and on rusticl the whole batch that it is flushed in.
        if !waits.is_empty() || command.fate.is_some() {
            if let Some(last) = queue.last().filter(|last| last.0.raw.get().is_none()) {
                self.anchor(&last)?;
            }
            if !waits.is_empty() {
                queue.flush();
            }
        }
        let number = self.tick();
        let raw = enqueue(Call { waits: &waits, number, risks: &risks })
            .map_err(|error| self.lost.get().cloned().unwrap_or(error))?;
        let risks = command.fate.map_or(risks.clone(), |fate| risks.behind(fate));
        let event = Event::new(
            raw.into(),
            number,
            (queue.device.index, queue.id, queue.profile),
            command.what.clone(),
            risks.clone(),
        );
        queue.risks.replace(risks);
        queue.in_flight.borrow_mut().push_back(event.clone());
        queue.unflushed.set(true);
        if let Some(profile) = &self.profile {
            profile.queued(queue, &event, command.bytes);
        }
        for (storage, writes) in storages {
            storage.access.borrow_mut().record(&event, *writes);
        }
        Ok(event)
    }

    /// For an operation that takes several commands: the first already comes after all that any of them must,
    /// so a failure spreads as it would from a single command.
    pub(super) fn follow_conflicts(&self, queue: &Queue, uses: &[Use<'_>]) -> Result<()> {
        let mut others = Vec::new();
        for (root, writes) in uses {
            others.extend(root.storage().access.borrow().conflicts(queue.id, *writes).cloned());
        }
        if !others.is_empty() {
            self.mark(queue, What::Plain("wait"), &others)?;
        }
        Ok(())
    }

    /// An event of `queue`'s context that completes with one of another context.
    fn bridge(&self, queue: &Queue, event: &Event) -> Result<driver::Event> {
        queue.emulator()?.relay(queue.device.context()?, &self.anchor(event)?)
    }

    /// Nothing in a driver stops a script from queueing minutes of work and gigabytes of data.
    #[inline]
    fn hold_back(&self, queue: &Queue) -> Result<()> {
        let in_flight = queue.in_flight.borrow();
        if in_flight.len() < MOST_IN_FLIGHT && (queue.held.get() < MOST_HELD || in_flight.is_empty()) {
            return Ok(());
        }
        let middle = in_flight[in_flight.len() / 2].clone();
        drop(in_flight);
        self.pace(&middle)
    }

    /// Makes `root` the only holder of its memory, after taking a trial's backup.
    #[inline]
    fn prepare_write(&self, queue: &Queue, root: &Rc<Root>) -> Result<()> {
        if let Some(mut trial) = self.trial_needing_backup(root) {
            root.backed_up_at.set(self.tick());
            trial.backups.push((root.clone(), root.share(0)));
        }
        if root.is_shared() { self.unshare(queue, root) } else { Ok(()) }
    }

    #[inline]
    fn trial_needing_backup(&self, root: &Root) -> Option<RefMut<'_, Trial>> {
        let needs = |trial: &&mut Trial| root.backed_up_at.get() < trial.started;
        RefMut::filter_map(self.trial.borrow_mut(), |trial| trial.as_mut().filter(needs)).ok()
    }

    /// Copies shared memory, so that `root` can be written or handed out.
    pub(super) fn unshare(&self, queue: &Queue, root: &Rc<Root>) -> Result<()> {
        let copy = self.allocate(queue, root.storage().recipe)?;
        // Allocating can run the collector, which may have dropped the other holders.
        if root.is_shared() {
            self.copy_storage(queue, root.storage(), copy.clone())?;
            root.part_from_others(copy);
        }
        Ok(())
    }

    fn copy_storage(&self, queue: &Queue, from: Rc<Storage>, to: Rc<Storage>) -> Result<Event> {
        fn whole(storage: &Storage) -> Place<'_> {
            match storage.recipe.image {
                Some((format, shape)) => {
                    let (element, region) = (format.element().size(), Region::whole(shape));
                    Place { mem: &storage.mem, is_image: true, base: 0, element, region }
                }
                None => Place::span(&storage.mem, 0, storage.recipe.bytes),
            }
        }
        let storages = [(from, false), (to, true)];
        self.enqueue(
            &Command::new(queue, What::Plain("copy"), &[]).moving(storages[0].0.recipe.bytes),
            &storages,
            |call| queue.raw.copy(whole(&storages[0].0), whole(&storages[1].0), call.waits),
        )
    }

    /// From here on, the first write to anything that exists now takes a backup.
    pub fn begin_trial(&self) {
        self.trial.replace(Some(Trial { started: self.tick(), inherited: self.live_bytes(), backups: Vec::new() }));
    }

    pub fn accept_trial(&self) {
        self.trial.take();
    }

    /// Cancels and drains the trial's work, and puts back what it wrote over.
    pub fn roll_back(&self) -> Result<()> {
        self.abandon();
        let _uninterrupted = self.interrupt.suspend();
        self.is_rolling_back.set(true);
        let restored = self.restore(self.trial.take().map(|trial| trial.backups).unwrap_or_default());
        self.is_rolling_back.set(false);
        self.abandon();
        restored
    }

    fn restore(&self, backups: Vec<(Rc<Root>, Rc<Root>)>) -> Result<()> {
        for (root, backup) in backups {
            // Nobody else holds it, or the write that took the backup never happened.
            if Rc::strong_count(&root) == 1 || Rc::ptr_eq(&root.storage(), &backup.storage()) {
                continue;
            }
            let queue = self.default_queue(&root.device())?;
            if root.is_shared() {
                self.unshare(&queue, &root)?;
            }
            self.copy_storage(&queue, backup.storage(), root.storage())?;
            root.version.set(backup.version.get());
        }
        Ok(())
    }
}
