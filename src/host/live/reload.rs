//! The trial of a new version, and taking over from a host that crashed.

use std::{
    collections::BTreeMap,
    rc::Rc,
    time::{Duration, Instant, SystemTime},
};

use super::Live;
use crate::{
    compute::{Memory, Savepoint},
    error::{ErrorKind, Result, sized},
    host::Notice,
    lua::Script,
    pipeline::{Checkpoint, Kept, Setting},
    watch::{Files, Sources},
};

/// A version that has passed its trial.
pub struct Version {
    pub script: Rc<Script>,
    /// The params that it is running with.
    pub settings: BTreeMap<String, Setting>,
    pub has_frames: bool,
    /// An error has stopped its frames.
    pub halted: bool,
    pub slowest: Duration,
}

#[derive(Default)]
pub struct Reason {
    /// The files, params and inputs that changed.
    pub cause: Vec<String>,
    pub reset: bool,
    /// Run the checkpoint's sources, not those on disk.
    pub restored: bool,
}

/// What a trial has made so far, to be taken back if it fails.
#[derive(Default)]
struct Trial {
    script: Option<Rc<Script>>,
    /// The kept state's memory from before the trial.
    before: Option<Savepoint>,
}

pub struct Inheritance {
    kept: Kept,
    /// The last good sources, while they have yet to be tried.
    sources: Option<Sources>,
}

