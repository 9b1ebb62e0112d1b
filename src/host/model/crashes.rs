//! When to give up on a worker, and what to bring back after it.

use std::time::{Duration, Instant};

use super::{Executor, Failure, Model, Presence, Version, differing};
use crate::{
    error::{Error, ErrorKind},
    host::{Notice, Recovery, Status, protocol::Order},
};

/// How long a stuck trial has to give way. Ending it loses nothing: its checkpoint is fresh.
const TRIAL_GRACE: Duration = Duration::from_millis(1500);
/// A stall is told every second, so one that has not been told for this long is over.
const STALL_MEMORY: Duration = Duration::from_millis(1500);
/// A version is brought back until its strikes pass this: once after a crash, and three times after being killed.
const MOST_STRIKES: u32 = 3;

/// Why a worker is to be ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hang {
    /// It has been asked to stop for a change or a cancel.
    WillNotGiveWay,
    /// Nothing of a trial has finished within the hang timeout.
    NothingFinishes,
}

/// The end of a worker.
pub struct Death {
    /// Such as "the script's process crashed (SIGSEGV)".
    pub what: String,
    /// Whether something else killed it, as the system does when it is short of memory.
    pub is_from_outside: bool,
    /// How the next worker is to take over.
    pub recovery: Recovery,
}

impl Executor {
    /// Since when the device has finished nothing.
    pub(super) fn stalled_since(&self, now: Instant) -> Option<Instant> {
        self.stall.filter(|(_, told)| now < *told + STALL_MEMORY).map(|(since, _)| since)
    }
}

impl Version {
    fn failure(&self, error: Error) -> Failure {
        Failure { error, edits: self.edits, schema: self.schema.clone() }
    }
}

impl Model {
    /// Whether the worker is to be ended. One that has state to lose gets all of `hang_timeout`.
    pub fn hang(&self, hang_timeout: Duration, now: Instant) -> Option<Hang> {
        let executor = &self.executor;
        let (stalled, has_passed) = (executor.stalled_since(now), |since: Instant, time| now - since >= time);
        // A blocking run that has been cancelled has no state to lose.
        if !self.is_live() {
            return executor.urged_at.filter(|&since| has_passed(since, TRIAL_GRACE)).map(|_| Hang::WillNotGiveWay);
        }
        let is_safe_trial = executor.trial_at_risk == Some(false);
        let on_trial = self.attempts.first().and_then(|attempt| attempt.began.zip(Some(attempt.trial.patience)));
        // A trial is not asked to give way before its patience is up, and an action not at all.
        let asked = executor.asked_at.filter(|_| executor.action.is_none());
        let asked = asked.map(|at| on_trial.map_or(at, |(began, patience)| at.max(began + patience)));
        let Some(since) = executor.urged_at.into_iter().chain(asked).min() else {
            // With no good version to go back to, a slow kernel may as well finish.
            let has_way_back = self.running.as_ref().is_some_and(|running| running.presence != Presence::GivenUp)
                && self.attempts.first().is_none_or(|attempt| attempt.trial.sources.is_none());
            let is_hung = is_safe_trial && has_way_back && stalled.is_some_and(|since| has_passed(since, hang_timeout));
            return is_hung.then_some(Hang::NothingFinishes);
        };
        // Launches that are still finishing will be done soon, and waiting for them keeps the stages' results.
        // A build is left to finish for a param, which will need the same one.
        let is_stuck = stalled.is_some() || (executor.in_flight.is_empty() && executor.urged_at.is_some());
        let is_hung = (is_safe_trial && is_stuck) || has_passed(stalled.unwrap_or(since), hang_timeout);
        (is_hung && has_passed(since, TRIAL_GRACE)).then_some(Hang::WillNotGiveWay)
    }

