//! Waiting. No wait blocks in the driver, so each can be cancelled, run callbacks and notice a deadlock.

use std::{
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use smallvec::SmallVec;

use super::{Event, Failure, Queue, Scheduler, failures_reaching};
use crate::{
    driver,
    error::{Error, Result, code},
};

/// How long to poll a driver whose callbacks come late, before sleeping.
const SPIN: Duration = Duration::from_millis(20);
/// The longest sleep of a wait that nothing is sure to wake.
const NAP: Duration = Duration::from_millis(4);
/// A wait that sees nothing finish says so this often.
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// The script asked, so its callbacks run. It may have given a timeout.
    Asked(Option<Duration>),
    /// The host holds the script back in the middle of some call, where no callback may run.
    Pacing,
    /// Not even an interrupt stops the wait.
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

impl Scheduler {
    /// Waits for an event, and raises if it failed. False if the time ran out first.
    pub fn wait(&self, event: &Event, timeout: Option<Duration>) -> Result<bool> {
        match self.wait_for(event, Manner::Asked(timeout))? {
            Waited::TimedOut => Ok(false),
            Waited::Blocked => Err(deadlock(&format_args!("the {}", event.name()))),
            Waited::Done => event.error().map_or(Ok(true), |error| {
                self.mark_reported(&event.failures());
                Err(error)
            }),
        }
    }

    /// Waits without running callbacks or raising the event's failure. It does not wait behind a user event.
    pub fn pace(&self, event: &Event) -> Result<()> {
        if event.is_behind_user_event() { Ok(()) } else { self.wait_for(event, Manner::Pacing).map(drop) }
    }

    /// As `pace`, for the work so far on the current queue.
    pub fn catch_up(&self) -> Result<()> {
        self.latest().map_or(Ok(()), |last| self.pace(&last))
    }

    /// As `pace`, for the work so far on every queue.
    pub fn catch_up_everywhere(&self) -> Result<()> {
        self.queues.all().iter().filter_map(|queue| queue.last()).try_for_each(|last| self.pace(&last))
    }

    /// Whether queued work depends on a step or user event that has failed, or still may.
    pub fn is_at_risk(&self) -> bool {
        self.queues.find(|queue| queue.upstream.borrow().is_live()).is_some()
    }

    /// Waits for one queue, or all, and raises the first failure in them that has not been raised.
    pub fn finish(&self, only: Option<&Queue>) -> Result<()> {
        if self.settle(only)? { Ok(()) } else { Err(deadlock(&"all queued work")) }
    }

    /// As `finish`, but false if some work has to stay behind a user event.
    pub fn settle(&self, only: Option<&Queue>) -> Result<bool> {
        let is_chosen = |queue: &Rc<Queue>| only.is_none_or(|only| only.number() == queue.number());
        let chosen = || self.queues.all().into_iter().filter(is_chosen);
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
        let upstreams: SmallVec<[_; 4]> = chosen().map(|queue| queue.upstream.borrow().clone()).collect();
        let failures =
            failures_reaching(upstreams.iter().flat_map(|upstream| upstream.verdicts()), self.clock.get() + 1);
        self.mark_reported(&failures);
        self.queues.drop_unused();
        let first = self.lost.get().or(failures.first().map(|failure| failure.error()));
        first.map_or(Ok(!blocked), |error| Err(error.clone()))
    }

    /// Finishes at the end of a run, when a failed user event that nothing waited for is raised too.
    pub fn conclude(&self) -> Result<()> {
        self.finish(None)?;
        let untold = self.user_events.take_failures().into_iter().find(|failure| !failure.is_reported());
        untold.map_or(Ok(()), |failure| Err(failure.error().clone()))
    }

    /// Fails the open user events, skips the steps that have not begun, waits for the rest and forgets all failures.
    pub fn abandon(&self) {
        self.interrupt.set_abandoning(true);
        for event in self.user_events.open() {
            let _ = self.decide(&event, Some(Error::cancelled()));
        }
        for queue in self.queues.all() {
            if let Some(last) = queue.last() {
                let _ = self.wait_for(&last, Manner::Draining);
            }
            self.mark_reported(&failures_reaching(queue.upstream.take().verdicts(), u64::MAX - 1));
        }
        self.mark_reported(&self.user_events.take_failures());
        self.switch(None);
        self.queues.drop_unused();
        self.interrupt.set_abandoning(false);
    }

    /// Abandons all work and has the driver finish every queue. Gives the queues, for the caller to release last.
    pub fn shut_down(&self) -> SmallVec<[Rc<Queue>; 4]> {
        let queues = self.queues.all();
        self.abandon();
        for queue in &queues {
            let _ = queue.raw().finish();
        }
        queues
    }

    /// The script has been told of these, so they do not affect the commands that it queues from now on.
    fn mark_reported(&self, failures: &[Arc<Failure>]) {
        for failure in failures {
            failure.report(self.clock.get() + 1);
        }
    }

    fn wait_for(&self, event: &Event, manner: Manner) -> Result<Waited> {
        let waited = self.poll_until_over(event, manner)?;
        self.flush_printf();
        self.tell(|listener| listener.progressed());
        if matches!(manner, Manner::Asked(_)) {
            self.dispatch()?;
        }
        Ok(waited)
    }

    fn poll_until_over(&self, event: &Event, manner: Manner) -> Result<Waited> {
        // A launch with no event gets a marker, and one flush then serves both. `poll` meets any error again.
        if !event.is_done() && event.0.raw.get().is_none() {
            let _ = self.driver_event(event);
        }
        self.queues.flush();
        if self.poll(event) {
            return Ok(Waited::Done);
        }
        let (spins, signal) = (self.devices.all()?[event.0.device].quirks().late_callbacks, self.interrupt.signal());
        let timeout = if let Manner::Asked(timeout) = manner { timeout } else { None };
        let started = Instant::now();
        let (mut wants_signal, mut progressed, mut stalls) = (!spins, started, 1);
        loop {
            if manner != Manner::Draining {
                self.interrupt.check()?;
                self.run_errand(event);
            }
            let called = matches!(manner, Manner::Asked(_)) && self.dispatch()?;
            self.queues.flush();
            if self.poll(event) {
                return Ok(Waited::Done);
            }
            let elapsed = started.elapsed();
            if timeout.is_some_and(|timeout| elapsed >= timeout) {
                return Ok(Waited::TimedOut);
            }
            let is_held = event.is_behind_user_event();
            if is_held && timeout.is_none() && !called && self.is_stuck()? {
                return Ok(Waited::Blocked);
            }
            if called || (spins && elapsed < SPIN) {
                std::hint::spin_loop();
                continue;
            }
            if std::mem::take(&mut wants_signal) {
                self.driver_event(event)?.raise_when_complete(signal);
            }
            // Only this event's completion raises the signal, so naps are short while anything else may matter.
            let is_watchful = spins || is_held || self.callbacks.are_waiting();
            let nap = if is_watchful { (elapsed / 128).clamp(Duration::from_micros(50), NAP) } else { 10 * NAP };
            signal.sleep(timeout.map_or(nap, |timeout| nap.min(timeout - elapsed)));
            if elapsed > NAP {
                if self.poll_all() {
                    (progressed, stalls) = (Instant::now(), 1);
                    self.tell(|listener| listener.progressed());
                } else if !is_held && progressed.elapsed() > STALL * stalls {
                    stalls += 1;
                    self.tell(|listener| listener.stalled(progressed.elapsed().as_secs_f64()));
                }
            }
        }
    }

    /// Whether all that is left is behind user events, with no callback to come that could complete one.
    fn is_stuck(&self) -> Result<bool> {
        self.poll_all();
        if self.queues.find(|queue| queue.first().is_some_and(|first| !first.is_behind_user_event())).is_some() {
            return Ok(false);
        }
        let open = self.user_events.open();
        self.await_destructors();
        Ok(!open.iter().any(|event| self.poll(event)) && !self.dispatch()?)
    }

    fn flush_printf(&self) {
        let Some(launch) = self.printing.borrow_mut().take_if(|launch| launch.is_done()) else { return };
        // Some drivers hand over a kernel's output only in `clFinish`.
        if let Some(queue) = self.queues.of(&launch).filter(|queue| queue.is_idle()) {
            let _ = queue.raw().finish();
        }
        driver::flush_c_streams();
    }
}
