//! A handle on a host, for other threads.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use super::{Command, Readback, coordinator::Coordinator, readback::Answer};
use crate::pipeline::Selection;

/// Sends commands to a [`Host`](super::Host) from any thread. It does not keep the host alive.
#[derive(Clone)]
pub struct Remote {
    pub(super) coordinator: Weak<Coordinator>,
}

impl Remote {
    /// Never blocks. A command that is refused comes back as [`Notice::Failed`](super::Notice::Failed).
    pub fn send(&self, command: Command) {
        self.coordinator.upgrade().inspect(|coordinator| coordinator.send(command));
    }

    /// As [`Host::read_back`](super::Host::read_back).
    pub fn read_back(&self, selections: impl IntoIterator<Item = Selection>) -> Readback {
        if let Some(coordinator) = self.coordinator.upgrade() {
            return coordinator.read_back(selections.into_iter().collect());
        }
        let answer = Arc::<Answer>::default();
        answer.give(Err(Readback::ended()));
        Readback { number: 0, answer, coordinator: Weak::new() }
    }

    /// As [`Host::wait`](super::Host::wait).
    pub fn wait(&self, timeout: Duration) -> bool {
        self.coordinator.upgrade().is_none_or(|coordinator| coordinator.wait(timeout))
    }
}
