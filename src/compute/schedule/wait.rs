//! Waiting. No wait blocks in the driver, so each can be cancelled, run callbacks and notice a deadlock.

use std::time::{Duration, Instant};

use crate::compute::{Compute, Event, Queue, Report, failure::failures_reaching};
use crate::{
    driver::{self, DeviceKind},
    error::{Error, Result, code},
};

/// How long to poll a GPU before sleeping. Its driver's callbacks come tens of microseconds to milliseconds late.
const SPIN: Duration = Duration::from_millis(20);
/// The longest sleep of a wait that nothing is sure to wake.
const NAP: Duration = Duration::from_millis(4);
/// A wait that sees nothing finish says so this often.
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// The script asked, so its callbacks run.
    Asked(Option<Duration>),
    /// The host holds the script back, in the middle of some call.
    Pacing,
    /// Nothing stops the wait.
    Draining,
}

#[derive(PartialEq)]
enum Waited {
    Done,
    TimedOut,
    /// Behind a user event that nothing is left to complete.
    Blocked,
}

fn deadlock(what: &dyn std::fmt::Display) -> Error {
    Error::coded(code::INVALID_OPERATION, format!("waiting for {what} would never end"))
        .with_note("it depends on a user event, and nothing is left to complete that")
}

impl Compute {
    /// Waits for an event, and raises if it failed. False if the time ran out first.
    pub fn wait(&self, event: &Event, timeout: Option<Duration>) -> Result<bool> {
        match self.wait_for(event, Manner::Asked(timeout))? {
            Waited::TimedOut => Ok(false),
            Waited::Blocked => Err(deadlock(&format_args!("the {}", event.0.what))),
            Waited::Done => event.error().map_or(Ok(true), |error| {
                event.failures().iter().for_each(|failure| failure.report(self.clock.get() + 1));
                Err(error)
            }),
        }
    }

    /// Waits without running callbacks or raising the event's failure, unless it is behind a user event.
    pub fn pace(&self, event: &Event) -> Result<()> {
        if event.0.risks.is_gated() { Ok(()) } else { self.wait_for(event, Manner::Pacing).map(drop) }
    }

    /// The last command on the current queue, if it may still be running.
    pub fn latest(&self) -> Option<Event> {
        self.current.borrow().as_ref()?.last()
    }

    /// Whether queued work depends on a step or user event that has failed, or still may.
    pub fn is_at_risk(&self) -> bool {
        self.all_queues().iter().any(|queue| queue.risks.borrow().is_live())
    }

    /// Waits for one queue, or all, and raises the first failure in them that has not been raised.
    pub fn finish(&self, only: Option<&Queue>) -> Result<()> {
        if self.settle(only)? { Ok(()) } else { Err(deadlock(&"all queued work")) }
    }

    /// As `finish`, but false if some work has to stay behind a user event.
    pub fn settle(&self, only: Option<&Queue>) -> Result<bool> {
        let chosen = || self.all_queues().into_iter().filter(|queue| only.is_none_or(|only| only.id == queue.id));
        let mut blocked = false;
        // Callbacks can queue more work.
        while !blocked {
            while let Some(last) = chosen().find_map(|queue| queue.last()).filter(|_| !blocked) {
                blocked = self.wait_for(&last, Manner::Asked(None))? == Waited::Blocked;
            }
            self.await_destructors();
            if !self.dispatch()? {
                break;
            }
        }
        let fates: Vec<_> = chosen().flat_map(|queue| queue.risks.borrow().fates().to_vec()).collect();
        let failures = failures_reaching(&fates, self.clock.get() + 1);
        failures.iter().for_each(|failure| failure.report(self.clock.get() + 1));
        self.drop_unused_queues();
        let first = self.lost.get().or(failures.first().map(|failure| &failure.error));
        first.map_or(Ok(!blocked), |error| Err(error.clone()))
    }

    /// Finishes at the end of a run, when a failed user event that nothing waited for is raised too.
    pub fn conclude(&self) -> Result<()> {
        self.finish(None)?;
        let orphan = self.orphans.take().into_iter().find(|failure| !failure.is_reported());
        orphan.map_or(Ok(()), |failure| Err(failure.error.clone()))
    }

