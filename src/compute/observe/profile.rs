//! Timing commands and stages, for `--profile`, `--trace` and the preview.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    time::Instant,
};

use crate::{
    compute::{
        command::Command,
        gate::Observer,
        report::{Report, Reporter, Sample, SampleKind},
        schedule::{CommandName, Event, Listener, Queue, Scheduler},
    },
    error::Result,
};

/// Reports a sample for each command that moves something.
pub struct Profile {
    epoch: Instant,
    /// The stages that are running, outermost first.
    stages: RefCell<Vec<String>>,
    /// For each device, one moment on its clock and on ours.
    clocks: RefCell<BTreeMap<usize, (u64, f64)>>,
    /// The numbers of the queues, in order of first use.
    queues: RefCell<Vec<u64>>,
    sending: RefCell<Option<Unfinished>>,
    /// By the number of the event.
    in_flight: RefCell<HashMap<u64, Unfinished>>,
    reporter: Reporter,
}

struct Unfinished {
    sample: Sample,
    /// The index of the device, if its clock can be believed.
    clock: Option<usize>,
}

impl Profile {
    pub fn new(reporter: Reporter) -> Self {
        let (stages, clocks, queues, sending, in_flight) = Default::default();
        Self { epoch: Instant::now(), stages, clocks, queues, sending, in_flight, reporter }
    }

    fn begin_sample(&self, kind: SampleKind, name: &str, track: String, bytes: usize) -> Sample {
        let (stage, start) = (self.stages.borrow().last().cloned(), self.epoch.elapsed().as_secs_f64());
        Sample { kind, name: name.into(), stage, track, start, seconds: 0.0, bytes }
    }

    fn track(&self, queue: &Queue) -> String {
        let mut queues = self.queues.borrow_mut();
        let index = queues.iter().position(|&number| number == queue.number()).unwrap_or(queues.len());
        if index == queues.len() {
            queues.push(queue.number());
        }
        format!("queue {} on {}", index + 1, queue.device().info().name)
    }

    /// Runs a stage's function, and puts the commands that it queues down to it.
    fn in_stage<T>(&self, name: &str, run: impl FnOnce() -> T) -> T {
        let sample = self.begin_sample(SampleKind::Stage, name, "script".into(), 0);
        self.stages.borrow_mut().push(name.into());
        let result = run();
        self.stages.borrow_mut().pop();
        let seconds = self.epoch.elapsed().as_secs_f64() - sample.start;
        self.reporter.tell(Report::Timed(Sample { seconds, ..sample }));
        result
    }
}

impl Observer for Profile {
    fn sending(&self, _: &Scheduler, queue: &Queue, command: &Command<'_>) {
        let (name, bytes, device) = (command.name(), command.bytes(), queue.device());
        let (kind, name) = match &name {
            CommandName::Kernel(name) => (SampleKind::Kernel, &**name),
            CommandName::Native(name) => (SampleKind::Native, &**name),
            CommandName::Plain(name) => (SampleKind::Transfer, *name),
        };
        let is_worth_a_sample = kind != SampleKind::Transfer || bytes > 0;
        self.sending.replace(is_worth_a_sample.then(|| Unfinished {
            sample: self.begin_sample(kind, name, self.track(queue), bytes),
            clock: (!device.quirks().has_no_clock).then_some(device.index()),
        }));
    }

    fn sent(&self, event: &Event) {
        if let Some(unfinished) = self.sending.take() {
            self.in_flight.borrow_mut().insert(event.number(), unfinished);
        }
    }
}

impl Listener for Profile {
    fn finished(&self, event: &Event) {
        let Some(Unfinished { mut sample, clock }) = self.in_flight.borrow_mut().remove(&event.number()) else {
            return;
        };
        if let (Some(device), Ok([queued, _, started, finished])) = (clock, event.times()) {
            let (device_zero, host_zero) = *self.clocks.borrow_mut().entry(device).or_insert((queued, sample.start));
            sample.start = host_zero + started.wrapping_sub(device_zero) as i64 as f64 * 1e-9;
            sample.seconds = finished.saturating_sub(started) as f64 * 1e-9;
        }
        self.reporter.tell(Report::Timed(sample));
    }
}

/// Times stages in whichever ways the client has asked for.
pub struct StageTimer {
    profile: Option<Rc<Profile>>,
    /// Gets each stage's time with its work on the device, which costs a wait before and after.
    reporter: Option<Reporter>,
}

impl StageTimer {
    pub fn new(profile: Option<Rc<Profile>>, reporter: Option<Reporter>) -> Self {
        Self { profile, reporter }
    }

    pub fn time<T>(&self, scheduler: &Scheduler, name: &str, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let run = || match &self.profile {
            Some(profile) => profile.in_stage(name, run),
            None => run(),
        };
        let Some(reporter) = &self.reporter else { return run() };
        scheduler.catch_up()?;
        let started = Instant::now();
        let results = run()?;
        scheduler.catch_up()?;
        reporter.tell(Report::Staged(name.into(), started.elapsed().as_secs_f64()));
        Ok(results)
    }
}
