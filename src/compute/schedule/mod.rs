//! When work runs: queues, events, waits, failure and callbacks. Nothing here knows what a command does.

mod callbacks;
mod event;
mod failure;
mod order;
mod progress;
mod queue;
mod upstream;
mod user_event;
mod wait;

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
    sync::Arc,
};

pub use callbacks::{Collection, Destructor, RunningScript};
pub use event::{CommandName, Event, Outcome, Sent};
pub use failure::{Failure, Verdict, failures_reaching};
pub use order::Turn;
pub use queue::Queue;

use super::{device::Devices, interrupt::Interrupt, settings::Settings};
use crate::error::Error;

/// Something that follows the progress of queued work.
pub trait Listener {
    /// A command or a user event is over.
    fn finished(&self, _event: &Event) {}

    /// A wait has ended, or has seen some commands finish.
    fn progressed(&self) {}

    /// A wait has seen nothing finish for this many seconds.
    fn stalled(&self, _seconds: f64) {}

    /// A destructor is waiting for memory to be freed, so events that are over must be let go:
    /// on rusticl they hold their buffers.
    fn drop_finished_events(&self) {}
}

/// The queues of one host, and everything that is under way in them.
pub struct Scheduler {
    devices: Rc<Devices>,
    interrupt: Arc<Interrupt>,
    /// Numbers commands in program order, across all queues.
    clock: Cell<u64>,
    queues: queue::Queues,
    user_events: user_event::UserEvents,
    callbacks: callbacks::Callbacks,
    listeners: Vec<Rc<dyn Listener>>,
    /// The last launch of a kernel that calls `printf`, until its output is out.
    printing: RefCell<Option<Event>>,
    /// The first fault that a driver reported.
    lost: OnceCell<Error>,
}

impl Scheduler {
    pub fn new(
        settings: &Settings,
        devices: Rc<Devices>,
        interrupt: Arc<Interrupt>,
        listeners: Vec<Rc<dyn Listener>>,
    ) -> Self {
        Self {
            devices,
            interrupt,
            clock: Cell::default(),
            queues: queue::Queues::new(settings),
            user_events: user_event::UserEvents::default(),
            callbacks: callbacks::Callbacks::default(),
            listeners,
            printing: RefCell::default(),
            lost: OnceCell::new(),
        }
    }

    #[inline]
    pub fn interrupt(&self) -> &Arc<Interrupt> {
        &self.interrupt
    }

    /// A number that is larger than any given before. Commands, queues and versions all take theirs from here.
    #[inline]
    pub fn next_number(&self) -> u64 {
        self.clock.set(self.clock.get() + 1);
        self.clock.get()
    }

    pub fn has_lost_a_device(&self) -> bool {
        self.lost.get().is_some()
    }

    fn tell(&self, tell: impl Fn(&dyn Listener)) {
        for listener in &self.listeners {
            tell(&**listener);
        }
    }
}