impl Live {
    pub(super) fn recover(&mut self) -> Result<()> {
        let Some(recovery) = self.worker.config.recovery.take() else { return Ok(()) };
        // Watched first and dated after, so that no save falls between the two.
        let stamps = self.watcher.as_ref().map(|watcher| watcher.stamps().clone());
        let files = Files::new(self.worker.root().into(), 0, Sources::new(), stamps);
        self.wanted = None;
        for path in recovery.files.iter().chain([&self.worker.config.script.clone()]).filter(|path| !path.is_dir()) {
            files.track(path);
            let modified = std::fs::metadata(path).and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|modified| modified > recovery.since && modified <= SystemTime::now()) {
                self.want(files.name(path));
            }
        }
        let Some((path, _)) = self.worker.config.checkpoints.as_ref().filter(|(path, _)| path.exists()) else {
            return Ok(());
        };
        let mut checkpoint = Checkpoint::read(path)?;
        let sources = recovery.run_last_good.then(|| std::mem::take(&mut checkpoint.sources));
        let kept;
        (kept, (self.frame.index, self.frame.time)) = self.worker.pipeline.restore(checkpoint)?;
        self.inheritance = Some(Inheritance { kept, sources });
        self.fall_back();
        Ok(())
    }

    /// With nothing running and nothing else to try, brings back the last good sources.
    fn fall_back(&mut self) {
        if self.wanted.is_none() && self.inheritance.as_ref().is_some_and(|inheritance| inheritance.sources.is_some()) {
            self.wanted = Some(Reason { restored: true, ..Reason::default() });
        }
    }

    pub(super) fn reload(&mut self, reason: Reason) {
        let (started, clock) = (Instant::now(), (self.frame.index, self.frame.time));
        self.worker.shared.interrupt.set_grace(Duration::ZERO);
        let mut trial = Trial::default();
        let mut error = match self.try_version(&reason, &mut trial) {
            Ok((script, slowest)) => {
                drop(trial);
                return self.accept(script, &reason, started, slowest);
            }
            Err(error) => error,
        };
        (self.frame.index, self.frame.time) = clock;

        // Its callbacks are not run: they could write to what is being put back.
        let compute = self.worker.compute();
        compute.scheduler().set_script(None, self.script().map(|running| running.files().version()));
        if let Some(script) = trial.script {
            let running = self.script().map_or(0, |running| running.files().version());
            self.worker.pipeline.stages.forget_between(running, script.files().version());
        }
        if let Err(worse) = compute.work().roll_back(trial.before.take().as_ref()) {
            error = worse.within("the kept state could not be put back").with_cause(error);
        }
        self.script().inspect(|running| running.activate(None));
        if error.kind() == ErrorKind::Cancelled {
            // What was wanted is still wanted, unless the command that interrupted it says otherwise.
            self.wanted = Some(reason);
            return;
        }
        self.refuse(error);
        if let Some(inheritance) = self.inheritance.as_mut().filter(|_| reason.restored) {
            inheritance.sources = None;
        }
        self.fall_back();
    }

    /// Runs the top level and first frame of a new version. Gives it, and how long the frame took.
    fn try_version(&mut self, reason: &Reason, trial: &mut Trial) -> Result<(Rc<Script>, Duration)> {
        let kept = self.bring_to_rest()?;
        let before = trial.before.insert(self.worker.work().save_for_trial(kept.memories())?);
        let is_held = self.hold_against_crash(&kept, before)?;
        self.worker.notify(Notice::Loading { restored: reason.restored, at_risk: !is_held });
        self.worker.check_device()?;
        let frozen =
            self.inheritance.as_ref().and_then(|inheritance| inheritance.sources.clone()).filter(|_| reason.restored);
        let stamps = self.watcher.as_ref().map(|watcher| watcher.stamps().clone());
        if reason.reset {
            (self.frame.index, self.frame.time) = (0, 0.0);
        }
        let kept = if reason.reset { Kept::default() } else { kept };
        let script =
            trial.script.insert(Rc::new(self.worker.new_script(kept, frozen.unwrap_or_default(), stamps, false)?));
        script.activate(self.script());
        self.worker.work().begin_trial();
        self.worker.perform("the script", || script.run(&self.worker.config.script))?;
        let started = Instant::now();
        if script.declared().wants_frames() && self.worker.config.frames != Some(0) {
            self.pace.rest();
            let frame = self.next_frame();
            self.worker.perform("a frame", || script.frame(&frame))?;
            self.count(&frame);
        }
        let slowest = started.elapsed();
        script.kept()?.1.map(|()| (script.clone(), slowest))
    }

    /// Brings the running version to rest, and gives its kept state.
    fn bring_to_rest(&mut self) -> Result<Kept> {
        let Some(script) = self.running.as_ref().map(|version| version.script.clone()) else {
            return Ok(self.inheritance.as_ref().map(|inheritance| inheritance.kept.clone()).unwrap_or_default());
        };
        // Work behind its open user events would hold up the trial's, on the same queues.
        self.worker.scheduler().abandon();
        if let Err(error) = self.worker.perform("a callback", || Ok(())) {
            self.halt(error);
        }
        let (kept, whole) = script.kept()?;
        if let Err(error) = whole {
            self.worker.notify(Notice::Warning(format!("warning: {error:#}\n  it is left out of the reload")));
        }
        Ok(kept)
    }

    /// Says whether the kept state would survive a crash of the trial.
    fn hold_against_crash(&mut self, kept: &Kept, saved: &Savepoint) -> Result<bool> {
        // With nothing running, any state has come from a checkpoint, which still holds it.
        if self.running.is_none() {
            return Ok(true);
        }
        match self.write_checkpoint(kept, saved) {
            Err(error) if error.kind() == ErrorKind::Failed => {
                self.worker
                    .notify(Notice::Warning(format!("warning: cannot hold the kept state against a crash: {error:#}")));
                Ok(false)
            }
            written => written,
        }
    }

    /// Says whether the kept state is in it.
    fn write_checkpoint(&mut self, kept: &Kept, saved: &Savepoint) -> Result<bool> {
        let (Some((path, limit)), Some(version)) = (&self.worker.config.checkpoints, &self.running) else {
            return Ok(false);
        };
        let (bytes, nothing) =
            (saved.allocations().map(Memory::bytes).sum::<usize>(), (Kept::default(), Savepoint::default()));
        let (kept, clock) = if bytes > *limit {
            ((&nothing.0, &nothing.1), (0, 0.0))
        } else {
            ((kept, saved), (self.frame.index, self.frame.time))
        };
        if bytes > *limit && !std::mem::replace(&mut self.said_too_large, true) {
            let (bytes, limit) = (sized(bytes), sized(*limit));
            self.worker.notify(Notice::Warning(format!(
                "warning: {bytes} of kept state is over the limit of {limit} (--keep-limit): it survives edits, but not a crash"
            )));
        }
        self.worker.pipeline.write_checkpoint(
            path,
            (&version.script.files().sources(), &version.settings),
            kept,
            clock,
        )?;
        Ok(bytes <= *limit)
    }

    fn accept(&mut self, script: Rc<Script>, reason: &Reason, started: Instant, slowest: Duration) {
        let (schema, number) = (script.declared().schema(), script.files().version());
        self.worker.work().accept_trial();
        self.inheritance = None;
        if !self.worker.scheduler().is_at_risk() {
            self.worker.take_outputs(&script);
        }
        let version = Version {
            script: script.clone(),
            settings: self.worker.pipeline.settings.borrow().clone(),
            has_frames: schema.has_frames,
            halted: false,
            slowest,
        };
        let replaced = self.running.replace(version);
        self.worker.shared.schema.lock().replace(schema.clone());
        self.deliver();
        let ((stages, spared), seconds) = (script.take_stages(), started.elapsed().as_secs_f64());
        self.worker.notify(Notice::Loaded { cause: reason.cause.clone(), seconds, stages, spared, schema });

        match replaced {
            Some(replaced) => self.dismiss(&replaced.script),
            None => {
                if let Err(error) = self.worker.check_names(&script) {
                    self.worker.notify(Notice::Warning(format!("warning: {error}")));
                }
            }
        }
        self.worker.pipeline.forget_before(number);
        // After a restore, the files of the version that crashed are the ones that will be fixed.
        if let Some(watcher) = self.watcher.as_ref().filter(|_| !reason.restored) {
            watcher.stamps().forget_before(number);
        }
    }
}
