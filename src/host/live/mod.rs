//! Running a script live: frames, commands, and reloads that can be taken back.

mod pace;
mod reload;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{Command, Delivery, Notice, Request, Status, worker::Worker};
use crate::{
    error::{Error, ErrorKind, Result},
    lua::{Frame, Script},
    pipeline::Setting,
    watch::Watcher,
};
use pace::Pace;
use reload::{Inheritance, Reason, Version};

/// A frame that is cut short leaves the kept state half changed, so a change lets it finish if it can:
/// it gets this long, or three times its slowest so far.
const FRAME_GRACE: Duration = Duration::from_millis(500);

pub struct Live {
    running: Option<Version>,
    /// What a checkpoint has left, until a version runs.
    inheritance: Option<Inheritance>,
    /// Why the script has to run again.
    wanted: Option<Reason>,
    /// What the next frame will be told.
    frame: Frame,
    /// The buttons and keys that have been down since the last frame.
    pressed: Frame,
    pace: Pace,
    paused: bool,
    steps: usize,
    /// Whether the client was last told that frames are running.
    moving: bool,
    said_too_large: bool,
    watcher: Option<Watcher>,
    worker: Worker,
}

impl Live {
    pub fn serve(worker: Worker, ticked: bool, mut requests: Vec<Request>) {
        worker.pipeline.is_live.set(true);
        let mut live = Self {
            running: None,
            inheritance: None,
            wanted: Some(Reason::default()),
            frame: Frame::default(),
            pressed: Frame::default(),
            pace: Pace::new((!ticked).then_some(worker.config.frame_time)),
            paused: false,
            steps: 0,
            moving: true,
            said_too_large: false,
            watcher: None,
            worker,
        };
        if let Err(error) = live.watch().and_then(|()| live.recover()) {
            live.refuse(error);
        }
        loop {
            requests.extend(live.worker.shared.take());
            for request in requests.drain(..) {
                match request {
                    Request::Command(command) => live.obey(command),
                    Request::Changed(paths) => {
                        let names = paths
                            .iter()
                            .map(|path| path.strip_prefix(live.worker.root()).unwrap_or(path).display().to_string());
                        names.collect::<Vec<_>>().into_iter().for_each(|name| live.want(name));
                    }
                    Request::Tick(dt) => live.pace.tick(dt),
                    Request::Quit => return live.end(),
                    Request::Run(_) | Request::Describe(_) | Request::Start { .. } => {}
                }
            }
            live.advance();
        }
    }

    fn watch(&mut self) -> Result<()> {
        let config = &self.worker.config;
        if !config.watch {
            return Ok(());
        }
        let (shared, notify) =
            (self.worker.shared.clone(), config.checkpoints.as_ref().map(|_| self.worker.shared.notify.clone()));
        let using = move |path: &std::path::Path| notify.iter().for_each(|notify| notify(Notice::Using(path.into())));
        let changed = move |paths: Vec<_>| {
            (shared.notify)(Notice::Changed(paths.clone()));
            shared.post(Request::Changed(paths), true);
        };
        self.watcher = Some(Watcher::start(self.worker.root(), config.poll, using, changed)?);
        Ok(())
    }

    fn script(&self) -> Option<&Script> {
        self.running.as_ref().map(|version| &*version.script)
    }

    fn refuse(&self, error: Error) {
        self.worker.notify(Notice::Failed { error, halted: false });
    }

