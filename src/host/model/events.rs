//! What the model makes of the executor's events.

use std::time::{Duration, Instant};

use super::{Attempt, Failure, Model, Presence, Version, differing, set};
use crate::{
    error::Error,
    host::{
        Notice,
        protocol::{Event, Params, Reach, Standing},
    },
    pipeline::{Param, Schema},
    watch::Sources,
};

impl Model {
    pub fn hear(&mut self, event: &Event, now: Instant) {
        match event {
            Event::Standing(standing) => return self.hear_standing(*standing, now),
            Event::Notice(Notice::InFlight(launches)) => return self.hear_launches(launches),
            Event::Notice(Notice::Stalled(seconds)) => {
                let since = Duration::try_from_secs_f64(*seconds).ok().and_then(|stall| now.checked_sub(stall));
                return self.executor.stall = Some((since.unwrap_or(now), now));
            }
            Event::Notice(Notice::Acted { .. }) => return self.executor.action = None,
            Event::Notice(_) | Event::ReadBack { .. } => return,
            Event::Acting => return self.executor.action = self.actions.pop_front(),
            Event::Outputs { frame, .. } => return self.executor.standing.status.frame = *frame,
            Event::Declared(param) => return self.hear_declared(param),
            Event::Saved(frame) => return self.saved = *frame,
            Event::Halted(error) => {
                self.executor.standing.status.halted = true;
                return self.executor.halt = Some(error.clone());
            }
            Event::Proven(params) => {
                return self.running.iter_mut().for_each(|running| running.proven = params.clone());
            }
            Event::Finished { schema, .. } => {
                (self.is_in_run, self.executor.urged_at) = (false, None);
                self.run_schema = schema.clone().or(self.run_schema.take());
            }
            Event::Recovered { edited, last_good } => self.hear_recovered(edited, last_good.clone()),
            Event::Edited(files) => {
                self.crash = None;
                self.note_edit(files.clone());
            }
            Event::Skipped(number) => self.forget_attempts(|attempt| attempt.trial.number == *number),
            Event::Began { number, at_risk } => {
                self.forget_attempts(|attempt| attempt.trial.number < *number);
                self.attempts.iter_mut().take(1).for_each(|attempt| attempt.began = Some(now));
                (self.executor.trial_at_risk, self.executor.stall) = (Some(*at_risk), None);
                self.note_given_way(now);
            }
            Event::Passed { schema, reach, sources, took, has_frames_left } => {
                self.executor.standing.has_frames_left = *has_frames_left;
                self.hear_passed(schema, reach, sources, *took);
            }
            Event::Failed { schema, error } => {
                if let Some(attempt) = self.end_attempt() {
                    self.fail(Attempt { schema: with_params_of(schema, &attempt.schema), ..attempt }, error.clone());
                }
            }
            Event::Cancelled(number) => {
                self.attempts.retain(|attempt| attempt.trial.number > *number);
                self.executor.is_cancelling = self.attempts.iter().any(|attempt| attempt.is_cancelled);
                self.note_given_way(now);
            }
        }
        self.reconcile(now);
    }

    fn hear_standing(&mut self, standing: Standing, now: Instant) {
        let executor = &mut self.executor;
        (executor.standing, executor.trial_at_risk, executor.stall) = (standing, None, None);
        executor.frame_began = standing.is_in_frame.then_some(now);
        executor.halt.take_if(|_| !standing.status.halted);
        // It is between two pieces of work, so a trial that it had begun has given way.
        self.attempts.iter_mut().for_each(|attempt| attempt.began = None);
    }

    fn hear_launches(&mut self, launches: &[String]) {
        let before = std::mem::replace(&mut self.executor.in_flight, launches.into());
        if !before.is_empty() {
            self.executor.last_launched = before;
        }
        self.executor.stall = None;
    }

    fn hear_declared(&mut self, param: &Param) {
        let on_trial = self.attempts.first_mut().filter(|attempt| attempt.began.is_some());
        let schema = on_trial.map(|attempt| &mut attempt.schema);
        if let Some(schema) = schema.or(self.running.as_mut().map(|running| &mut running.schema))
            && schema.params.iter().all(|known| known.name != param.name)
        {
            schema.params.push(param.clone());
        }
    }

