//! The trial of a new version.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use super::{Live, Version, reach};
use crate::{
    compute::Savepoint,
    error::{Error, ErrorKind, Result},
    host::{
        Notice,
        executor::Provisions,
        protocol::{Event, Trial},
    },
    lua::Script,
    pipeline::Kept,
};

/// What a trial has made so far, to be taken back if it fails.
#[derive(Default)]
struct Traces {
    script: Option<Rc<Script>>,
    /// The kept state's memory from before the trial.
    before: Option<Savepoint>,
    has_begun: bool,
}

impl Live {
    pub(super) fn run_trial(&mut self, trial: Trial, provisions: Provisions) {
        let (started, clock) = (Instant::now(), (self.frame.index, self.frame.time));
        self.executor.interrupt().set_grace(Duration::ZERO);
        self.executor.interrupt().set_patience(started.checked_add(trial.patience));
        let mut traces = Traces::default();
        match self.try_version(&trial, &provisions, &mut traces) {
            Ok((script, slowest_frame)) => {
                drop(traces);
                let has_frames = script.declared().schema().has_frames;
                let number = trial.number;
                let version =
                    Version { script, number, provisions, is_proven: true, has_frames, halted: false, slowest_frame };
                self.accept(version, trial, started);
            }
            Err(error) => {
                (self.frame.index, self.frame.time) = clock;
                if error.kind() == ErrorKind::Cancelled {
                    // It is still to be tried, unless the order that interrupted it says otherwise.
                    self.ordered = Some((trial, provisions));
                } else {
                    self.tell_failure(&trial, &traces, error);
                }
                self.take_back(traces);
            }
        }
    }

    /// The client hears before the device is drained, which a long kernel may hold up.
    fn tell_failure(&self, trial: &Trial, traces: &Traces, error: Error) {
        if !traces.has_begun {
            self.executor.tell(Event::Began { number: trial.number, at_risk: true });
        }
        let schema = traces.script.as_ref().map(|script| script.declared().schema()).unwrap_or_default();
        self.executor.tell(Event::Failed { schema, error });
    }

    fn take_back(&mut self, Traces { script, before, .. }: Traces) {
        // Its callbacks are not run: they could write to what is being put back.
        let running = self.script().map(|running| running.files().version());
        self.executor.scheduler().set_script(None, running);
        if let Some(script) = script {
            self.executor.pipeline.stages.forget_between(running.unwrap_or(0), script.files().version());
        }
        if let Err(error) = self.executor.work().roll_back(before.as_ref()) {
            self.executor.refuse(error.within("the kept state could not be put back"));
        }
        if let Some(version) = &self.running {
            self.executor.provide(&version.provisions);
            version.script.activate(None);
        }
    }

    /// Runs the top level and first frame of a new version. Gives it, and how long the frame took.
    fn try_version(
        &mut self,
        trial: &Trial,
        provisions: &Provisions,
        traces: &mut Traces,
    ) -> Result<(Rc<Script>, Duration)> {
        let carries_on = !trial.reset && (self.running.is_some() || self.inheritance.is_some());
        let kept = self.bring_to_rest()?;
        let before = traces.before.insert(self.executor.work().save_for_trial(kept.memories())?);
        let at_risk = !self.hold_against_crash(&kept, before)?;
        traces.has_begun = true;
        self.executor.tell(Event::Began { number: trial.number, at_risk });
        self.executor.notify(Notice::Loading { restored: trial.sources.is_some(), at_risk });
        self.executor.check_device()?;
        if trial.reset {
            (self.frame.index, self.frame.time) = (0, 0.0);
        }
        let kept = if trial.reset { Kept::default() } else { kept };
        let stamps = self.watcher.as_ref().map(|watcher| watcher.stamps().clone());
        self.executor.provide(provisions);
        let script = self.executor.new_script(kept, trial.sources.clone().unwrap_or_default(), stamps, None)?;
        let script = traces.script.insert(Rc::new(script));
        script.activate(self.script());
        self.executor.work().begin_trial();
        self.executor.perform("the script", || script.run(&self.executor.config.script))?;
        let started = Instant::now();
        if script.declared().wants_frames() && self.frame_limit(script) != Some(0) {
            self.pace.rest();
            match self.paused && carries_on {
                true => self.rehearse_frame(script, provisions),
                false => self.run_first_frame(script, provisions),
            }?;
        }
        let slowest = started.elapsed();
        script.kept()?.1.map(|()| (script.clone(), slowest))
    }

