//! Running a script once, from start to end.

use std::{collections::BTreeMap, sync::Arc};

use super::Executor;
use crate::{
    data::Part,
    error::{Error, ErrorKind, Result},
    host::protocol::Event,
    lua::Script,
    pipeline::{Kept, Output, OutputData, Schema},
    watch::Sources,
};

impl Executor {
    /// Runs the script, or with `sought` only describes it, and tells how that went.
    pub(super) fn run(&mut self, sought: Option<Vec<String>>) {
        let mut schema = None;
        let result = self.run_new_script(sought, &mut schema);
        self.tell(Event::Finished { result, schema });
    }

    fn run_new_script(&mut self, sought: Option<Vec<String>>, schema: &mut Option<Schema>) -> Result<()> {
        let describing = sought.is_some();
        let script = self.check_device().and_then(|()| self.new_script(Kept::default(), Sources::new(), None, sought));
        let actions = if describing { Vec::new() } else { self.actions.drain(..).collect() };
        let script = script?;
        script.activate(None);
        let result = match describing {
            true => self.timed("the script", || script.run(&self.config.script)),
            false => script.end_saves(self.run_and_deliver(&script, &actions)),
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
        let (frames, warmup) = (self.config.frames.or(script.declared().frame_count()), script.declared().warmup());
        let mut lengths = BTreeMap::new();
        for index in
            (0..frames.unwrap_or(u64::MAX).saturating_add(warmup)).take_while(|_| script.declared().wants_frames())
        {
            self.interrupt().check()?;
            let frame = script.declared().fixed_frame(index);
            let is_done = self.perform("a frame", || script.frame(&frame))?;
            if index >= warmup {
                self.hand_over_sequences(script, is_done, &mut lengths)?;
            }
            if is_done {
                self.take_outputs(script);
            }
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

    /// Gives a client that wants them the frames of sequences that the script has just published.
    /// `lengths` counts those of each so far.
    fn hand_over_sequences(&self, script: &Script, is_done: bool, lengths: &mut BTreeMap<String, usize>) -> Result<()> {
        let Some(listener) = &self.config.on_sequence else { return Ok(()) };
        for (name, published, options) in script.declared().untaken_sequences()? {
            if !is_done {
                return Err(Error::new(format!(
                    "output '{name}' is a sequence, and its frame has ended with work behind a user event"
                ))
                .with_note("complete the event before the frame returns"));
            }
            let data = published.to_data(&mut |memory| self.work().read(memory, Part::Whole).map(OutputData::Array))?;
            let length = lengths.entry(name.clone()).or_default();
            let (version, sequence_index) = (self.role.publications + 1, Some(std::mem::replace(length, *length + 1)));
            listener(Arc::new(Output { name, version, data, options, sequence_index }))?;
        }
        Ok(())
    }
}