    fn want(&mut self, cause: String) {
        let reason = self.wanted.get_or_insert_default();
        reason.restored = false;
        if !reason.cause.contains(&cause) {
            reason.cause.push(cause);
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::SetParam(name, setting) => self.set_param(name, Some(setting)),
            Command::UnsetParam(name) => self.set_param(name, None),
            Command::SetInput(name, input) => {
                if self.script().is_none_or(|script| script.declared().has_read_at_top_level(&name)) {
                    self.want(name.clone());
                }
                self.worker.pipeline.set_input(name, input);
            }
            Command::Action(name) => self.worker.actions.push(name),
            Command::Pause(paused) => (self.paused, self.steps) = (paused, 0),
            Command::Step => (self.paused, self.steps) = (true, self.steps + 1),
            Command::Reset => {
                self.want("reset".into());
                self.wanted.get_or_insert_default().reset = true;
            }
            Command::Reload => self.want("reload".into()),
            Command::Cancel => (self.wanted, self.paused, self.steps) = (None, true, 0),
            Command::Mouse(mouse) => {
                self.pressed.mouse.left |= mouse.left;
                self.pressed.mouse.right |= mouse.right;
                self.frame.mouse = mouse;
            }
            Command::Keys(keys) => {
                self.pressed.keys.extend(keys.iter().cloned());
                self.frame.keys = keys;
            }
            Command::SetFile(name, contents) => {
                if self.worker.store.set(&name, contents.map(Into::into)) {
                    self.want(name.display().to_string());
                }
            }
        }
    }

    /// With no setting, the param goes back to its default.
    fn set_param(&mut self, name: String, setting: Option<Setting>) {
        let apply = |settings: &mut BTreeMap<String, Setting>| match &setting {
            Some(setting) => settings.insert(name.clone(), setting.clone()),
            None => settings.remove(&name),
        };
        let runs_again = match self.script().and_then(|script| script.declared().offer(&name, setting.as_ref())) {
            Some(Err(error)) => return self.refuse(error.with_kind(ErrorKind::Usage)),
            Some(Ok(runs_again)) => runs_again,
            // The next version may be the first to have it.
            None => true,
        };
        if runs_again {
            self.want(name.clone());
        } else if let Some(version) = &mut self.running {
            apply(&mut version.settings);
            // A live param may be the cure for the error that stopped the frames.
            version.halted = false;
            self.worker.shared.schema.lock().replace(version.script.declared().schema());
        }
        apply(&mut self.worker.pipeline.settings.borrow_mut());
    }

    fn has_next_frame(&self) -> bool {
        let within_limit = self.worker.config.frames.is_none_or(|frames| self.frame.index < frames);
        let can_run =
            self.running.as_ref().is_some_and(|version| !version.halted && version.script.declared().wants_frames());
        can_run && (self.steps > 0 || (!self.paused && within_limit))
    }

    /// Does the next thing that there is to do, or sleeps until there is one.
    fn advance(&mut self) {
        self.worker.pipeline.return_loans();
        self.worker.shared.set_status(Status {
            frame: self.frame.index,
            paused: self.paused,
            halted: self.running.as_ref().is_some_and(|version| version.halted),
            busy: self.wanted.is_some()
                || (self.running.is_some() && !self.worker.actions.is_empty())
                || (self.steps > 0 && self.has_next_frame()),
        });
        if let Some(reason) = self.wanted.take() {
            return self.reload(reason);
        }
        if let Some(script) = self.script().filter(|_| !self.worker.actions.is_empty()) {
            match script.declared().action(&self.worker.actions[0]) {
                Ok(_) => {
                    let name = self.worker.actions.remove(0);
                    if self.on_running("an action", |script| script.action(&name)) {
                        self.deliver();
                    }
                }
                Err(error) => {
                    self.worker.actions.remove(0);
                    self.refuse(error.with_kind(ErrorKind::Usage));
                }
            }
            return;
        }
        let has_next = self.has_next_frame();
        let moving = has_next && !self.paused;
        let has_frames = self.running.as_ref().is_some_and(|version| version.has_frames);
        if has_frames && std::mem::replace(&mut self.moving, moving) != moving {
            self.worker.notify(if moving { Notice::Resumed } else { Notice::Paused(self.frame.index) });
        }
        let wait = self.pace.wait(self.steps > 0).filter(|_| has_next);
        if wait == Some(Duration::ZERO) {
            return self.run_frame();
        }
        if !has_next {
            self.pace.rest();
            self.deliver();
        }
        self.worker.shared.idle(wait.unwrap_or(Duration::from_secs(3600)));
        if let Err(error) = self.worker.timed("a callback", || self.worker.scheduler().dispatch()) {
            self.halt(error);
        }
    }

