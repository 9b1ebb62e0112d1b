//! Asking the script's thread, and the steps that it has queued, to stop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    driver::Signal,
    error::{Error, Result},
};

#[derive(Default)]
pub struct Interrupt {
    pub signal: Arc<Signal>,
    requested: AtomicBool,
    abandoning: AtomicBool,
    timing: Mutex<Timing>,
}

#[derive(Default)]
struct Timing {
    requested_at: Option<Instant>,
    grace: Duration,
}

impl Interrupt {
    /// Any thread may ask. The request stands until [`clear`](Self::clear).
    pub fn request(&self) {
        self.timing.lock().requested_at.get_or_insert_with(Instant::now);
        self.requested.store(true, SeqCst);
        self.signal.raise();
    }

    pub fn clear(&self) {
        self.requested.store(false, SeqCst);
        self.timing.lock().requested_at = None;
    }

    /// How long what is running may go on after a request.
    pub fn set_grace(&self, grace: Duration) {
        self.timing.lock().grace = grace;
    }

    /// Requests have no effect until the result is dropped.
    pub(super) fn suspend(&self) -> impl Drop {
        struct Resume<'a>(&'a Interrupt, Duration);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.set_grace(self.1);
            }
        }
        Resume(self, std::mem::replace(&mut self.timing.lock().grace, Duration::MAX))
    }

    /// While set, steps give up whether or not anyone asked.
    pub(super) fn set_abandoning(&self, abandoning: bool) {
        self.abandoning.store(abandoning, SeqCst);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        let overdue = || {
            let timing = self.timing.lock();
            timing.requested_at.is_some_and(|at| at.elapsed() >= timing.grace)
        };
        if self.abandoning.load(SeqCst) || (self.requested.load(SeqCst) && overdue()) {
            return Err(Error::cancelled());
        }
        Ok(())
    }
}
