//! Holding the kept state against a crash, and taking over from an executor that had one.

use std::time::SystemTime;

use super::Live;
use crate::{
    compute::{Memory, Savepoint},
    error::{ErrorKind, Result, sized},
    host::{
        Notice, Recovery,
        protocol::{Event, Params},
    },
    pipeline::{Checkpoint, Kept},
    watch::{Files, Sources},
};

impl Live {
    pub(super) fn recover(&mut self, recovery: &Recovery) {
        // Watched first and dated after, so that no save falls between the two.
        let stamps = self.watcher.as_ref().map(|watcher| watcher.stamps().clone());
        let files = Files::new(self.executor.root().into(), 0, Sources::new(), stamps);
        // A worker that watches no files has missed no edits.
        let script = (self.watcher.is_some() || !self.executor.role.is_worker).then_some(&self.executor.config.script);
        let mut edited = Vec::new();
        for path in recovery.files.iter().chain(script).filter(|path| !path.is_dir()) {
            files.track(path);
            let modified = std::fs::metadata(path).and_then(|metadata| metadata.modified());
            let is_edited = modified.is_ok_and(|modified| modified > recovery.since && modified <= SystemTime::now());
            edited.extend(Some(files.name(path)).filter(|name| is_edited && !edited.contains(name)));
        }
        let last_good = self.read_checkpoint(recovery).unwrap_or_else(|error| {
            self.executor.refuse(error);
            None
        });
        self.executor.tell(Event::Recovered { edited, last_good });
    }

    /// Takes its kept state and clock. Gives its sources, if they may run, and its params.
    fn read_checkpoint(&mut self, recovery: &Recovery) -> Result<Option<(Option<Sources>, Params)>> {
        let Some((path, _)) = self.executor.config.checkpoints.as_ref().filter(|(path, _)| path.exists()) else {
            return Ok(None);
        };
        let mut checkpoint = Checkpoint::read(path)?;
        let sources = recovery.run_last_good.then(|| std::mem::take(&mut checkpoint.sources));
        let params = checkpoint.settings().clone();
        let (kept, clock) = self.executor.pipeline.restore(checkpoint)?;
        (self.inheritance, (self.frame.index, self.frame.time)) = (Some(kept), clock);
        Ok(Some((sources, params)))
    }

    /// An action that crashes then costs nothing.
    pub(super) fn save_before_action(&mut self) {
        let Some(Ok((kept, _))) = self.script().filter(|_| self.executor.role.is_worker).map(|script| script.kept())
        else {
            return;
        };
        // Work behind an open user event would hold the reading up for ever.
        if !self.executor.scheduler().is_at_risk()
            && let Ok(saved) = self.executor.work().save_for_trial(kept.memories())
        {
            let _ = self.hold_against_crash(&kept, &saved);
        }
    }

    /// After a reset, a crash must not bring back the state from before it.
    pub(super) fn forget_checkpoint(&self) {
        if let Some((path, _)) = self.executor.config.checkpoints.as_ref().filter(|_| self.executor.role.is_worker) {
            let _ = std::fs::remove_file(path);
            self.executor.tell(Event::Saved(None));
        }
    }

    /// Says whether the kept state would survive a crash.
    pub(super) fn hold_against_crash(&mut self, kept: &Kept, saved: &Savepoint) -> Result<bool> {
        // With nothing running, any state has come from a checkpoint, which still holds it.
        if self.running.is_none() {
            return Ok(true);
        }
        match self.write_checkpoint(kept, saved) {
            Err(error) if error.kind() == ErrorKind::Failed => {
                let warning = format!("warning: cannot hold the kept state against a crash: {error:#}");
                self.executor.notify(Notice::Warning(warning));
                Ok(false)
            }
            written => written,
        }
    }

    /// Says whether the kept state is in it.
    fn write_checkpoint(&mut self, kept: &Kept, saved: &Savepoint) -> Result<bool> {
        let (Some((path, limit)), Some(version)) = (&self.executor.config.checkpoints, &self.running) else {
            return Ok(false);
        };
        let bytes = saved.allocations().map(Memory::bytes).sum::<usize>();
        let (fits, nothing) = (bytes <= *limit, (Kept::default(), Savepoint::default()));
        let (state, clock) = match fits {
            true => ((kept, saved), (self.frame.index, self.frame.time)),
            false => ((&nothing.0, &nothing.1), (0, 0.0)),
        };
        if !fits && !std::mem::replace(&mut self.said_too_large, true) {
            let (bytes, limit) = (sized(bytes), sized(*limit));
            let option = if self.executor.role.is_apart_from_tool { "keep_limit" } else { "--keep-limit" };
            self.executor.notify(Notice::Warning(format!(
                "warning: {bytes} of kept state is over the limit of {limit} ({option}): it survives edits, but not a crash"
            )));
        }
        let sources = version.script.files().sources();
        self.executor.pipeline.write_checkpoint(path, (&sources, &version.provisions.params), state, clock)?;
        self.executor.tell(Event::Saved((!state.0.names.is_empty()).then_some(clock.0)));
        Ok(fits)
    }
}
