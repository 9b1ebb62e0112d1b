//! Running a script live: frames, actions, and trials that can be taken back.

mod checkpoints;
mod history;
mod inspector;
mod pace;
mod reach;
mod rewind;
mod trial;

use std::{
    collections::VecDeque,
    rc::Rc,
    time::{Duration, Instant},
};

use inspector::Capture;
use pace::Pace;
use rewind::Rewind;

use super::{Executor, Provisions};
use crate::{
    error::{Error, ErrorKind, Result},
    host::{
        Delivery, Notice, Recovery, Status,
        looking::Look,
        mailbox::Letter,
        protocol::{Event, Order, Standing, Trial},
    },
    lua::{Frame, Script},
    pipeline::Kept,
    watch::Watcher,
};

/// A frame that is cut short leaves the kept state half changed, so a change lets it finish if it can:
/// it gets this long, or three times its slowest so far.
const FRAME_GRACE: Duration = Duration::from_millis(500);

/// A version that has passed its trial.
struct Version {
    script: Rc<Script>,
    /// Of that trial.
    number: u64,
    provisions: Provisions,
    /// Whether a frame has succeeded with its present params.
    is_proven: bool,
    has_frames: bool,
    /// An error has stopped its frames.
    halted: bool,
    slowest_frame: Duration,
}

pub struct Live {
    running: Option<Version>,
    /// The kept state that a checkpoint has left, until a version runs.
    inheritance: Option<Kept>,
    /// The trial that is to come next.
    ordered: Option<(Trial, Provisions)>,
    /// What the next frame will be told.
    frame: Frame,
    /// The buttons and keys that have been down since the last frame, and where the first press was.
    pressed: Frame,
    pace: Pace,
    paused: bool,
    steps: usize,
    /// Whether the client was last told that frames are running.
    moving: bool,
    said_too_large: bool,
    /// What the preview has asked for, and has yet to be answered.
    looks: VecDeque<Look>,
    capture: Option<Capture>,
    /// While earlier states are being kept.
    rewind: Option<Rewind>,
    watcher: Option<Watcher>,
    executor: Executor,
}

impl Live {
    pub(super) fn serve(executor: Executor, recovery: Option<Recovery>, mut letters: Vec<Letter>) {
        executor.pipeline.is_live.set(true);
        executor.compute().keep_journal();
        let mut live = Self {
            running: None,
            inheritance: None,
            ordered: None,
            frame: Frame::default(),
            pressed: Frame::default(),
            pace: Pace::new((!executor.is_ticked).then_some(executor.config.frame_time)),
            paused: false,
            steps: 0,
            moving: true,
            said_too_large: false,
            looks: VecDeque::new(),
            capture: None,
            rewind: None,
            watcher: None,
            executor,
        };
        if let Err(error) = live.watch() {
            live.executor.refuse(error);
        }
        recovery.iter().for_each(|recovery| live.recover(recovery));
        loop {
            letters.extend(live.executor.mailbox.take());
            for letter in letters.drain(..) {
                if matches!(letter.order, Order::Quit) {
                    return live.end();
                }
                live.obey(letter);
            }
            live.advance();
        }
    }

    fn watch(&mut self) -> Result<()> {
        let config = &self.executor.config;
        if !config.watch {
            return Ok(());
        }
        let (overseer, root) = (self.executor.overseer.clone(), self.executor.root().to_owned());
        let told = config.checkpoints.as_ref().map(|_| overseer.clone());
        let using = move |path: &std::path::Path| {
            told.iter().for_each(|told| told.hear(Event::Notice(Notice::Using(path.into()))));
        };
        let changed = move |paths: Vec<std::path::PathBuf>| {
            let names =
                paths.iter().map(|path| path.strip_prefix(&root).unwrap_or(path).display().to_string()).collect();
            overseer.hear(Event::Notice(Notice::Changed(paths)));
            overseer.hear(Event::Edited(names));
        };
        self.watcher = Some(Watcher::start(self.executor.root(), config.poll, using, changed)?);
        Ok(())
    }

    fn script(&self) -> Option<&Script> {
        self.running.as_ref().map(|version| &*version.script)
    }

