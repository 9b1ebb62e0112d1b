//! Random sequences of edits, updates, failures, crashes, hangs and cancels, against an executor that is only pretend.
//!
//! Its script has the param `n`, the live param `m`, the input `mesh` at its top level and `stroke` in its frames.

use std::{
    collections::VecDeque,
    time::{Duration, Instant, SystemTime},
};

use super::{Change, Death, Model};
use crate::{
    data::Value,
    error::{Error, ErrorKind},
    host::{
        Activity, Notice, Recovery, Status,
        protocol::{Event, Given, Order, Params, Reach, Standing, Trial},
    },
    pipeline::{Param, ParamOptions, Schema, Setting},
    watch::Sources,
};

const HANG_TIMEOUT: Duration = Duration::from_secs(10);

/// What a file does, and the last digit of a param's value.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Good,
    Raises,
    Crashes,
    Hangs,
}

fn outcome(number: i64) -> Outcome {
    [Outcome::Raises, Outcome::Crashes, Outcome::Hangs].get(number as usize % 10).copied().unwrap_or(Outcome::Good)
}

fn value(params: &Params, name: &str) -> i64 {
    if let Some(Setting::Value(Value::Int(value))) = params.get(name) { *value } else { 9 }
}

fn schema() -> Schema {
    let declare =
        |name, live| Param::declare(name, 9.into(), ParamOptions { live, ..ParamOptions::default() }).unwrap();
    Schema { params: vec![declare("n", false), declare("m", true)], has_frames: true, ..Schema::default() }
}

/// The first thing that goes wrong in a trial.
fn trial_outcome(file: i64, params: &Params) -> Outcome {
    let all = [file, value(params, "n"), value(params, "m")].map(outcome);
    all.into_iter().find(|outcome| *outcome != Outcome::Good).unwrap_or(Outcome::Good)
}

#[derive(Default)]
struct Worker {
    orders: VecDeque<(u64, Order)>,
    taken: u64,
    ordered: Option<Trial>,
    /// With its file.
    on_trial: Option<(Trial, i64)>,
    /// Its trial's number, its file and what it is given.
    running: Option<(u64, i64, Given)>,
    is_proven: bool,
    is_halted: bool,
    is_hung: bool,
    paused: bool,
}

struct World {
    model: Model,
    worker: Worker,
    now: Instant,
    disk: i64,
    /// What the client has set, by its own account.
    params: Params,
    revision: u64,
    /// Whether a cancel or a kill from outside has excused the host from running what is wanted.
    is_excused: bool,
    deaths: usize,
}

impl World {
    fn new() -> Self {
        let (worker, params, now) = (Worker::default(), Params::new(), Instant::now());
        let model = Model::new(true);
        let mut world = Self { model, worker, now, disk: 9, params, revision: 0, is_excused: false, deaths: 0 };
        world.model.start(false, None, now);
        world
    }

    fn tell(&mut self, event: Event) {
        self.model.hear(&event, self.now);
    }

    fn set(&mut self, params: &[(&str, i64)], inputs: &[&str]) {
        let mut change = Change::default();
        for &(name, value) in params {
            self.params.insert(name.into(), value.into());
            change.params.insert(name.into(), Some(value.into()));
        }
        for &name in inputs {
            self.revision += 1;
            change.inputs.insert(name.into(), Some(self.revision));
        }
        self.model.change(change, self.now);
    }

    fn edit(&mut self, file: i64) {
        (self.disk, self.is_excused) = (file, false);
        self.tell(Event::Edited(vec!["main.lua".into()]));
    }

    fn cancel(&mut self) {
        self.model.cancel(self.now);
        (self.params, self.is_excused) = (self.model.state(self.now).params, true);
    }

    fn die(&mut self, is_from_outside: bool) {
        (self.worker, self.deaths) = (Worker::default(), self.deaths + 1);
        self.is_excused |= is_from_outside;
        self.model.take_orders();
        let recovery = Recovery::new(Vec::new(), SystemTime::now(), false);
        self.model.lose_worker(Death { what: "it died".into(), is_from_outside, recovery }, self.now);
    }

