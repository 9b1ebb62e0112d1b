//! A handle on a host, for other threads.

use std::{sync::Weak, time::Duration};

use super::{Command, coordinator::Coordinator};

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

    /// As [`Host::wait`](super::Host::wait).
    pub fn wait(&self, timeout: Duration) -> bool {
        self.coordinator.upgrade().is_none_or(|coordinator| coordinator.wait(timeout))
    }
}
