//! The one model of live editing: what is wanted, what is running, and what has to be tried next.
//!
//! It does no I/O and reads no clock. A client's commands and the executor's events go in, with the time,
//! and [orders](Order) come out.
//!
//! | | |
//! |---|---|
//! | this file | The client's commands, and the rule for what is tried. |
//! | `events` | What the executor says. |
//! | `crashes` | When to give up on a worker, and what to bring back after it. |
//! | `views` | The state, status and schema that clients show. |

mod crashes;
mod events;
#[cfg(test)]
mod tests;
mod views;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

pub use crashes::{Death, Hang};

use super::{
    Recovery,
    looking::Look,
    protocol::{Given, Order, Params, Reach, Standing, Trial},
};
use crate::{
    data::Value,
    error::Error,
    pipeline::{Schema, Setting},
    watch::Sources,
};

/// A change of a param or an input lets a trial go on for this long, or three times the last good one.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// One update of what is wanted.
#[derive(Default)]
pub struct Change {
    pub params: BTreeMap<String, Option<Setting>>,
    /// The revision of each input, or none for one that is taken back.
    pub inputs: BTreeMap<String, Option<u64>>,
    /// The names of the files whose contents have changed.
    pub files: Vec<String>,
}

/// A version that has passed its trial.
struct Version {
    /// Of the trial that it passed last.
    number: u64,
    /// The count of edits that its files are from.
    edits: u64,
    given: Given,
    /// The params of the last frame that it finished.
    proven: Params,
    schema: Schema,
    reach: Reach,
    sources: Sources,
    took: Duration,
    presence: Presence,
    /// How heavily crashes count against it.
    strikes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Presence {
    Here,
    /// Its worker has died, and it is to be brought back.
    Lost,
    /// It cannot be brought back.
    GivenUp,
}

/// A trial that has been ordered, and has not ended.
struct Attempt {
    trial: Trial,
    edits: u64,
    began: Option<Instant>,
    is_cancelled: bool,
    /// What it has declared so far.
    schema: Schema,
}

/// The last trial, if that failed.
struct Failure {
    error: Error,
    edits: u64,
    /// What it had declared by then.
    schema: Schema,
}

/// What the present executor has been told, and has said. A new worker starts with none of it.
#[derive(Default)]
struct Executor {
    standing: Standing,
    /// The serial of the last order that makes it busy.
    last_work: u64,
    /// Whether it has yet to say what it found when it took over.
    is_recovering: bool,
    /// Whether it is in a trial, or still clearing up after one, and if so whether a crash would lose kept state.
    trial_at_risk: Option<bool>,
    action: Option<String>,
    /// Whether it has yet to answer a cancel.
    is_cancelling: bool,
    frame_began: Option<Instant>,
    halt: Option<Error>,
    in_flight: Vec<String>,
    last_launched: Vec<String>,
    /// Since when the device has finished nothing, and when that was last said.
    stall: Option<(Instant, Instant)>,
    /// Since when it has been asked to give way at once, and since when to do so in its own time.
    urged_at: Option<Instant>,
    asked_at: Option<Instant>,
}

#[derive(Default)]
pub struct Model {
    wanted: Given,
    /// How many times the wanted files have changed.
    edits: u64,
    /// What was last tried, with the changes since then that needed no trial.
    tried: Given,
    /// The edits, reloads and resets that no trial has been ordered for.
    untried: Option<Trial>,
    /// Params and inputs that would reach the running version at once, and must not: they came with a change that
    /// has yet to pass its trial, or they crashed it.
    held: BTreeSet<String>,
    /// Oldest first.
    attempts: Vec<Attempt>,
    running: Option<Version>,
    /// The version before that, where a crash can be survived.
    previous: Option<Version>,
    failure: Option<Failure>,
    crash: Option<Error>,
    /// The frame before which the checkpoint's kept state is from, if it has any.
    saved: Option<u64>,
    paused: bool,
    /// Actions that have been ordered and have not begun.
    actions: VecDeque<String>,
    /// Once the host is live, whether ticks pace its frames.
    ticked: Option<bool>,
    /// The schema of the last run, before the host is live.
    run_schema: Option<Schema>,
    is_in_run: bool,
    survives_crashes: bool,
    executor: Executor,
    /// Of the last trial or run.
    number: u64,
    last_run: u64,
    /// Of the last order.
    serial: u64,
    /// The serial of the last tick.
    last_tick: u64,
    orders: Vec<(u64, Order)>,
}

impl Version {
    /// The value that a setting, or with none the default, gives one of its params.
    fn value(&self, name: &str, setting: Option<&Setting>) -> Option<Value> {
        let param = self.schema.params.iter().find(|param| param.name == name)?;
        setting.map_or(Some(param.default.clone()), |setting| param.accept(setting).ok())
    }