    /// A tenth of a second goes by, in which the worker does one thing.
    fn step(&mut self) {
        self.now += Duration::from_millis(100);
        for (serial, order) in self.model.take_orders() {
            self.worker.orders.push_back((serial, order));
        }
        if self.model.hang(HANG_TIMEOUT, self.now).is_some() {
            assert!(self.worker.is_hung, "a worker that was getting on was ended");
            return self.die(false);
        }
        if self.worker.is_hung {
            return self.tell(Event::Notice(Notice::Stalled(HANG_TIMEOUT.as_secs_f64())));
        }
        if let Some((trial, file)) = self.worker.on_trial.take() {
            return self.end_trial(trial, file);
        }
        while let Some((serial, order)) = self.worker.orders.pop_front() {
            self.worker.taken = serial;
            self.obey(order);
        }
        let Worker { taken, paused, is_halted: halted, .. } = self.worker;
        let status = Status { frame: 0, paused, halted, busy: self.worker.ordered.is_some() };
        let has_frames_left = self.worker.running.is_some();
        self.tell(Event::Standing(Standing { taken, status, has_frames_left, is_in_frame: false }));
        match self.worker.ordered.take() {
            Some(trial) => {
                let frozen = trial.sources.as_ref().and_then(|sources| sources.values().next());
                let file = frozen.map_or(self.disk, |text| i64::from_le_bytes(text[..].try_into().unwrap()));
                self.tell(Event::Began { number: trial.number, at_risk: false });
                self.worker.on_trial = Some((trial, file));
            }
            None if !paused && !halted => self.run_frame(),
            None => {}
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Start { recovery: Some(_), .. } => self.tell(Event::Recovered { edited: vec![], last_good: None }),
            Order::Try(trial) => self.worker.ordered = Some(trial),
            Order::Adjust { number, given } => {
                if let Some(running) = self.worker.running.as_mut().filter(|running| running.0 == number) {
                    self.worker.is_halted &= running.2.params == given.params;
                    (running.2, self.worker.is_proven) = (given, false);
                }
            }
            Order::Cancel(number) => {
                (self.worker.ordered, self.worker.paused) = (None, true);
                self.tell(Event::Cancelled(number));
            }
            Order::Pause(paused) => self.worker.paused = paused,
            _ => {}
        }
    }

    fn end_trial(&mut self, trial: Trial, file: i64) {
        let is_urgent = |order: &Order| matches!(order, Order::Cancel(_) | Order::Try(Trial { is_urgent: true, .. }));
        // Half of the time, the trial is over before it notices.
        if self.worker.orders.iter().any(|(_, order)| is_urgent(order)) && trial.number.is_multiple_of(2) {
            return;
        }
        let declared = if outcome(file) == Outcome::Good { schema() } else { Schema::default() };
        declared.params.iter().for_each(|param| self.tell(Event::Declared(param.clone())));
        match trial_outcome(file, &trial.given.params) {
            Outcome::Raises => self.tell(Event::Failed { schema: declared, error: Error::new("it raised") }),
            Outcome::Crashes => self.die(false),
            Outcome::Hangs => self.worker.is_hung = true,
            Outcome::Good => {
                let reach = Reach { live_params: ["m".into()].into(), top_level_inputs: ["mesh".into()].into() };
                let sources = Sources::from([("main.lua".into(), file.to_le_bytes().into())]);
                (self.worker.running, self.worker.is_halted) = (Some((trial.number, file, trial.given)), false);
                let took = Duration::from_millis(100);
                self.tell(Event::Passed { schema: declared, reach, sources, took, has_frames_left: true });
                assert_ne!(self.model.state(self.now).activity, Activity::Stopped, "a version with frames has passed");
            }
        }
    }

    fn run_frame(&mut self) {
        let Some((_, _, given)) = self.worker.running.clone() else { return };
        match outcome(value(&given.params, "m")) {
            Outcome::Good if !std::mem::replace(&mut self.worker.is_proven, true) => {
                self.tell(Event::Proven(given.params))
            }
            Outcome::Good => {}
            Outcome::Raises => {
                self.worker.is_halted = true;
                self.tell(Event::Halted(Error::new("a frame raised")));
            }
            Outcome::Crashes => self.die(false),
            Outcome::Hangs => self.worker.is_hung = true,
        }
    }

    /// Lets enough time go by for any hang to be ended, and checks that the workers have stopped dying.
    fn settle(&mut self) {
        (0..100).for_each(|_| self.step());
        let deaths = self.deaths;
        (0..30).for_each(|_| self.step());
        assert_eq!(self.deaths, deaths, "the workers never stop dying");
    }

    /// The file and the params that are running.
    fn running(&self) -> Option<[i64; 3]> {
        let (_, file, given) = self.worker.running.as_ref()?;
        Some([*file, value(&given.params, "n"), value(&given.params, "m")])
    }

    fn check_at_rest(&self) {
        let state = self.model.state(self.now);
        let wanted = [self.disk, value(&self.params, "n"), value(&self.params, "m")];
        if self.worker.is_hung {
            return assert!(matches!(state.activity, Activity::Stalled { .. }), "{state:?}");
        }
        assert!(self.model.is_settled(), "{state:?}");
        if let (Some(running), Some((_, _, given))) = (self.running(), &self.worker.running) {
            let unused = [("m", 2), ("n", 1)].into_iter().filter(|&(_, at)| running[at] != wanted[at]);
            assert_eq!(state.unused_params, unused.map(|(name, _)| name).collect::<Vec<_>>());
            assert!(given.inputs.values().all(|&revision| self.model.needs_input(revision)));
            assert_eq!(state.unused_inputs.is_empty(), given.inputs == self.model.wanted.inputs);
        }
        if self.is_excused {
            return;
        }
        if trial_outcome(self.disk, &self.params) == Outcome::Good {
            assert_eq!(self.running(), Some(wanted), "{state:?}");
            assert!(state.unused_inputs.is_empty(), "{state:?}");
            assert!(state.error.as_ref().is_none_or(|error| error.kind() == ErrorKind::Crashed), "{state:?}");
            assert!(self.model.failure.is_none(), "{state:?}");
        } else {
            // A live value that is bad for frames does no harm while they are paused.
            let is_untested = state.paused && self.running() == Some(wanted);
            assert!(state.error.is_some() || is_untested, "{state:?}");
        }
    }
}

