//! What a client shows of a host.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    error::Error,
    pipeline::{Output, Setting},
};

/// How a host stands: all that a panel shows beside the [`Schema`](crate::Schema) and the outputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct State {
    /// What it is doing.
    pub activity: Activity,
    /// Why the last trial failed, or else why the running version is halted, or else the last crash.
    /// A crash that no trial caused stands only until the client's next command.
    pub error: Option<Error>,
    /// The index of the next frame.
    pub frame: u64,
    /// Whether the client has asked for a pause.
    pub paused: bool,
    /// The params that the client has set. No failure or crash changes them.
    pub params: BTreeMap<String, Setting>,
    /// The params whose wanted value is not the one that the running version has.
    pub unused_params: Vec<String>,
    /// The same for inputs.
    pub unused_inputs: Vec<String>,
}

/// What a host is doing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activity {
    /// Frames are running.
    Running,
    /// The client has paused the frames.
    Paused,
    /// There is nothing to do: the script has no frames, or has run its last.
    Stopped,
    /// A version is on trial.
    Trying,
    /// The action of this name is running.
    Busy(String),
    /// Nothing has finished for a while.
    #[non_exhaustive]
    Stalled {
        /// The launches in flight, each with its line. With none, it is a frame's Lua that has not returned.
        launches: Vec<String>,
        /// For how long.
        seconds: f64,
    },
    /// An error has stopped the frames, or no version has passed its trial.
    Halted,
}

/// The outputs as they all were at one moment, so that no two are from different frames by chance.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OutputSet {
    /// The index of the frame after the last one whose outputs are here.
    pub frame: u64,
    /// In the order of their names.
    pub outputs: Vec<Arc<Output>>,
    /// The names of those that are left from an earlier version of the script, or an earlier run.
    pub stale: Vec<String>,
}

impl OutputSet {
    /// The output of this name.
    pub fn get(&self, name: &str) -> Option<&Arc<Output>> {
        self.outputs.iter().find(|output| output.name == name)
    }
}
