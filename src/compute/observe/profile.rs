//! Timing every command, for `--profile` and `--trace`.

use std::{cell::RefCell, collections::BTreeMap, time::Instant};

use serde::{Deserialize, Serialize};

use crate::compute::{Compute, Event, Queue, Report, event::What};
use crate::error::Result;

/// What a [`Sample`] is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SampleKind {
    /// A launch.
    Kernel,
    /// A read, write, fill, copy or map.
    Transfer,
    /// A native kernel.
    Native,
    /// A run of a stage's function, by the host's clock. Its commands are samples of their own.
    Stage,
}

/// One piece of work that has finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// What it is of.
    pub kind: SampleKind,
    /// The name of the kernel or stage, or the kind of transfer.
    pub name: String,
    /// The innermost stage that queued it.
    pub stage: Option<String>,
    /// Its queue, or the script.
    pub track: String,
    /// When it began, in seconds since the host did.
    pub start: f64,
    /// How long it took. 0 where the driver cannot say.
    pub seconds: f64,
    /// What it moved; for a kernel, the size of its buffers and images.
    pub bytes: usize,
}

pub struct Profile {
    epoch: Instant,
    stages: RefCell<Vec<String>>,
    /// For each device, one moment on its clock and on ours.
    clocks: RefCell<BTreeMap<usize, (u64, f64)>>,
    /// The queues in order of first use.
    queues: RefCell<Vec<u64>>,
}

impl Profile {
    pub fn new() -> Self {
        Self {
            epoch: Instant::now(),
            stages: RefCell::default(),
            clocks: RefCell::default(),
            queues: RefCell::default(),
        }
    }

    fn sample(&self, kind: SampleKind, name: &str, track: String, bytes: usize) -> Sample {
        let (stage, start) = (self.stages.borrow().last().cloned(), self.epoch.elapsed().as_secs_f64());
        Sample { kind, name: name.into(), stage, track, start, seconds: 0.0, bytes }
    }

    /// Notes a command as it is queued. Markers, which move nothing, are not worth a sample.
    pub(in crate::compute) fn queued(&self, queue: &Queue, event: &Event, bytes: usize) {
        let (kind, name) = match &event.0.what {
            What::Kernel(name) => (SampleKind::Kernel, &**name),
            What::Native(name) => (SampleKind::Native, &**name),
            What::Plain(_) if bytes == 0 => return,
            What::Plain(name) => (SampleKind::Transfer, *name),
        };
        let mut queues = self.queues.borrow_mut();
        let number = queues.iter().position(|&id| id == queue.id).unwrap_or(queues.len());
        if number == queues.len() {
            queues.push(queue.id);
        }
        let sample = self.sample(kind, name, format!("queue {} on {}", number + 1, queue.device.info.name), bytes);
        event.extra(|extra| extra.sample = Some(sample));
    }
}

impl Compute {
    /// Reports a command that is over.
    pub(in crate::compute) fn time(&self, event: &Event) {
        let Some(profile) = &self.profile else { return };
        let Some(mut sample) = event.extra(|extra| extra.sample.take()) else { return };
        let has_clock = self.devices().is_ok_and(|devices| !devices[event.0.device].info.quirks.has_no_clock);
        if let (true, Ok([queued, _, started, finished])) = (has_clock, event.times()) {
            let (device_zero, host_zero) =
                *profile.clocks.borrow_mut().entry(event.0.device).or_insert((queued, sample.start));
            sample.start = host_zero + started.wrapping_sub(device_zero) as i64 as f64 * 1e-9;
            sample.seconds = finished.saturating_sub(started) as f64 * 1e-9;
        }
        (self.report)(Report::Timed(sample));
    }

    /// Runs a stage's function, and puts what it queues down to it.
    pub fn in_stage<T>(&self, name: &str, run: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.settings.time_stages {
            return self.sampled(name, run);
        }
        let catch_up = || self.latest().map_or(Ok(()), |last| self.pace(&last));
        catch_up()?;
        let started = Instant::now();
        let results = self.sampled(name, run)?;
        catch_up()?;
        (self.report)(Report::Staged(name.into(), started.elapsed().as_secs_f64()));
        Ok(results)
    }

    fn sampled<T>(&self, name: &str, run: impl FnOnce() -> T) -> T {
        let Some(profile) = &self.profile else { return run() };
        let sample = profile.sample(SampleKind::Stage, name, "script".into(), 0);
        profile.stages.borrow_mut().push(name.into());
        let result = run();
        profile.stages.borrow_mut().pop();
        (self.report)(Report::Timed(Sample {
            seconds: profile.epoch.elapsed().as_secs_f64() - sample.start,
            ..sample
        }));
        result
    }
}
