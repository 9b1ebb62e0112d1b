//! The one way by which a command reaches a queue.
//!
//! For each command the gate copies shared memory that is about to be written, gives written memory a new version,
//! orders the command after those on other queues that it conflicts with, and shows it to the observers.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{
    command::{Command, Mode, Use},
    memory::{Allocator, Memory},
    recorder::Recorder,
    schedule::{Event, Listener, Queue, Scheduler},
};
use crate::{
    data::{Region, zeroed},
    driver::HostMemory,
    error::{Error, Result, code},
};

/// Something that sees every command. It changes none, and queues none of its own.
pub trait Observer: Listener {
    /// The driver is about to get this command, and may crash on it at once.
    fn sending(&self, scheduler: &Scheduler, queue: &Queue, command: &Command<'_>);

    /// The driver has taken the command that was last shown to `sending`.
    fn sent(&self, event: &Event);
}

pub struct Gate {
    observers: Vec<Rc<dyn Observer>>,
    recorder: Rc<Recorder>,
    allocator: Allocator,
    scheduler: Rc<Scheduler>,
}

impl Gate {
    pub fn new(
        scheduler: Rc<Scheduler>,
        allocator: Allocator,
        observers: Vec<Rc<dyn Observer>>,
        recorder: Rc<Recorder>,
    ) -> Self {
        Self { observers, recorder, allocator, scheduler }
    }

    #[inline]
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    pub fn allocator(&self) -> &Allocator {
        &self.allocator
    }

    #[inline]
    pub fn submit(&self, queue: &Queue, command: Command<'_>) -> Result<Event> {
        if self.recorder.is_on() { self.pass_recorded(queue, command) } else { self.pass(queue, command) }
    }

    /// The copies that the recording itself causes are left out of it.
    #[cold]
    fn pass_recorded(&self, queue: &Queue, command: Command<'_>) -> Result<Event> {
        let uses = command.uses();
        self.recorder.paused(|| {
            // Memory that was never set may hold an old buffer's NaNs, which would be put down to this command.
            for (memory, mode) in uses.iter().filter(|_| !matches!(command, Command::Unmap { .. })) {
                if mode.is_exclusive() && memory.bytes() > 0 && memory.allocation().is_unset() {
                    let to = &memory.whole();
                    let (region, host) = (Region::whole(to.shape()), HostMemory::Heap(zeroed(to.bytes())?));
                    self.pass(queue, Command::Write { to, region, host })?;
                }
            }
            let recorded = self.recorder.before(&self.scheduler, &command);
            let event = self.pass(queue, command)?;
            if let Some(recorded) = recorded {
                self.recorder.after(recorded, uses.iter().map(|(memory, _)| *memory), &event);
            }
            Ok(event)
        })
    }

    #[inline]
    fn pass(&self, queue: &Queue, command: Command<'_>) -> Result<Event> {
        // The writes of a mapping have already happened, so nothing may keep its end from being recorded.
        if !matches!(command, Command::Unmap { .. }) {
            self.scheduler.interrupt().check()?;
            self.scheduler.hold_back(queue)?;
        }
        let uses = command.uses();
        for &(memory, mode) in &uses {
            if memory.allocation().is_lent() {
                return Err(in_use_by_map());
            }
            if mode.is_exclusive() && memory.allocation().is_shared() {
                self.stop_sharing(queue, memory)?;
            }
        }
        // Before the driver is called, since a command that fails halfway may have written too.
        for (memory, _) in uses.iter().filter(|(_, mode)| *mode == Mode::Write) {
            memory.allocation().mark_written(self.scheduler.next_number());
            if let Some(default) = memory.input_default() {
                default.note_write(|| self.scheduler.place());
            }
        }
        let earlier = conflicts(queue, command.after(), &uses);
        for observer in &self.observers {
            observer.sending(&self.scheduler, queue, &command);
        }
        let event =
            self.scheduler.enqueue(queue, command.name(), &earlier, command.verdict(), |turn| command.send(&turn))?;
        for (memory, mode) in &uses {
            memory.allocation().storage().record(&event, mode.is_exclusive());
        }
        for observer in &self.observers {
            observer.sent(&event);
        }
        Ok(event)
    }

    /// Call before an operation that takes several commands. The first of them then comes after all that any of them
    /// must, so a failure spreads as it would from a single command.
    pub fn follow_conflicts(&self, queue: &Queue, uses: &[Use<'_>]) -> Result<()> {
        let after = conflicts(queue, &[], uses);
        if !after.is_empty() {
            self.submit(queue, Command::Marker { name: "wait", after: &after, uses: &[] })?;
        }
        Ok(())
    }

    /// Copies shared storage, so that the allocation of `memory` can be written or pinned without another's seeing it.
    #[cold]
    pub fn stop_sharing(&self, queue: &Queue, memory: &Memory) -> Result<()> {
        let whole = memory.whole();
        let copy = self.allocator.allocate(queue, whole.ty().clone(), whole.shape(), whole.format())?;
        // Allocating can run the collector, which may have dropped the other sharers.
        if whole.allocation().is_shared() {
            let region = Region::whole(whole.shape());
            // A script can ask for a handle inside `map`. Shared memory is mapped only for reading, so it can be copied.
            whole.allocation().despite_loan(|| self.pass(queue, Command::Copy { to: &copy, from: &whole, region }))?;
            whole.allocation().separate(copy.allocation());
        }
        Ok(())
    }
}

/// `after`, and the commands on other queues that a command on `queue` with these uses must follow.
#[inline]
fn conflicts(queue: &Queue, after: &[Event], uses: &[Use<'_>]) -> SmallVec<[Event; 4]> {
    let mut earlier: SmallVec<_> = after.into();
    for (memory, mode) in uses {
        memory.allocation().storage().add_conflicts(queue.number(), mode.is_exclusive(), &mut earlier);
    }
    earlier
}

#[cold]
fn in_use_by_map() -> Error {
    Error::coded(code::INVALID_OPERATION, "this memory is in use by map()")
        .with_note("inside map(), reach it through the view")
}
