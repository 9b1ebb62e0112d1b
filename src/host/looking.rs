//! What the preview asks of a live script in order to look inside it, and what it is told. None of this is API.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pipeline::Output;

/// A request for the inspector, or for rewind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Look {
    /// Pause, and record the next frame.
    CaptureFrame,
    /// Record the top level of the running version, in a run of its own that leaves no trace.
    CaptureRun,
    /// Let go of the recording.
    Close,
    /// Hold one of a command's buffers for a readback, as the output [`Sight::BUFFER`].
    Show { command: usize, buffer: usize, moment: Moment },
    /// List the commands that changed an element of an output, or with none of the buffer that is held.
    Trace { output: Option<String>, at: Vec<usize> },
    /// Find the command that made the first NaN or infinity.
    FindFlaw,
    /// Begin or cease to keep earlier states.
    KeepHistory(bool),
    /// Pause, and go back to just after this frame.
    Rewind(u64),
}

impl Look {
    pub(super) fn pauses(&self) -> bool {
        matches!(self, Self::CaptureFrame | Self::Rewind(_))
    }
}

/// Which contents of a command's buffer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Moment {
    Before,
    After,
    Difference,
}

/// An answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sight {
    /// For the page, by its topic: see `page/inspector.js` and `page/rewind.js`.
    News(String, serde_json::Value),
    /// This buffer is now held.
    Buffer(Arc<Output>),
}

impl Sight {
    /// The name of the buffer that is held. It is in no list of outputs, and only a selection that waits finds it.
    pub const BUFFER: &str = "(inspected buffer)";
    /// Every topic.
    pub const TOPICS: [&str; 5] = ["capture", "buffer", "trace", "flaw", "history"];
}
