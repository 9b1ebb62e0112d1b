//! What the OpenCL side of a host has to say to its client.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Diagnostic, Error};

pub enum Report {
    /// Text that already begins with "warning".
    Warning(String),
    /// What the compiler said of a program that built.
    Diagnostics(Vec<Diagnostic>),
    /// A fault that Oclgrind has found in a kernel. The script goes on.
    Finding(Error),
    /// A program that calls `printf` has been built.
    MayPrint,
    /// The kernels that have launches in flight.
    InFlight(Vec<String>),
    /// A wait has seen no command finish for this many seconds.
    Stalled(f64),
    Timed(Sample),
    /// A stage ran, and took the device this many seconds.
    Staged(String, f64),
}

/// Sends reports to the client, from any thread.
#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(Report) + Send + Sync>);

impl Reporter {
    pub fn new(tell: impl Fn(Report) + Send + Sync + 'static) -> Self {
        Self(Arc::new(tell))
    }

    pub fn tell(&self, report: Report) {
        (self.0)(report);
    }

    /// Shows an error, with its place and its notes, as a warning.
    pub fn warn(&self, warning: &Error) {
        self.tell(Report::Warning(format!("warning: {warning:#}")));
    }
}

/// What a [`Sample`] is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SampleKind {
    /// A launch.
    Kernel,
    /// A read, write, fill, copy or map.
    Transfer,
    /// A native kernel.
    Native,
    /// A run of a stage's function, by the host's clock. Its commands are samples of their own.
    Stage,
}

/// One piece of work that has finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// What it is of.
    pub kind: SampleKind,
    /// The name of the kernel or stage, or the kind of transfer.
    pub name: String,
    /// The innermost stage that queued it.
    pub stage: Option<String>,
    /// Its queue, or the script.
    pub track: String,
    /// When it began, in seconds since the host did.
    pub start: f64,
    /// How long it took. 0 where the driver cannot say.
    pub seconds: f64,
    /// What it moved; for a kernel, the size of its buffers and images.
    pub bytes: usize,
}