    /// Takes in the end of a worker, and orders what the next has to do. Gives the error, and what to tell the client.
    pub fn lose_worker(&mut self, death: Death, now: Instant) -> (Error, Vec<Notice>) {
        let last = std::mem::take(&mut self.executor);
        let error = Error::new(death.what).with_kind(ErrorKind::Crashed);
        let error = match (last.in_flight.join(", "), last.last_launched.join(", ")) {
            (launches, _) if !launches.is_empty() => error.with_note(format!("in flight: {launches}")),
            (_, launches) if launches.is_empty() => error,
            (_, launches) => error.with_note(format!("no launch was in flight; the last: {launches}")),
        };
        let Some(ticked) = self.ticked else {
            self.is_in_run = false;
            self.actions.clone().into_iter().for_each(|name| self.order(Order::Action(name)));
            return (error, Vec::new());
        };

        if let Some(running) = self.running.as_mut().filter(|running| running.presence == Presence::Here) {
            running.presence = Presence::Lost;
        }
        let is_failure = self.blame(&last, &error, death.is_from_outside);
        for attempt in std::mem::take(&mut self.attempts).into_iter().rev() {
            if !attempt.is_cancelled && attempt.trial.sources.is_none() {
                self.untried.get_or_insert_default().replace(&attempt.trial);
            }
        }
        let error = error.with_note(self.describe_recovery());
        match self.failure.as_mut().filter(|_| is_failure) {
            Some(failure) => failure.error = error.clone(),
            None => self.crash = Some(error.clone()),
        }

        self.executor.is_recovering = true;
        self.executor.standing.status = Status { busy: true, halted: false, ..last.standing.status };
        self.order(Order::Start { ticked, recovery: Some(death.recovery) });
        self.order(Order::Pause(self.paused));
        self.actions.clone().into_iter().for_each(|name| self.order(Order::Action(name)));
        self.reconcile(now);
        let mut notices = vec![Notice::Crashed { error: error.clone() }];
        notices.extend(last.action.map(|name| Notice::Acted { name, succeeded: false }));
        notices.extend(last.is_cancelling.then_some(Notice::Cancelled));
        (error, notices)
    }

    /// Holds the crash against the trial, the live params or the running version, whichever was at work.
    /// Says whether it has become the failure that stands.
    fn blame(&mut self, last: &Executor, error: &Error, is_from_outside: bool) -> bool {
        let on_trial = self.attempts.first().filter(|attempt| attempt.began.is_some());
        let is_restoring = on_trial.is_some_and(|attempt| attempt.trial.sources.is_some());
        if let Some(attempt) = on_trial.filter(|_| !is_restoring) {
            // One that has been replaced or cancelled is of no more interest.
            if self.attempts.len() == 1
                && !attempt.is_cancelled
                && let Some(attempt) = self.end_attempt()
            {
                self.fail(attempt, error.clone());
                return true;
            }
            return false;
        }
        // A crash just after a trial may be the work of the version that it replaced. A kill is nobody's.
        let is_clearing_up = last.trial_at_risk.is_some() && !is_restoring && !is_from_outside;
        let Some(running) = self.running.as_mut().filter(|_| !is_clearing_up && last.action.is_none()) else {
            return false;
        };
        if running.given.params != running.proven && !is_from_outside {
            self.held.extend(differing(&running.given.params, &running.proven).into_iter().cloned());
            running.given.params = running.proven.clone();
            self.failure = Some(running.failure(error.clone()));
            return true;
        }
        running.strikes += if is_from_outside { 1 } else { MOST_STRIKES };
        running.strikes > MOST_STRIKES && running.presence != Presence::GivenUp && self.fall_back(error.clone())
    }

    /// Gives up on the running version, for the one before it if there is one.
    /// Says whether `error` now stands: the failure of a later edit is of more use to the user.
    pub(super) fn fall_back(&mut self, error: Error) -> bool {
        let Some(running) = &mut self.running else { return false };
        let stands = self.failure.is_none();
        self.failure.get_or_insert_with(|| running.failure(error));
        match self.previous.take() {
            Some(previous) => *running = Version { presence: Presence::Lost, ..previous },
            None => running.presence = Presence::GivenUp,
        }
        stands
    }

    fn describe_recovery(&self) -> String {
        let has_change = self.untried.is_some() || !self.changes_to_try().is_empty();
        let next = match self.running.as_ref().map(|running| running.presence) {
            _ if has_change => "trying the change",
            Some(Presence::Lost) => "going back to the last good version",
            _ => return "waiting for an edit".into(),
        };
        match self.saved {
            Some(0) => format!("{next}, with the kept state as it was last saved"),
            Some(frame) => format!("{next}, with the kept state as it was saved before frame {frame}"),
            None => format!("{next}, with no kept state"),
        }
    }
}
