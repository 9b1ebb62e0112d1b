//! Going back to an earlier frame, and going on from there.
//!
//! A rewind only shows that frame's outputs, so scrubbing is quick and loses nothing. Its state is taken up when the
//! script next has to run, by a new Lua state for the same version.

use std::rc::Rc;

use serde_json::json;

use super::{
    Live, Provisions,
    history::{Cue, History, Moment},
};
use crate::{
    error::{ErrorKind, Result, sized},
    host::Notice,
    lua::{Frame, Script},
    pipeline::Kept,
};

#[derive(Default)]
pub struct Rewind {
    history: History,
    /// What the frame that ran last was told, until its moment is kept.
    last_cue: Option<Cue>,
    /// The frame that the client has gone back to, until its state is taken up.
    position: Option<u64>,
    /// Whether the user has acted since, so that nothing is to be replayed.
    is_taken_over: bool,
}

impl Live {
    /// The most bytes for earlier states, and for a capture.
    pub(super) fn history_budget(&self) -> usize {
        let quarter = self.executor.scheduler().device().map_or(u64::MAX, |device| device.info().memory / 4);
        self.executor.config.compute.history_limit.min(quarter.try_into().unwrap_or(usize::MAX))
    }

    pub(super) fn keep_history(&mut self, is_wanted: bool) {
        if !is_wanted {
            self.take_up_rewound_state();
            self.running.iter().for_each(|version| self.give_params(&version.script, &version.provisions));
        }
        self.rewind = is_wanted.then(|| self.rewind.take().unwrap_or_default());
        self.tell_history();
    }

    fn tell_history(&self) {
        let describe = |Rewind { history, position, .. }: &Rewind| {
            json!({
                "span": history.span(),
                "position": position,
                "replaying_until": history.end_of_replay(),
                "size": sized(history.bytes()),
                "limit": sized(self.history_budget()),
                "is_full": history.is_full(),
            })
        };
        self.show("history", self.rewind.as_ref().map(describe).into());
    }

    /// Ends any replay, because the user has pressed something or changed a live param.
    pub(super) fn take_over(&mut self) {
        if let Some(rewind) = &mut self.rewind {
            rewind.history.stop_replaying();
            rewind.is_taken_over = true;
        }
    }

    /// The frame as it is to run, which during a replay is as it ran before. Gives the script its live params.
    pub(super) fn cue(&mut self, script: &Script, provisions: &Provisions, frame: Frame) -> Frame {
        let Some(rewind) = &mut self.rewind else { return frame };
        let mut cue = Cue { frame, params: provisions.params.clone() };
        if let Some(earlier) = rewind.history.cue(cue.frame.index) {
            cue.frame = Frame { time: cue.frame.time, ..earlier.frame.clone() };
            for param in script.declared().schema().params.into_iter().filter(|param| param.live) {
                cue.params.remove(&param.name);
                cue.params.extend(earlier.params.get(&param.name).map(|setting| (param.name, setting.clone())));
            }
        }
        rewind.last_cue = Some(cue.clone());
        self.give_params(script, &Provisions { params: cue.params, inputs: provisions.inputs.clone() });
        cue.frame
    }

    fn give_params(&self, script: &Script, provisions: &Provisions) {
        script.declared().set_live_params(&provisions.params);
        self.executor.provide(provisions);
    }

    /// Call after a frame has succeeded, and before its outputs are delivered.
    pub(super) fn keep_moment(&mut self) {
        let cue = self.rewind.as_mut().and_then(|rewind| rewind.last_cue.take());
        // The frame of a trial during a pause has been taken back.
        let Some(cue) = cue.filter(|cue| cue.frame.index + 1 == self.frame.index) else { return };
        let (moment, budget) = (self.moment(cue), self.history_budget());
        match (moment, &mut self.rewind) {
            (Ok(Some(moment)), Some(rewind)) => rewind.history.add(moment, budget),
            (Err(error), _) if error.kind() != ErrorKind::Cancelled => {
                self.rewind = None;
                self.executor.notify(Notice::Warning(format!("warning: rewind is turned off: {error:#}")));
            }
            _ => {}
        }
        self.tell_history();
    }

    /// `None` while some of the state is behind a user event.
    fn moment(&self, cue: Cue) -> Result<Option<Moment>> {
        let (Some(script), Some(rewind), false) = (self.script(), &self.rewind, self.executor.scheduler().is_at_risk())
        else {
            return Ok(None);
        };
        let (kept, whole) = script.kept()?;
        whole?;
        let kept = kept.with_memories(self.executor.work().save(kept.memories())?.views().to_vec());
        let earlier = rewind.history.latest().filter(|last| last.cue.frame.index + 1 == cue.frame.index);
        let mut outputs = earlier.map(|last| last.outputs.clone()).unwrap_or_default();
        outputs.extend(self.executor.undelivered_outputs());
        Ok(Some(Moment { cue, kept, outputs }))
    }

    pub(super) fn rewind(&mut self, frame: u64) {
        let Some(rewind) = &mut self.rewind else { return };
        let Some(Moment { cue: Cue { frame, .. }, outputs, .. }) = rewind.history.nearest(frame) else { return };
        (self.frame.index, self.frame.time) = (frame.index + 1, frame.time + frame.dt);
        self.executor.publish(outputs.clone());
        (rewind.position, rewind.is_taken_over) = (Some(frame.index), false);
        self.deliver();
        self.tell_history();
    }

    /// Call before any of the script runs.
    pub(super) fn take_up_rewound_state(&mut self) {
        let Some(rewind) = &mut self.rewind else { return };
        let Some(moment) = rewind.position.and_then(|frame| rewind.history.nearest(frame)) else { return };
        let (frame, kept) = (moment.cue.frame.index, moment.kept.clone());
        match (self.restart(kept), &mut self.rewind) {
            (Ok(()), Some(rewind)) => {
                rewind.position = None;
                rewind.history.go_on_from(frame);
                if rewind.is_taken_over {
                    rewind.history.stop_replaying();
                }
            }
            // The state is still that of the latest frame.
            (Err(error), _) => {
                self.rewind(u64::MAX);
                self.rewind.iter_mut().for_each(|rewind| rewind.position = None);
                self.halt(error);
            }
            _ => {}
        }
        self.tell_history();
    }

    /// Runs the top level of the running version again, in a new Lua state and with other kept state.
    fn restart(&mut self, kept: Kept) -> Result<()> {
        let Some(sources) = self.script().map(|script| script.files().sources()) else { return Ok(()) };
        // The edit that this may be making way for must not cut it short.
        let interrupt = self.executor.interrupt().clone();
        let _uninterrupted = interrupt.suspend();
        self.executor.scheduler().abandon();
        let kept = kept.with_memories(self.executor.work().save(kept.memories())?.copies());
        let stamps = self.watcher.as_ref().map(|watcher| watcher.stamps().clone());
        let script = Rc::new(self.executor.new_script(kept, sources, stamps, None)?);
        script.activate(self.script());
        let ran = self.executor.perform("the script", || script.run(&self.executor.config.script));
        script.declared().take_outputs();
        let replaced = match (&ran, &mut self.running) {
            (Ok(_), Some(version)) => {
                version.halted = false;
                std::mem::replace(&mut version.script, script)
            }
            _ => script,
        };
        self.dismiss(&replaced);
        ran.map(drop)
    }
}