#[test]
fn whatever_happens_what_is_wanted_is_kept_and_runs_if_it_can() {
    let mut good_endings = 0;
    for seed in 0..3000 {
        let (mut random, mut world, mut story) = (fastrand::Rng::with_seed(seed), World::new(), Vec::new());
        let live = std::panic::AssertUnwindSafe(|| {
            for _ in 0..random.usize(1..25) {
                let (kind, number, other) = (random.u8(..13), random.i64(..30), random.i64(..30));
                let steps = [0, 0, 1, 2, 3, 130][random.usize(..6)];
                story.push((kind, number, other, steps));
                match kind {
                    0 | 1 => world.edit(number),
                    2 | 3 => world.set(&[("n", number)], &[]),
                    4 | 5 => world.set(&[("m", number)], &[]),
                    6 => world.set(&[("n", number), ("m", other)], &["mesh", "stroke"]),
                    7 => world.set(&[], &["mesh"]),
                    8 => world.set(&[], &["stroke"]),
                    9 => world.cancel(),
                    10 => world.model.pause(false),
                    11 => world.model.reload(other < 15, world.now),
                    _ => world.die(true),
                }
                (0..steps).for_each(|_| world.step());
                assert_eq!(world.model.state(world.now).params, world.params);
            }
            world.settle();
            world.check_at_rest();
            good_endings += usize::from(!world.is_excused && world.model.state(world.now).error.is_none());
            // From wherever it has got to, a good file and good values run.
            world.set(&[("n", 5), ("m", 6)], &[]);
            world.edit(7);
            world.settle();
            world.check_at_rest();
            assert!(world.running() == Some([7, 5, 6]) && world.model.state(world.now).error.is_none());
        });
        assert!(std::panic::catch_unwind(live).is_ok(), "seed {seed}: {story:?}");
    }
    assert!((300..2700).contains(&good_endings), "{good_endings}");
}

fn started() -> World {
    let mut world = World::new();
    world.settle();
    world
}

#[test]
fn the_live_part_of_an_update_waits_for_the_rest() {
    let mut world = started();
    world.set(&[("n", 10), ("m", 5)], &[]);
    world.settle();
    assert_eq!(world.running(), Some([9, 9, 9]));
    world.set(&[("n", 4)], &[]);
    world.settle();
    assert_eq!(world.running(), Some([9, 4, 5]));
}

#[test]
fn a_cancel_returns_to_the_running_params_and_tries_nothing_again() {
    let mut world = started();
    world.set(&[("n", 4)], &[]);
    world.settle();
    world.set(&[("n", 12)], &[]);
    (0..3).for_each(|_| world.step());
    world.cancel();
    world.settle();
    let state = world.model.state(world.now);
    assert_eq!((value(&state.params, "n"), world.running(), world.deaths), (4, Some([9, 4, 9]), 1));
    assert_eq!(state.activity, Activity::Paused);
}

#[test]
fn a_live_value_that_crashes_stays_wanted_and_is_kept_from_the_restored_version() {
    let mut world = started();
    world.set(&[("m", 11)], &[]);
    world.settle();
    let state = world.model.state(world.now);
    assert_eq!((value(&state.params, "m"), world.running(), world.deaths), (11, Some([9, 9, 9]), 1));
    assert_eq!((state.unused_params, state.error.unwrap().kind()), (vec!["m".into()], ErrorKind::Crashed));
}

#[test]
fn a_version_that_keeps_dying_gives_way_to_the_one_before_and_then_to_nothing() {
    let mut world = started();
    world.edit(4);
    world.settle();
    for expected in [Some(4), Some(9), Some(9), None] {
        world.die(false);
        world.settle();
        assert_eq!(world.running().map(|running| running[0]), expected);
    }
    assert_eq!(world.model.state(world.now).activity, Activity::Halted);
}

/// Goes on until a trial has just passed, and the worker has said nothing since.
fn until_passed(world: &mut World) {
    let before = world.worker.running.as_ref().map(|running| running.0);
    for _ in 0..10 {
        if world.worker.running.as_ref().map(|running| running.0) == before {
            world.step();
        }
    }
}

#[test]
fn deaths_at_the_moment_of_passing_count_like_any_other() {
    let mut killed = started();
    killed.edit(4);
    for expected in [4, 4, 4, 4, 9] {
        until_passed(&mut killed);
        assert_eq!(killed.running().unwrap()[0], expected);
        killed.die(true);
    }

    let mut crashed = started();
    for expected in [Some(9), None] {
        crashed.die(false);
        until_passed(&mut crashed);
        assert_eq!(crashed.running().map(|running| running[0]), expected);
    }
}