    /// A host that a client [recovers](crate::HostBuilder::recover) knows only what its checkpoint holds.
    fn hear_recovered(&mut self, edited: &[String], last_good: Option<(Option<Sources>, Params)>) {
        self.executor.is_recovering = false;
        self.note_edit(edited.into());
        let Some((sources, params)) = last_good.filter(|_| !self.survives_crashes) else { return };
        // What the client has set since it started the host comes after.
        for name in differing(&params, &self.tried.params) {
            if self.wanted.params.get(name) == self.tried.params.get(name) {
                set(&mut self.wanted.params, name, params.get(name).cloned());
            }
        }
        self.tried.params = params.clone();
        self.running = sources.map(|sources| Version {
            number: 0,
            edits: 0,
            given: self.tried.clone(),
            proven: params,
            schema: Schema::default(),
            reach: Reach::default(),
            sources,
            took: Duration::ZERO,
            presence: Presence::Lost,
            strikes: 0,
        });
    }

    fn hear_passed(&mut self, schema: &Schema, reach: &Reach, sources: &Sources, took: Duration) {
        let Some(Attempt { trial, edits, .. }) = self.end_attempt() else { return };
        let is_restored = trial.sources.is_some();
        let version = Version {
            number: trial.number,
            edits,
            proven: trial.given.params.clone(),
            given: trial.given,
            schema: schema.clone(),
            reach: reach.clone(),
            sources: sources.clone(),
            took,
            presence: Presence::Here,
            strikes: self.running.as_ref().filter(|_| is_restored).map_or(0, |lost| lost.strikes),
        };
        (self.executor.halt, self.executor.standing.status.halted) = (None, false);
        if is_restored {
            // It has replaced nothing, so there is no clearing up: a crash from now on is its own.
            (self.running, self.executor.trial_at_risk) = (Some(version), None);
            return;
        }
        // What came with a later change stays held for that one's trial.
        let (given, wanted) = (&version.given, &self.wanted);
        let has_later_trial = !self.attempts.is_empty();
        self.held.retain(|name| {
            let differs = given.params.get(name) != wanted.params.get(name);
            has_later_trial && (differs || given.inputs.get(name) != wanted.inputs.get(name))
        });
        (self.failure, self.crash) = (None, None);
        let replaced = self.running.replace(version);
        self.previous = replaced.filter(|replaced| self.survives_crashes && replaced.presence != Presence::GivenUp);
    }

    /// Takes the trial that is under way. Changes that came during it are looked at again, by what it has shown.
    pub(super) fn end_attempt(&mut self) -> Option<Attempt> {
        let attempt = self.attempts.first()?.began.map(|_| self.attempts.remove(0))?;
        if self.attempts.is_empty() && attempt.trial.sources.is_none() {
            self.tried = attempt.trial.given.clone();
        }
        Some(attempt)
    }

    pub(super) fn fail(&mut self, attempt: Attempt, error: Error) {
        match attempt.trial.sources {
            Some(_) => _ = self.fall_back(error),
            None => self.failure = Some(Failure { error, edits: attempt.edits, schema: attempt.schema }),
        }
    }

    /// Drops trials that have given way, and leaves what they were for to the next.
    fn forget_attempts(&mut self, has_given_way: impl Fn(&Attempt) -> bool) {
        while let Some(at) = self.attempts.iter().position(&has_given_way) {
            let older = self.attempts.remove(at);
            if let Some(newer) = self.attempts.get_mut(at).filter(|_| !older.is_cancelled) {
                newer.trial.replace(&older.trial);
            }
        }
    }

    /// The executor has done as it was asked. Any trial that is still waiting is timed from now.
    fn note_given_way(&mut self, now: Instant) {
        let waiting = || self.attempts.iter().filter(|attempt| attempt.began.is_none());
        let is_urged = self.executor.is_cancelling || waiting().any(|attempt| attempt.trial.is_urgent);
        (self.executor.urged_at, self.executor.asked_at) = (is_urged.then_some(now), waiting().next().map(|_| now));
    }
}

/// A param whose setting was refused has been declared, though it never got into the script's own schema.
fn with_params_of(schema: &Schema, declared: &Schema) -> Schema {
    let is_missing = |param: &&Param| schema.params.iter().all(|known| known.name != param.name);
    let params = schema.params.iter().chain(declared.params.iter().filter(is_missing)).cloned().collect();
    Schema { params, ..schema.clone() }
}