    /// Fails the open user events, skips the steps that have not begun, waits for the rest and forgets all failures.
    pub fn abandon(&self) {
        self.interrupt.set_abandoning(true);
        let open: Vec<Event> = self.open.borrow().values().map(|(event, _)| event.clone()).collect();
        for event in open {
            let _ = self.decide(&event, Some(Error::cancelled()));
        }
        for queue in self.all_queues() {
            if let Some(last) = queue.last() {
                let _ = self.wait_for(&last, Manner::Draining);
            }
            let failures = failures_reaching(queue.risks.take().fates(), u64::MAX - 1);
            failures.iter().for_each(|failure| failure.report(self.clock.get() + 1));
        }
        self.orphans.take().iter().for_each(|failure| failure.report(self.clock.get() + 1));
        self.current.take();
        self.drop_unused_queues();
        self.interrupt.set_abandoning(false);
    }

    fn wait_for(&self, event: &Event, manner: Manner) -> Result<Waited> {
        let waited = self.watch(event, manner)?;
        self.flush_printf();
        self.update_journal();
        if matches!(manner, Manner::Asked(_)) {
            self.dispatch()?;
        }
        Ok(waited)
    }

    fn watch(&self, event: &Event, manner: Manner) -> Result<Waited> {
        self.flush();
        if self.poll(event) {
            return Ok(Waited::Done);
        }
        let spins = self.devices()?[event.0.device].info.kind != DeviceKind::Cpu;
        let timeout = if let Manner::Asked(timeout) = manner { timeout } else { None };
        let started = Instant::now();
        let (mut armed, mut progressed, mut stalls) = (spins, started, 1);
        loop {
            if manner != Manner::Draining {
                self.interrupt.check()?;
            }
            let called = matches!(manner, Manner::Asked(_)) && self.dispatch()?;
            self.flush();
            if self.poll(event) {
                return Ok(Waited::Done);
            }
            let elapsed = started.elapsed();
            if timeout.is_some_and(|timeout| elapsed >= timeout) {
                return Ok(Waited::TimedOut);
            }
            let gated = event.0.risks.is_gated();
            if gated && timeout.is_none() && !called && self.is_stuck()? {
                return Ok(Waited::Blocked);
            }
            if called || (spins && elapsed < SPIN) {
                std::hint::spin_loop();
                continue;
            }
            if !std::mem::replace(&mut armed, true) {
                self.anchor(event)?.raise_when_complete(&self.signal);
            }
            // Only the event's own completion is sure to raise the signal, and not on a GPU.
            let watchful = spins || gated || self.callbacks.are_pending();
            let nap = if watchful { (elapsed / 128).clamp(Duration::from_micros(50), NAP) } else { 10 * NAP };
            self.signal.sleep(timeout.map_or(nap, |timeout| nap.min(timeout - elapsed)));
            if elapsed > NAP {
                if self.poll_all() {
                    (progressed, stalls) = (Instant::now(), 1);
                    self.update_journal();
                } else if self.settings.journal && !gated && progressed.elapsed() > STALL * stalls {
                    stalls += 1;
                    (self.report)(Report::Stalled(progressed.elapsed().as_secs_f64()));
                }
            }
        }
    }

    /// Whether all that is left is behind user events, with no callback to come that could complete one.
    fn is_stuck(&self) -> Result<bool> {
        self.poll_all();
        if self.all_queues().iter().filter_map(|queue| queue.first()).any(|first| !first.0.risks.is_gated()) {
            return Ok(false);
        }
        let open: Vec<Event> = self.open.borrow().values().map(|(event, _)| event.clone()).collect();
        self.await_destructors();
        Ok(!open.iter().any(|event| self.poll(event)) && !self.dispatch()?)
    }

    fn flush_printf(&self) {
        let Some(launch) = self.printing.borrow_mut().take_if(|launch| launch.is_done()) else { return };
        // Some drivers hand over a kernel's output only in `clFinish`.
        if let Some(queue) = self.queue_of(&launch).filter(|queue| queue.last().is_none()) {
            let _ = queue.raw.finish();
        }
        driver::flush_c_streams();
    }
}
