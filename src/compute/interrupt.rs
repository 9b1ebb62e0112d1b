//! Asking the script's thread, and the steps that it has queued, to stop; and stopping them when their time is up.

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
    signal: Arc<Signal>,
    requested: AtomicBool,
    abandoning: AtomicBool,
    /// Whether there is an allowance, for a check that takes no lock.
    timed: AtomicBool,
    timing: Mutex<Timing>,
}

#[derive(Default)]
struct Timing {
    requested_at: Option<Instant>,
    requested_patiently_at: Option<Instant>,
    /// From when a patient request counts, if it does at all.
    patient_until: Option<Instant>,
    grace: Duration,
    allowance: Option<Allowance>,
}

struct Allowance {
    what: &'static str,
    limit: Duration,
    started: Instant,
}

impl Interrupt {
    /// Wakes the script's thread from any wait.
    pub fn signal(&self) -> &Arc<Signal> {
        &self.signal
    }

    /// Any thread may ask. The request stands until [`clear`](Self::clear).
    pub fn request(&self) {
        self.timing.lock().requested_at.get_or_insert_with(Instant::now);
        self.requested.store(true, SeqCst);
        self.signal.raise();
    }

    /// As `request`, but what is running may say how long it wants to go on: see [`set_patience`](Self::set_patience).
    pub fn request_patiently(&self) {
        self.timing.lock().requested_patiently_at.get_or_insert_with(Instant::now);
        self.requested.store(true, SeqCst);
        self.signal.raise();
    }

    pub fn clear(&self) {
        self.requested.store(false, SeqCst);
        let mut timing = self.timing.lock();
        (timing.requested_at, timing.requested_patiently_at) = (None, None);
    }

    /// Patient requests have no effect before this moment, or with `None` at all.
    pub fn set_patience(&self, until: Option<Instant>) {
        self.timing.lock().patient_until = until;
    }

    /// How long what is running may go on after a request.
    pub fn set_grace(&self, grace: Duration) {
        self.timing.lock().grace = grace;
    }

    /// Runs `what`, whose checks fail once it has taken longer than `limit`.
    pub fn timed<T>(&self, what: &'static str, limit: Option<Duration>, run: impl FnOnce() -> T) -> T {
        let Some(limit) = limit else { return run() };
        self.timing.lock().allowance = Some(Allowance { what, limit, started: Instant::now() });
        self.timed.store(true, SeqCst);
        let result = run();
        self.timed.store(false, SeqCst);
        self.timing.lock().allowance = None;
        result
    }

    /// Runs something whose time is not the script's doing.
    pub fn untimed<T>(&self, run: impl FnOnce() -> T) -> T {
        let (began, was_timed) = (Instant::now(), self.timed.swap(false, SeqCst));
        let result = run();
        if let Some(allowance) = self.timing.lock().allowance.as_mut().filter(|_| was_timed) {
            allowance.started += began.elapsed();
            self.timed.store(true, SeqCst);
        }
        result
    }

    /// Requests have no effect until the result is dropped.
    pub fn suspend(&self) -> impl Drop {
        struct Resume<'a>(&'a Interrupt, Duration);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.set_grace(self.1);
            }
        }
        Resume(self, std::mem::replace(&mut self.timing.lock().grace, Duration::MAX))
    }

    /// While set, steps give up whether or not anyone asked.
    pub fn set_abandoning(&self, abandoning: bool) {
        self.abandoning.store(abandoning, SeqCst);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        let overdue = || {
            let timing = self.timing.lock();
            let is_out_of_patience = timing.patient_until.is_some_and(|until| Instant::now() >= until);
            let patient = timing.requested_patiently_at.filter(|_| is_out_of_patience);
            timing.requested_at.into_iter().chain(patient).any(|at| at.elapsed() >= timing.grace)
        };
        if self.abandoning.load(SeqCst) || (self.requested.load(SeqCst) && overdue()) {
            return Err(Error::cancelled());
        }
        if self.timed.load(SeqCst) { self.check_time() } else { Ok(()) }
    }

    fn check_time(&self) -> Result<()> {
        match self.timing.lock().allowance {
            Some(Allowance { what, limit, started }) if started.elapsed() > limit => {
                Err(Error::limit(format!("{what} ran for longer than the limit of {limit:?}")))
            }
            _ => Ok(()),
        }
    }
}
