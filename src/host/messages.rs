//! What passes between a host and its client. All of it but device memory can be serialised, so the two can be
//! in different processes.

use std::{collections::BTreeSet, path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::Update;
use crate::{
    compute::Sample,
    data::Value,
    error::Error,
    lua::Mouse,
    pipeline::{Input, Schema, Setting},
};

/// Something for a host to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// Sets a param by name.
    SetParam(String, Setting),
    /// Lets a param follow the script's default again.
    UnsetParam(String),
    /// Supplies an input by name.
    SetInput(String, Input),
    /// Runs an action by name, between frames.
    Action(String),
    /// Stops or resumes the frames.
    Pause(bool),
    /// Pauses, and runs one frame.
    Step,
    /// Runs the script again without its kept state, from frame 0.
    Reset,
    /// Runs the script again, as an edit does.
    Reload,
    /// Gives up on what is running. A version on trial is taken back, the params return to the running
    /// version's, and the frames pause.
    Cancel,
    /// Sets what the next frames see of the mouse. A click between two frames is down for the second.
    Mouse(Mouse),
    /// Sets the keys that the next frames see as down. As with a click, no press is lost.
    Keys(BTreeSet<String>),
    /// Gives new contents to a file in memory (see [`HostBuilder::file`](super::HostBuilder::file)), or with `None`
    /// leaves it to the disk again. A live host reloads, as after a save.
    SetFile(PathBuf, Option<Vec<u8>>),
    /// Makes several changes at once.
    Update(Update),
    #[doc(hidden)]
    Look(super::looking::Look),
}

impl<T: Into<Value>> From<T> for Setting {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

/// Something that has happened in a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Notice {
    /// The script called `print`, whose text ends with a newline, or `io.write`.
    Printed(String),
    /// Something for the user to read, such as a compiler's warnings.
    Warning(String),
    /// The device has got this far, by `cl.progress`.
    #[non_exhaustive]
    Progress { done: f64, total: f64, label: Option<String> },
    /// These files have been edited, and a reload will follow.
    Changed(#[serde(with = "crate::any_path")] Vec<PathBuf>),
    /// A version has begun its trial. It is `restored` if its sources are a checkpoint's, and `at_risk`
    /// if there is kept state that no checkpoint holds.
    #[non_exhaustive]
    Loading { restored: bool, at_risk: bool },
    /// A version has passed its trial, in `seconds`. `cause` names the files, params or inputs that changed,
    /// `stages` those that ran, and `spared` counts those that did not need to.
    #[non_exhaustive]
    Loaded { cause: Vec<String>, seconds: f64, stages: Vec<String>, spared: usize, schema: Schema },
    /// A version failed its trial or a command was refused, and whatever ran before runs on;
    /// or with `halted` the running version failed, and its frames wait for the next change.
    #[non_exhaustive]
    Failed { error: Error, halted: bool },
    /// These outputs have new versions.
    Published(Vec<String>),
    /// The frames have paused, or stopped, before this one.
    Paused(u64),
    /// The frames have resumed.
    Resumed,
    /// With [stage timing](super::HostBuilder::time_stages) on: a stage has run, and the device has finished it.
    #[non_exhaustive]
    Staged { name: String, seconds: f64 },
    /// With profiling on: this has finished.
    Timed(Sample),
    /// With checkpoints on: the script has used this file, or tried to.
    Using(#[serde(with = "crate::any_path")] PathBuf),
    /// With checkpoints on: these kernels have launches in flight.
    InFlight(Vec<String>),
    /// A live script is waiting, and the device has finished nothing for this many seconds.
    Stalled(f64),
    /// An action of a live host is over. If it has not `succeeded`, another notice says why.
    #[non_exhaustive]
    Acted { name: String, succeeded: bool },
    /// A live host has done as [`Command::Cancel`] asked.
    Cancelled,
    /// The process of an isolated, live script has crashed, or hung and been ended. The error says what comes next.
    #[non_exhaustive]
    Crashed { error: Error },
    /// The process of an isolated script has written this line to its stderr, as drivers do.
    Logged(String),
    /// The compiler's warnings about a program that built, with their places. Each version that asks for the program
    /// gets them once; their text came as a `Warning` when it was built.
    Diagnostics(Vec<crate::Diagnostic>),
    #[doc(hidden)]
    Seen(super::looking::Sight),
}

/// How a live host stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The index of the next frame. The outputs of those before it have been delivered.
    pub frame: u64,
    /// Whether the client has paused the frames.
    pub paused: bool,
    /// Whether an error has stopped the frames, until the next change, step, resume or successful action.
    pub halted: bool,
    /// Whether a reload, an action or another command is under way or waiting.
    pub busy: bool,
}

/// When a live host reads its outputs back from the device. [`Host::run`](super::Host::run) does so once, at its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Delivery {
    /// After every run, frame and action.
    #[default]
    Always,
    /// After a reload or an action, and whenever the frames pause or end.
    WhenStill,
    /// Never, and not at the end of a run either.
    Never,
    /// As `Always`, but buffers and images are not read: each is given as an [`OutputData::Device`](crate::OutputData).
    OnDevice,
    /// As `Always`, but buffers and images are not read: each is given as an [`OutputData::Held`](crate::OutputData),
    /// and [`Host::read_back`](super::Host::read_back) fetches what is wanted of it while the script runs on.
    OnRequest,
}

/// How a host takes over from one that crashed or hung; see [`HostBuilder::recover`](super::HostBuilder::recover).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recovery {
    /// The files that the other host was using.
    #[serde(with = "crate::any_path")]
    pub files: Vec<PathBuf>,
    /// If one of them has been written after this, the script on disk is tried first.
    pub since: SystemTime,
    /// Whether the checkpoint's sources may run. Without them, the host waits for an edit.
    pub run_last_good: bool,
}

impl Recovery {
    /// See the fields.
    pub fn new(files: Vec<PathBuf>, since: SystemTime, run_last_good: bool) -> Self {
        Self { files, since, run_last_good }
    }
}
