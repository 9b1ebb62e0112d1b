//! Running a script once, from start to end.

use super::Executor;
use crate::{
    error::{ErrorKind, Result},
    host::protocol::Event,
    lua::{Frame, Script},
    pipeline::{Kept, Schema},
    watch::Sources,
};

impl Executor {
    /// Runs the script, or with `describing` only its top level, and tells how that went.
    pub(super) fn run(&mut self, describing: bool) {
        let mut schema = None;
        let result = self.run_new_script(describing, &mut schema);
        self.tell(Event::Finished { result, schema });
    }

    fn run_new_script(&mut self, describing: bool, schema: &mut Option<Schema>) -> Result<()> {
        let actions = if describing { Vec::new() } else { self.actions.drain(..).collect() };
        self.check_device()?;
        let script = self.new_script(Kept::default(), Sources::new(), None, describing)?;
        script.activate(None);
        let result = match describing {
            true => self.timed("the script", || script.run(&self.config.script)),
            false => self.run_and_deliver(&script, &actions),
        };
        *schema = Some(script.declared().schema());
        self.undelivered.clear();
        self.scheduler().abandon();
        // Even after a failure, each callback gets its one call.
        let retired = self.timed("a callback", || self.scheduler().dispatch().and_then(|_| script.retire()));
        self.pipeline.forget_before(script.files().version());
        self.scheduler().set_script(None, None);
        drop(script);
        self.pipeline.return_loans();
        result.and(retired)
    }

    fn run_and_deliver(&mut self, script: &Script, actions: &[String]) -> Result<()> {
        match self.run_through(script, actions) {
            Err(error) if error.kind() != ErrorKind::Exit(0) => return Err(error),
            _ => self.timed("the script", || self.scheduler().conclude())?,
        }
        self.take_outputs(script);
        self.deliver(0)
    }

    fn run_through(&mut self, script: &Script, actions: &[String]) -> Result<()> {
        let path = self.config.script.clone();
        self.complete(script, "the script", || script.run(&path))?;
        for name in actions {
            script.declared().action(name).map_err(|error| error.with_kind(ErrorKind::Usage))?;
        }
        let frames = self.config.frames.or(script.declared().frame_count()).unwrap_or(u64::MAX);
        for index in (0..frames).take_while(|_| script.declared().wants_frames()) {
            self.interrupt().check()?;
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