    fn obey(&mut self, Letter { serial, order, inputs }: Letter) {
        self.executor.taken = self.executor.taken.max(serial);
        match order {
            Order::Try(mut trial) => {
                if let Some((older, _)) = self.ordered.take().filter(|(older, _)| older.sources.is_none()) {
                    trial.replace(&older);
                }
                let provisions = Provisions::new(trial.given.clone(), inputs);
                self.ordered = Some((trial, provisions));
            }
            Order::Adjust { number, given } => self.adjust(number, Provisions::new(given, inputs)),
            Order::Cancel(number) => {
                (self.ordered, self.paused, self.steps) = (None, true, 0);
                self.executor.tell(Event::Cancelled(number));
            }
            Order::File(name, contents) => drop(self.executor.store.set(&name, contents)),
            Order::Action(name) => self.executor.actions.push_back(name),
            Order::Pause(true) => (self.paused, self.steps) = (true, 0),
            Order::Pause(false) => {
                (self.paused, self.steps) = (false, 0);
                self.lift_halt();
            }
            Order::Step => {
                (self.paused, self.steps) = (true, self.steps + 1);
                self.lift_halt();
            }
            Order::Tick(dt) => self.pace.tick(dt),
            Order::Mouse(mouse) => {
                if mouse.left || mouse.right {
                    self.take_over();
                }
                let pressed = &mut self.pressed.mouse;
                if (mouse.left || mouse.right) && !(pressed.left || pressed.right) {
                    *pressed = mouse;
                }
                (pressed.left, pressed.right) = (pressed.left | mouse.left, pressed.right | mouse.right);
                self.frame.mouse = mouse;
            }
            Order::Keys(keys) => {
                if !keys.is_empty() {
                    self.take_over();
                }
                self.pressed.keys.extend(keys.iter().cloned());
                self.frame.keys = keys;
            }
            Order::Look(look) => {
                // Of a drag along the frames, only the latest place matters.
                self.looks.pop_back_if(|last| matches!((&*last, &look), (Look::Rewind(_), Look::Rewind(_))));
                self.looks.push_back(look);
            }
            Order::Refuse(error) => self.executor.refuse(error),
            Order::ReadBack(..) | Order::Withdraw(_) => self.executor.take_readback_order(order),
            Order::Run { .. } | Order::Start { .. } | Order::Await | Order::Quit => {}
        }
    }

    fn adjust(&mut self, number: u64, provisions: Provisions) {
        let Some(version) = self.running.as_mut().filter(|version| version.number == number) else { return };
        let has_new_params = provisions.params != version.provisions.params;
        if has_new_params {
            version.script.declared().set_live_params(&provisions.params);
            // A live param may be the cure for the error that stopped the frames.
            (version.halted, version.is_proven) = (false, false);
        }
        self.executor.provide(&provisions);
        version.provisions = provisions;
        if has_new_params {
            self.take_over();
        }
    }

    fn lift_halt(&mut self) {
        self.running.iter_mut().for_each(|version| version.halted = false);
    }

    fn has_frames_left(&self) -> bool {
        self.script().filter(|script| script.declared().wants_frames()).is_some_and(|script| {
            self.steps > 0 || self.frame_limit(script).is_none_or(|frames| self.frame.index < frames)
        })
    }

    /// The client's count of frames comes after the script's warm-up, as in a blocking run.
    fn frame_limit(&self, script: &Script) -> Option<u64> {
        self.executor.config.frames.map(|frames| frames.saturating_add(script.declared().warmup()))
    }

    fn has_next_frame(&self) -> bool {
        let can_run = self.running.as_ref().is_some_and(|version| !version.halted) && self.has_frames_left();
        can_run && (self.steps > 0 || !self.paused)
    }

    fn tell_standing(&self, busy: bool, is_in_frame: bool) {
        let halted = self.running.as_ref().is_some_and(|version| version.halted);
        let status = Status { frame: self.frame.index, paused: self.paused, halted, busy };
        let (taken, has_frames_left) = (self.executor.taken, self.has_frames_left());
        self.executor.tell(Event::Standing(Standing { taken, status, has_frames_left, is_in_frame }));
    }

    /// Does the next thing that there is to do, or sleeps until there is one.
    fn advance(&mut self) {
        self.executor.pipeline.return_loans();
        self.executor.serve_readbacks();
        if let Some((trial, provisions)) = self.ordered.take() {
            self.tell_standing(true, false);
            if trial.reset {
                self.take_over();
            }
            self.take_up_rewound_state();
            return self.run_trial(trial, provisions);
        }
        if let Some(look) = self.looks.pop_front() {
            self.tell_standing(true, false);
            return self.look(look);
        }
        if let Some(name) = self.running.as_ref().and_then(|_| self.executor.actions.pop_front()) {
            self.tell_standing(true, false);
            return self.run_action(name);
        }
        let has_next = self.has_next_frame();
        let wait = self.pace.wait(self.steps > 0).filter(|_| has_next);
        if !has_next {
            self.pace.rest();
            self.deliver();
        }
        self.tell_standing(self.steps > 0 && has_next, wait == Some(Duration::ZERO));
        let moving = has_next && !self.paused;
        let has_frames = self.running.as_ref().is_some_and(|version| version.has_frames);
        if has_frames && std::mem::replace(&mut self.moving, moving) != moving {
            self.executor.notify(if moving { Notice::Resumed } else { Notice::Paused(self.frame.index) });
        }
        if wait == Some(Duration::ZERO) {
            return self.run_frame();
        }
        self.executor.mailbox.idle(wait.unwrap_or(Duration::from_secs(3600)));
        if let Err(error) = self.executor.timed("a callback", || self.executor.scheduler().dispatch()) {
            self.halt(error);
        }
    }

