//! The inspector: capturing a frame or a run, and answering questions about it.

mod capture;

use std::sync::Arc;

pub use capture::Capture;
use serde_json::{Value as Json, json};

use super::Live;
use crate::{
    error::{Error, Result},
    host::{
        Notice,
        looking::{Look, Moment, Sight},
    },
    pipeline::{Kept, Output, OutputData, OutputOptions, Payload, Pending},
};

impl Live {
    pub(super) fn show(&self, topic: &str, item: Json) {
        self.executor.notify(Notice::Seen(Sight::News(topic.into(), item)));
    }

    /// A refusal is an answer too, and goes where that would have.
    pub(super) fn look(&mut self, look: Look) {
        let (topic, answer) = match look {
            Look::KeepHistory(is_wanted) => return self.keep_history(is_wanted),
            Look::Rewind(frame) => return self.rewind(frame),
            Look::Close => {
                self.forget_capture();
                return self.show("capture", Json::Null);
            }
            Look::CaptureFrame => ("capture", self.capture_frame()),
            Look::CaptureRun => ("capture", self.capture_run()),
            Look::Show { command, buffer, moment } => ("buffer", self.hold_buffer(command, buffer, moment)),
            Look::Trace { output, at } => {
                ("trace", self.capture().and_then(|it| it.trace(self.executor.work(), output.as_deref(), &at)))
            }
            Look::FindFlaw => ("flaw", self.capture().and_then(|it| it.first_flaw(self.executor.work()))),
        };
        let mut answer = answer.unwrap_or_else(|error| json!({ "refusal": format!("{error:#}") }));
        // The same answer to a second request is news too.
        answer["serial"] = self.executor.scheduler().next_number().into();
        self.show(topic, answer);
    }

    fn capture(&self) -> Result<&Capture> {
        self.capture.as_ref().ok_or_else(|| Error::new("nothing has been captured"))
    }

    fn forget_capture(&mut self) {
        self.capture = None;
        self.executor.held.iter().for_each(|held| held.release(Sight::BUFFER));
        for topic in ["buffer", "trace", "flaw"] {
            self.show(topic, Json::Null);
        }
    }

    /// `run` gives the outputs that it has published, and its error if it failed. What it did until then is kept.
    fn record(&mut self, title: String, run: impl FnOnce(&mut Self) -> (Pending, Option<Error>)) -> Result<Json> {
        if self.executor.scheduler().is_at_risk() {
            return Err(Error::new("the script has work behind a user event, so nothing can be captured now"));
        }
        self.forget_capture();
        let budget = self.history_budget();
        self.executor.compute().start_recording(budget);
        let (outputs, error) = run(self);
        let capture = self.capture.insert(Capture::new(self.executor.compute().stop_recording(), outputs));
        Ok(capture.describe(title, error, budget))
    }

    fn capture_frame(&mut self) -> Result<Json> {
        self.take_up_rewound_state();
        if !self.script().is_some_and(|script| script.declared().wants_frames()) {
            return Err(Error::new("the script has no next frame"));
        }
        self.lift_halt();
        self.record(format!("frame {}", self.frame.index), |live| match live.run_frame_undelivered() {
            true => (live.executor.undelivered_outputs(), None),
            false => (Pending::new(), Some(Error::new("the frame failed"))),
        })
    }

    /// The run has no kept state, so that it shares nothing with the running version that either could change.
    fn capture_run(&mut self) -> Result<Json> {
        let sources = self.script().ok_or_else(|| Error::new("no version is running"))?.files().sources();
        self.save_before_action();
        let script = self.executor.new_script(Kept::default(), sources, None, None)?;
        self.record("the top level".into(), |live| {
            let executor = &live.executor;
            script.activate(live.script());
            executor.pipeline.is_inspected.set(true);
            let ran = executor.perform("the script", || script.run(&executor.config.script));
            executor.pipeline.is_inspected.set(false);
            executor.scheduler().abandon();
            let outputs = script.declared().take_outputs();
            live.dismiss(&script);
            (outputs, ran.err())
        })
    }

    fn hold_buffer(&mut self, command: usize, buffer: usize, moment: Moment) -> Result<Json> {
        let (Some(capture), Some(held)) = (&mut self.capture, &self.executor.held) else {
            return Err(Error::new("nothing has been captured"));
        };
        let memory = capture.choose(self.executor.work(), command, buffer, moment)?;
        let saved = self.executor.work().save([&memory])?;
        self.executor.role.publications += 1;
        let view = matches!(moment, Moment::Difference).then(|| "signed".into()).filter(|_| memory.ty().is_scalar());
        let output = Arc::new(Output {
            name: Sight::BUFFER.into(),
            version: self.executor.role.publications,
            data: OutputData::Held { ty: memory.ty().clone(), shape: memory.shape() },
            options: OutputOptions::new(None, view, Default::default()),
            sequence_index: None,
        });
        held.hold(output.clone(), Payload::Memory(saved));
        self.executor.notify(Notice::Seen(Sight::Buffer(output)));
        Ok(json!({ "command": command, "buffer": buffer, "moment": moment }))
    }
}
