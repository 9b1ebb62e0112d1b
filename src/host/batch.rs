//! Running a script once, from start to end.

use super::worker::Worker;
use crate::{
    error::{ErrorKind, Result},
    lua::{Frame, Script},
    pipeline::Kept,
    watch::Sources,
};

impl Worker {
    pub fn run(&mut self) -> Result<()> {
        let actions = std::mem::take(&mut self.actions);
        self.with_script(false, |worker, script| {
            match worker.run_through(script, &actions) {
                Err(error) if error.kind() != ErrorKind::Exit(0) => return Err(error),
                _ => worker.timed("the script", || worker.scheduler().conclude())?,
            }
            worker.take_outputs(script);
            worker.deliver(0)
        })
    }

    pub fn describe(&mut self) -> Result<()> {
        self.with_script(true, |worker, script| worker.timed("the script", || script.run(&worker.config.script)))
    }

    fn with_script(&mut self, describing: bool, run: impl FnOnce(&mut Self, &Script) -> Result<()>) -> Result<()> {
        self.check_device()?;
        let script = self.new_script(Kept::default(), Sources::new(), None, describing)?;
        script.activate(None);
        let result = run(self, &script);
        self.shared.schema.lock().replace(script.declared().schema());
        self.drop_undelivered();
        self.scheduler().abandon();
        // Even after a failure, each callback gets its one call.
        let retired = self.timed("a callback", || self.scheduler().dispatch().and_then(|_| script.retire()));
        self.pipeline.forget_before(script.files().version());
        self.scheduler().set_script(None, None);
        drop(script);
        self.pipeline.return_loans();
        result.and(retired)
    }

    fn run_through(&mut self, script: &Script, actions: &[String]) -> Result<()> {
        let path = self.config.script.clone();
        self.complete(script, "the script", || script.run(&path))?;
        for name in actions {
            script.declared().action(name).map_err(|error| error.with_kind(ErrorKind::Usage))?;
        }
        let frames = self.config.frames.or(script.declared().frame_count()).unwrap_or(u64::MAX);
        for index in (0..frames).take_while(|_| script.declared().wants_frames()) {
            self.shared.interrupt.check()?;
            let frame = Frame { index, time: index as f64 / 60.0, dt: Frame::FIXED_DT, ..Frame::default() };
            self.complete(script, "a frame", || script.frame(&frame))?;
            // As early as can be, but a frame or an action may be the first to ask for a name.
            if index == 0 && actions.is_empty() {
                self.check_names(script)?;
            }
        }
        for name in actions {
            self.complete(script, "an action", || script.action(name))?;
        }
        self.check_names(script)
    }
}