    fn run_first_frame(&mut self, script: &Script, provisions: &Provisions) -> Result<()> {
        let frame = self.next_frame(script.declared().frame_time());
        let frame = self.cue(script, provisions, frame);
        self.executor.perform("a frame", || script.frame(&frame)).map(|_| self.count(&frame))
    }

    /// Runs a frame for its errors and its outputs, and then takes back what it did to the kept state and the clock:
    /// an edit during a pause moves nothing on.
    fn rehearse_frame(&mut self, script: &Script, provisions: &Provisions) -> Result<()> {
        let (clock, pressed, mut before) = ((self.frame.index, self.frame.time), self.pressed.clone(), None);
        let is_put_back = script.with_kept_tables_put_back(|| {
            before = Some(self.executor.work().save_for_trial(script.kept()?.0.memories())?);
            self.run_first_frame(script, provisions)?;
            script.kept()?.1
        })?;
        if is_put_back {
            self.executor.work().roll_back(before.as_ref())?;
            ((self.frame.index, self.frame.time), self.pressed) = (clock, pressed);
        }
        Ok(())
    }

    /// Brings the running version to rest, and gives its kept state.
    fn bring_to_rest(&mut self) -> Result<Kept> {
        let Some(script) = self.running.as_ref().map(|version| version.script.clone()) else {
            return Ok(self.inheritance.clone().unwrap_or_default());
        };
        // Work behind its open user events would hold up the trial's, on the same queues.
        self.executor.scheduler().abandon();
        if let Err(error) = self.executor.perform("a callback", || Ok(())) {
            self.halt(error);
        }
        let (kept, whole) = script.kept()?;
        if let Err(error) = whole {
            self.executor.notify(Notice::Warning(format!("warning: {error:#}\n  it is left out of the reload")));
        }
        Ok(kept)
    }

    fn accept(&mut self, version: Version, trial: Trial, started: Instant) {
        let script = version.script.clone();
        let (schema, sources, number) =
            (script.declared().schema(), script.files().sources(), script.files().version());
        self.executor.work().accept_trial();
        (self.inheritance, self.executor.publisher) = (None, trial.number);
        if !self.executor.scheduler().is_at_risk() {
            self.executor.take_outputs(&script);
        }
        let replaced = self.running.replace(version);
        if trial.reset {
            self.forget_checkpoint();
        }
        let reach = reach::of(script.declared(), &sources);
        let (took, has_frames_left) = (started.elapsed(), self.has_frames_left());
        self.executor.tell(Event::Passed { schema: schema.clone(), reach, sources, took, has_frames_left });
        self.keep_moment();
        self.deliver();
        let ((stages, spared), seconds) = (script.take_stages(), started.elapsed().as_secs_f64());
        self.executor.notify(Notice::Loaded { cause: trial.cause, seconds, stages, spared, schema });

        match replaced {
            Some(replaced) => self.dismiss(&replaced.script),
            None => {
                if let Err(error) = self.executor.check_names(&script) {
                    self.executor.notify(Notice::Warning(format!("warning: {error}")));
                }
            }
        }
        self.executor.pipeline.forget_before(number);
        // After a restore, the files of the version that crashed are the ones that will be fixed.
        if let Some(watcher) = self.watcher.as_ref().filter(|_| trial.sources.is_none()) {
            watcher.stamps().forget_before(number);
        }
    }
}