    fn has_value(&self, name: &str, setting: Option<&Setting>) -> bool {
        self.value(name, setting).is_some_and(|value| Some(value) == self.value(name, self.given.params.get(name)))
    }
}

/// The names that the two do not agree on.
fn differing<'a, T: PartialEq>(a: &'a BTreeMap<String, T>, b: &'a BTreeMap<String, T>) -> BTreeSet<&'a String> {
    a.keys().chain(b.keys()).filter(|name| a.get(*name) != b.get(*name)).collect()
}

fn set<T>(map: &mut BTreeMap<String, T>, name: &str, value: Option<T>) {
    match value {
        Some(value) => map.insert(name.into(), value),
        None => map.remove(name),
    };
}

impl Model {
    pub fn new(survives_crashes: bool) -> Self {
        Self { survives_crashes, ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.ticked.is_some()
    }

    /// The orders since this was last called, each with its serial.
    pub fn take_orders(&mut self) -> Vec<(u64, Order)> {
        std::mem::take(&mut self.orders)
    }

    /// Whether an order may yet name the input of this revision.
    pub fn needs_input(&self, revision: u64) -> bool {
        let versions = self.running.iter().chain(&self.previous).map(|version| &version.given);
        let mut all = versions.chain(self.attempts.iter().map(|attempt| &attempt.trial.given)).chain([&self.wanted]);
        all.any(|given| given.inputs.values().any(|&other| other == revision))
    }

    /// Passes on an order that the model has no view of.
    pub fn order(&mut self, order: Order) {
        self.serial += 1;
        if order.is_work() {
            self.executor.last_work = self.serial;
        }
        self.orders.push((self.serial, order));
    }

    /// Runs the script once, or only to describe it: see [`Order::Run`].
    pub fn run(&mut self, sought: Option<Vec<String>>) {
        let describing = sought.is_some();
        (self.number, self.is_in_run) = (self.number + 1, true);
        if !describing {
            self.last_run = self.number;
        }
        self.actions.retain(|_| describing);
        self.order(Order::Run { number: self.number, given: self.wanted.clone(), sought });
    }

    /// Goes live, unless it is. With a `recovery`, the checkpoint and the files decide what is tried first.
    pub fn start(&mut self, ticked: bool, recovery: Option<Recovery>, now: Instant) {
        if self.is_live() {
            return;
        }
        (self.ticked, self.paused, self.executor.is_recovering) = (Some(ticked), false, recovery.is_some());
        self.untried = recovery.is_none().then(Trial::default);
        self.tried = self.wanted.clone();
        self.order(Order::Start { ticked, recovery });
        self.reconcile(now);
    }

    pub fn tick(&mut self, dt: Duration) {
        if self.ticked == Some(true) {
            self.order(Order::Tick(dt));
            self.last_tick = self.serial;
        }
    }

    pub fn change(&mut self, change: Change, now: Instant) {
        let Change { params, inputs, files } = change;
        params.iter().for_each(|(name, setting)| set(&mut self.wanted.params, name, setting.clone()));
        inputs.iter().for_each(|(name, revision)| set(&mut self.wanted.inputs, name, *revision));
        self.held.retain(|name| !params.contains_key(name) && !inputs.contains_key(name));
        let is_in_use = |name: &String| {
            let wanted = self.wanted.params.get(name);
            self.running.as_ref().is_some_and(|running| running.has_value(name, wanted))
        };
        let needs_trial = !files.is_empty()
            || params.keys().any(|name| !self.param_reaches(name) && !is_in_use(name))
            || inputs.keys().any(|name| !self.input_reaches(name));
        if needs_trial && self.is_live() {
            self.held.extend(params.into_keys().chain(inputs.into_keys()));
        }
        self.note_edit(files);
        self.crash = None;
        self.reconcile(now);
    }

    /// Runs the script again, with its kept state or without.
    pub fn reload(&mut self, reset: bool, now: Instant) {
        if self.is_live() {
            self.want_trial([if reset { "reset" } else { "reload" }.into()]).reset |= reset;
            self.crash = None;
            self.reconcile(now);
        }
    }

    pub fn action(&mut self, name: String) {
        self.crash = None;
        self.actions.push_back(name.clone());
        self.order(Order::Action(name));
    }

    pub fn pause(&mut self, paused: bool) {
        (self.paused, self.crash) = (paused, None);
        self.order(Order::Pause(paused));
    }

    pub fn step(&mut self) {
        (self.paused, self.crash) = (true, None);
        self.order(Order::Step);
    }

    pub fn look(&mut self, look: Look) {
        if self.is_live() {
            if look.pauses() {
                self.pause(true);
            }
            self.order(Order::Look(look));
        }
    }

    /// Gives up on what is under way. What it was given is not tried again until something changes.
    pub fn cancel(&mut self, now: Instant) {
        self.order(Order::Cancel(self.number));
        if !self.is_live() {
            self.executor.urged_at = self.executor.urged_at.or(self.is_in_run.then_some(now));
            return;
        }
        if let Some(running) = &self.running {
            self.wanted.params = running.given.params.clone();
            self.held.retain(|name| self.wanted.inputs.contains_key(name));
            // An error of the params has gone with them, and one of the files or inputs has not.
            let is_as_running = |failure: &mut Failure| failure.edits == running.edits;
            let has_inputs = self.wanted.inputs == running.given.inputs && running.presence != Presence::GivenUp;
            self.failure.take_if(|failure| is_as_running(failure) && has_inputs);
        }
        (self.tried, self.untried, self.paused, self.crash) = (self.wanted.clone(), None, true, None);
        self.attempts.iter_mut().for_each(|attempt| attempt.is_cancelled = true);
        self.executor.urged_at.get_or_insert(now);
        self.executor.is_cancelling = true;
    }

    fn note_edit(&mut self, files: Vec<String>) {
        if !files.is_empty() && self.is_live() {
            self.edits += 1;
            self.want_trial(files);
        }
    }

    fn want_trial(&mut self, cause: impl IntoIterator<Item = String>) -> &mut Trial {
        let mut trial = Trial { cause: cause.into_iter().collect(), is_urgent: true, ..Trial::default() };
        self.untried.iter().for_each(|older| trial.replace(older));
        self.untried.insert(trial)
    }

    /// The running version, if it can be given the param or input of this name without a trial.
    fn open_to(&self, name: &str) -> Option<&Version> {
        self.running.as_ref().filter(|running| running.presence != Presence::GivenUp && !self.held.contains(name))
    }

    fn param_reaches(&self, name: &str) -> bool {
        self.open_to(name).is_some_and(|running| {
            running.reach.live_params.contains(name) && running.value(name, self.wanted.params.get(name)).is_some()
        })
    }

    fn input_reaches(&self, name: &str) -> bool {
        self.open_to(name).is_some_and(|running| !running.reach.top_level_inputs.contains(name))
    }

    /// The params and inputs that have changed since the last trial, and call for another.
    fn changes_to_try(&self) -> Vec<String> {
        let is_trying = self.attempts.iter().any(|attempt| attempt.trial.sources.is_none() && !attempt.is_cancelled);
        // What a failed trial has declared may be the cure. One that is under way is looked at again when it ends.
        let failed = self.failure.as_ref().filter(|_| !is_trying).map(|failure| &failure.schema);
        let current = self.running.as_ref().filter(|_| !is_trying && self.failure.is_none());
        let params = differing(&self.tried.params, &self.wanted.params).into_iter().filter(|name| {
            let is_in_use = current.is_some_and(|running| running.has_value(name, self.wanted.params.get(*name)));
            let may_cure = failed.is_some_and(|schema| schema.params.iter().any(|param| param.name == **name));
            may_cure || !(is_in_use || self.param_reaches(name))
        });
        let inputs = differing(&self.tried.inputs, &self.wanted.inputs).into_iter().filter(|name| {
            let may_cure = failed.is_some_and(|schema| schema.inputs.iter().any(|input| input.name == **name));
            may_cure || !self.input_reaches(name)
        });
        params.chain(inputs).cloned().collect()
    }

    /// Orders whatever brings what is running nearer to what is wanted.
    fn reconcile(&mut self, now: Instant) {
        if !self.is_live() || self.executor.is_recovering {
            return;
        }
        self.adjust_running();
        let changes = self.changes_to_try();
        self.tried = self.wanted.clone();
        if !changes.is_empty() || self.untried.is_some() {
            let mut trial = Trial { given: self.wanted.clone(), cause: changes, ..Trial::default() };
            self.untried.take().iter().for_each(|older| trial.replace(older));
            self.attempt(trial, self.edits, now);
        } else if let Some(lost) = self.running.as_ref().filter(|running| running.presence == Presence::Lost)
            && self.attempts.is_empty()
        {
            let trial = Trial { given: lost.given.clone(), sources: Some(lost.sources.clone()), ..Trial::default() };
            self.attempt(trial, lost.edits, now);
        }
    }

    fn adjust_running(&mut self) {
        let Some(running) = self.running.as_ref().filter(|running| running.presence == Presence::Here) else { return };
        let mut given = running.given.clone();
        for name in differing(&running.given.params, &self.wanted.params) {
            if self.param_reaches(name) {
                set(&mut given.params, name, self.wanted.params.get(name).cloned());
            }
        }
        for name in differing(&running.given.inputs, &self.wanted.inputs) {
            if self.input_reaches(name) {
                set(&mut given.inputs, name, self.wanted.inputs.get(name).copied());
            }
        }
        if let Some(running) = self.running.as_mut().filter(|running| running.given != given) {
            running.given = given.clone();
            let number = running.number;
            self.order(Order::Adjust { number, given });
        }
    }

    fn attempt(&mut self, mut trial: Trial, edits: u64, now: Instant) {
        self.number += 1;
        trial.number = self.number;
        trial.patience = LEAST_PATIENCE.max(self.running.as_ref().map_or(Duration::ZERO, |running| 3 * running.took));
        let waiting_since = if trial.is_urgent { &mut self.executor.urged_at } else { &mut self.executor.asked_at };
        waiting_since.get_or_insert(now);
        self.order(Order::Try(trial.clone()));
        self.attempts.push(Attempt { trial, edits, began: None, is_cancelled: false, schema: Schema::default() });
    }
}