    fn run_frame(&mut self) {
        self.steps = self.steps.saturating_sub(1);
        let (frame, mut has_run) = (self.next_frame(), false);
        let succeeded = self.on_running("a frame", |script| script.frame(&frame).map(|()| has_run = true));
        if has_run {
            self.count(&frame);
        }
        if succeeded && self.worker.config.delivery != Delivery::WhenStill {
            self.deliver();
        }
    }

    fn next_frame(&mut self) -> Frame {
        let dt = self.pace.begin_frame().filter(|_| !self.paused);
        let mut frame = Frame { dt: dt.map_or(Frame::FIXED_DT, |dt| dt.as_secs_f64()), ..self.frame.clone() };
        let pressed = std::mem::take(&mut self.pressed);
        frame.mouse.left |= pressed.mouse.left;
        frame.mouse.right |= pressed.mouse.right;
        frame.keys.extend(pressed.keys);
        frame
    }

    /// Moves the clock past a frame that has run.
    fn count(&mut self, frame: &Frame) {
        (self.frame.index, self.frame.time) = (frame.index + 1, frame.time + frame.dt);
    }

    /// Runs a frame or an action of the running version, and says whether it succeeded.
    fn on_running(&mut self, what: &'static str, run: impl FnOnce(&Script) -> Result<()>) -> bool {
        let Some((script, slowest)) = self.running.as_ref().map(|version| (version.script.clone(), version.slowest))
        else {
            return false;
        };
        self.worker.shared.interrupt.set_grace(FRAME_GRACE.max(3 * slowest));
        let started = Instant::now();
        match self.worker.complete(&script, what, || run(&script)) {
            Ok(()) => {
                self.running.iter_mut().for_each(|version| version.slowest = slowest.max(started.elapsed()));
                true
            }
            Err(error) => {
                self.halt(error);
                false
            }
        }
    }

    fn deliver(&mut self) {
        match self.worker.deliver(self.frame.index) {
            Err(error) if error.kind() != ErrorKind::Cancelled => {
                self.worker.drop_undelivered();
                self.halt(error);
            }
            _ => {}
        }
    }

    /// Clears up after the running version has failed or been cut short.
    fn halt(&mut self, error: Error) {
        self.worker.scheduler().abandon();
        let Some(version) = &mut self.running else { return };
        version.script.declared().take_outputs();
        if error.kind() != ErrorKind::Cancelled {
            version.halted = true;
            self.worker.notify(Notice::Failed { error, halted: true });
        }
    }

    fn end(mut self) {
        self.watcher = None;
        self.worker.scheduler().abandon();
        // The last callbacks get a moment, and no more: one of them may never end.
        self.worker.shared.interrupt.clear();
        self.worker.shared.interrupt.set_grace(FRAME_GRACE);
        self.worker.shared.interrupt.request();
        self.deliver();
        self.worker.compute().programs().forget_drafts();
        if let Some(version) = self.running.take() {
            self.dismiss(&version.script);
        }
    }

    /// Gives a version that will not run again its last callbacks.
    fn dismiss(&self, script: &Script) {
        let compute = self.worker.compute();
        script.activate(self.script());
        match self.worker.timed("a callback", || compute.scheduler().dispatch().and_then(|_| script.retire())) {
            Err(error) if error.kind() != ErrorKind::Cancelled => self.refuse(error),
            _ => {}
        }
        match self.script() {
            Some(running) => running.activate(None),
            None => compute.scheduler().set_script(None, None),
        }
    }
}
