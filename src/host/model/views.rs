//! The state, status and schema that clients show, and whether a setting would be taken.

use std::time::{Duration, Instant};

use super::{Model, Presence, differing};
use crate::{
    error::{Error, ErrorKind, Result},
    host::{Activity, State, Status},
    pipeline::{Schema, Setting},
};

/// How long nothing has to finish for the host to be called stalled.
const STALL: Duration = Duration::from_secs(2);

/// Puts each of `newer` in the place of the one of its name, or else at the end.
fn overlay<T: Clone>(items: &mut Vec<T>, newer: &[T], name: impl Fn(&T) -> &String) {
    for item in newer {
        match items.iter().position(|older| name(older) == name(item)) {
            Some(at) => items[at] = item.clone(),
            None => items.push(item.clone()),
        }
    }
}

impl Model {
    pub fn status(&self) -> Status {
        let (executor, status) = (&self.executor, self.executor.standing.status);
        let has_work = executor.standing.taken < executor.last_work || !self.attempts.is_empty();
        Status { busy: self.is_live() && (status.busy || has_work), ..status }
    }

    /// Whether a run, a trial, an action or another command is under way or waiting.
    pub fn is_at_work(&self) -> bool {
        self.is_in_run || self.status().busy
    }

    /// Whether all that the client has asked for is done, the frame of its last tick included.
    pub fn is_settled(&self) -> bool {
        let standing = &self.executor.standing;
        let owes_frame = self.ticked == Some(true) && (standing.taken < self.last_tick || standing.is_in_frame);
        !self.is_at_work() && !owes_frame
    }

    /// The number of the trial or run whose outputs are not stale.
    pub fn current_number(&self) -> u64 {
        if self.is_live() { self.running.as_ref().map_or(0, |running| running.number) } else { self.last_run }
    }

    pub fn state(&self, now: Instant) -> State {
        let (wanted, running) = (&self.wanted, self.running.as_ref().filter(|it| it.presence != Presence::GivenUp));
        let (unused_params, unused_inputs) = match running {
            Some(running) => {
                let names = wanted.params.keys().chain(running.given.params.keys());
                let is_declared = |name: &String| running.schema.params.iter().any(|param| param.name == *name);
                let is_unused = |name: &&String| match wanted.params.get(*name) {
                    None if !is_declared(name) => false,
                    setting => !running.has_value(name, setting),
                };
                let params: std::collections::BTreeSet<_> = names.filter(is_unused).cloned().collect();
                let inputs = differing(&wanted.inputs, &running.given.inputs);
                (params.into_iter().collect(), inputs.into_iter().cloned().collect())
            }
            None if self.is_live() => {
                (wanted.params.keys().cloned().collect(), wanted.inputs.keys().cloned().collect())
            }
            None => (Vec::new(), Vec::new()),
        };
        let failure = self.failure.as_ref().map(|failure| &failure.error);
        State {
            activity: self.activity(now),
            error: failure.or(self.executor.halt.as_ref()).or(self.crash.as_ref()).cloned(),
            frame: self.executor.standing.status.frame,
            paused: self.paused,
            params: wanted.params.clone(),
            unused_params,
            unused_inputs,
        }
    }

    fn activity(&self, now: Instant) -> Activity {
        let (executor, standing) = (&self.executor, &self.executor.standing);
        let in_lua = executor.frame_began.filter(|_| executor.in_flight.is_empty());
        if let Some(since) = executor.stalled_since(now).or(in_lua).filter(|since| now - *since >= STALL) {
            return Activity::Stalled { launches: executor.in_flight.clone(), seconds: (now - since).as_secs_f64() };
        }
        if let Some(name) = &executor.action {
            return Activity::Busy(name.clone());
        }
        match self.running.as_ref().map(|running| running.presence) {
            _ if self.is_in_run || !self.attempts.is_empty() || executor.is_recovering => Activity::Trying,
            _ if !self.is_live() => Activity::Stopped,
            None if self.failure.is_none() => Activity::Stopped,
            None | Some(Presence::GivenUp) => Activity::Halted,
            _ if standing.status.halted => Activity::Halted,
            _ if !standing.has_frames_left => Activity::Stopped,
            _ if standing.status.paused => Activity::Paused,
            _ => Activity::Running,
        }
    }

    /// The running version's, overlaid with what a failed trial declared, so that there is a control to mend it with.
    pub fn schema(&self) -> Option<Schema> {
        let failed = self.failure.as_ref().map(|failure| &failure.schema);
        let Some(running) = &self.running else {
            return failed.filter(|schema| **schema != Schema::default()).or(self.run_schema.as_ref()).cloned();
        };
        let mut schema = running.schema.clone();
        if let Some(failed) = failed {
            overlay(&mut schema.params, &failed.params, |param| &param.name);
            overlay(&mut schema.inputs, &failed.inputs, |input| &input.name);
        }
        for param in &mut schema.params {
            if let Some(value) = running.value(&param.name, running.given.params.get(&param.name)) {
                param.value = value;
            }
        }
        Some(schema)
    }

    /// Refuses a setting that neither the running version nor a failed one would take. With `must_be_known`,
    /// also one for a param that neither has.
    pub fn check_setting(&self, name: &str, setting: &Setting, must_be_known: bool) -> Result<()> {
        let whole = self.running.as_ref().map(|running| &running.schema).or(self.run_schema.as_ref());
        let schemas = self.failure.as_ref().map(|failure| &failure.schema).into_iter().chain(whole);
        let params = || schemas.clone().flat_map(|schema| &schema.params);
        let verdicts: Vec<_> = params().filter(|param| param.name == name).map(|param| param.accept(setting)).collect();
        let refusal = match verdicts.first() {
            _ if verdicts.iter().any(Result::is_ok) => None,
            Some(verdict) => verdict.clone().err(),
            None => (must_be_known && whole.is_some())
                .then(|| Error::unknown("the script", "param", name, params().map(|param| &param.name))),
        };
        refusal.map_or(Ok(()), |error| Err(error.with_kind(ErrorKind::Usage)))
    }
}