    fn run_action(&mut self, name: String) {
        self.take_over();
        self.take_up_rewound_state();
        let known = self.script().map_or(Ok(()), |script| script.declared().action(&name).map(drop));
        if known.is_ok() {
            self.save_before_action();
        }
        self.executor.tell(Event::Acting);
        let succeeded = match known {
            Ok(()) => self.on_running("an action", None, |script| script.action(&name)),
            Err(error) => {
                self.executor.refuse(error.with_kind(ErrorKind::Usage));
                false
            }
        };
        if succeeded {
            self.lift_halt();
            self.deliver();
        }
        self.executor.notify(Notice::Acted { name, succeeded });
    }

    fn run_frame(&mut self) {
        self.steps = self.steps.saturating_sub(1);
        self.take_up_rewound_state();
        if self.run_frame_undelivered() && self.executor.config.delivery != Delivery::WhenStill {
            self.deliver();
        }
    }

    /// Says whether it succeeded.
    fn run_frame_undelivered(&mut self) -> bool {
        let fixed_dt = self.script().map_or(Frame::FIXED_DT, |script| script.declared().frame_time());
        let mut frame = self.next_frame(fixed_dt);
        if let Some(version) = self.running.as_ref().filter(|_| self.rewind.is_some()) {
            frame = self.cue(&version.script.clone(), &version.provisions.clone(), frame);
        }
        let (started, mut has_run) = (Instant::now(), false);
        let succeeded =
            self.on_running("a frame", Some(started), |script| script.frame(&frame).map(|()| has_run = true));
        if has_run {
            self.count(&frame);
        }
        let Some(version) = self.running.as_mut().filter(|_| succeeded) else { return false };
        version.slowest_frame = version.slowest_frame.max(started.elapsed());
        if !std::mem::replace(&mut version.is_proven, true) {
            self.executor.tell(Event::Proven(version.provisions.params.clone()));
        }
        self.keep_moment();
        true
    }

    /// `fixed_dt` is for a frame that no clock paces: the first, or a step.
    fn next_frame(&mut self, fixed_dt: f64) -> Frame {
        let dt = self.pace.begin_frame().filter(|_| !self.paused);
        let mut frame = Frame { dt: dt.map_or(fixed_dt, |dt| dt.as_secs_f64()), ..self.frame.clone() };
        let Frame { mouse: press, keys, .. } = std::mem::take(&mut self.pressed);
        // A click that is over before the frame begins is told where it was made.
        if (press.left || press.right) && !(frame.mouse.left || frame.mouse.right) {
            frame.mouse = press;
        }
        frame.mouse.left |= press.left;
        frame.mouse.right |= press.right;
        frame.keys.extend(keys);
        frame
    }

    /// Moves the clock past a frame that has run.
    fn count(&mut self, frame: &Frame) {
        (self.frame.index, self.frame.time) = (frame.index + 1, frame.time + frame.dt);
    }

    /// Runs a frame or an action of the running version, and says whether it succeeded.
    /// A change of a param or an input can cut it short from `patience` on.
    fn on_running(
        &mut self,
        what: &'static str,
        patience: Option<Instant>,
        run: impl FnOnce(&Script) -> Result<()>,
    ) -> bool {
        let Some(version) = &self.running else { return false };
        self.executor.interrupt().set_grace(FRAME_GRACE.max(3 * version.slowest_frame));
        self.executor.interrupt().set_patience(patience);
        let script = version.script.clone();
        self.executor.complete(&script, what, || run(&script)).map_err(|error| self.halt(error)).is_ok()
    }

    fn deliver(&mut self) {
        match self.executor.deliver(self.frame.index) {
            Err(error) if error.kind() != ErrorKind::Cancelled => {
                self.executor.undelivered.clear();
                self.halt(error);
            }
            _ => {}
        }
    }

    /// Clears up after the running version has failed or been cut short. The client hears before the device is drained.
    fn halt(&mut self, error: Error) {
        if let Some(version) = self.running.as_mut().filter(|_| error.kind() != ErrorKind::Cancelled) {
            version.halted = true;
            self.executor.tell(Event::Halted(error));
        }
        self.executor.scheduler().abandon();
        self.script().map(|script| script.declared().take_outputs());
    }

    fn end(mut self) {
        (self.watcher, self.capture, self.rewind) = (None, None, None);
        self.executor.scheduler().abandon();
        // The last callbacks get a moment, and no more: one of them may never end.
        self.executor.interrupt().clear();
        self.executor.interrupt().set_grace(FRAME_GRACE);
        self.executor.interrupt().request();
        self.deliver();
        self.executor.finish_readbacks();
        self.executor.compute().programs().forget_drafts();
        if let Some(version) = self.running.take() {
            self.dismiss(&version.script);
        }
    }

    /// Gives a version that will not run again its last callbacks.
    fn dismiss(&self, script: &Script) {
        let compute = self.executor.compute();
        script.activate(self.script());
        match self.executor.timed("a callback", || compute.scheduler().dispatch().and_then(|_| script.retire())) {
            Err(error) if error.kind() != ErrorKind::Cancelled => self.executor.refuse(error),
            _ => {}
        }
        match self.script() {
            Some(running) => running.activate(None),
            None => compute.scheduler().set_script(None, None),
        }
    }
}
