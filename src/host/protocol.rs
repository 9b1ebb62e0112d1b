//! What passes between the [model](super::model) and the [executor](super::executor), in one process or between two.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Notice, Recovery, Status};
use crate::{
    compute::Room,
    data::Bytes,
    error::{Error, Result},
    lua::Mouse,
    pipeline::{Excerpt, Output, Param, Schema, Selection, Setting},
    watch::Sources,
};

/// The params that a client has set, by name.
pub type Params = BTreeMap<String, Setting>;

/// All that a script is given apart from its files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub params: Params,
    /// The revision of each input. Its data travels beside the order.
    pub inputs: BTreeMap<String, u64>,
}

/// A version that is to be tried.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    pub number: u64,
    pub given: Given,
    /// The files, params and inputs that changed.
    pub cause: Vec<String>,
    /// Whether it starts without the kept state.
    pub reset: bool,
    /// Whether it cuts a trial or an action short. Otherwise an action may finish, and a trial has its patience.
    pub is_urgent: bool,
    /// How long it may itself go on when a trial that is not urgent is waiting.
    pub patience: Duration,
    /// The sources of a version that a crash has lost, to run in place of the files.
    #[serde(with = "crate::any_path")]
    pub sources: Option<Sources>,
}

impl Trial {
    /// Takes on what an older trial was for, which will now never finish.
    pub fn replace(&mut self, older: &Self) {
        let newer = std::mem::replace(&mut self.cause, older.cause.clone());
        self.cause.extend(newer.into_iter().filter(|name| !older.cause.contains(name)));
        self.reset |= older.reset;
        self.is_urgent |= older.is_urgent;
    }
}

/// Something for the executor to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Run the script once. With `sought`, run only its top level, and if there are names in that, only until it has
    /// declared them.
    Run {
        number: u64,
        given: Given,
        sought: Option<Vec<String>>,
    },
    /// Go live, with frames at the client's ticks or else at the host's own pace.
    Start {
        ticked: bool,
        recovery: Option<Recovery>,
    },
    Try(Trial),
    /// Give new live params or inputs to the running version, if that is still the one of trial `number`.
    Adjust {
        number: u64,
        given: Given,
    },
    /// Give up on what is under way, and on the trials up to this one.
    Cancel(u64),
    /// Change a file in memory.
    File(#[serde(with = "crate::any_path")] std::path::PathBuf, Option<Arc<[u8]>>),
    Action(String),
    Pause(bool),
    Step,
    Tick(Duration),
    Mouse(Mouse),
    Keys(BTreeSet<String>),
    Look(super::looking::Look),
    /// Pass on a refusal, so that the client hears of it in order, and on one of the host's threads.
    Refuse(Error),
    /// The client has begun to wait, and takes no prints meanwhile.
    Await,
    /// Answer the readback that has this number, once all its outputs are late enough.
    ReadBack(u64, Vec<Selection>),
    /// The client has no more use for that readback.
    Withdraw(u64),
    Quit,
}

impl Order {
    /// Whether the host is busy until it is done.
    pub fn is_work(&self) -> bool {
        !matches!(self, Self::Tick(_) | Self::Mouse(_) | Self::Keys(_) | Self::Await) && !self.is_about_readback()
    }

    /// Whether it may be taken in the middle of other work, and ahead of other orders.
    pub fn is_about_readback(&self) -> bool {
        matches!(self, Self::ReadBack(..) | Self::Withdraw(_))
    }

    pub fn given(&self) -> Option<&Given> {
        match self {
            Self::Run { given, .. } | Self::Adjust { given, .. } | Self::Try(Trial { given, .. }) => Some(given),
            _ => None,
        }
    }
}

/// Which changes a running version can take up without running again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reach {
    /// The live params that its frames may read.
    pub live_params: BTreeSet<String>,
    /// The inputs that its top level has read. Any other reaches it at once.
    pub top_level_inputs: BTreeSet<String>,
}

/// How the executor stands between two pieces of work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The serial of the last order that it has taken.
    pub taken: u64,
    pub status: Status,
    /// Whether there are frames to run, or would be but for a pause.
    pub has_frames_left: bool,
    /// Whether a frame is about to begin.
    pub is_in_frame: bool,
}

/// Something that has happened in the executor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Notice(Notice),
    Standing(Standing),
    /// A run is over.
    Finished {
        result: Result<()>,
        schema: Option<Schema>,
    },
    /// It has taken over from another executor. These files have been edited meanwhile.
    Recovered {
        edited: Vec<String>,
        #[serde(with = "crate::any_path")]
        last_good: Option<(Option<Sources>, Params)>,
    },
    /// These files have been edited.
    Edited(Vec<String>),
    /// A newer trial has taken this one's place in the queue.
    Skipped(u64),
    /// A trial has begun. It is `at_risk` if a crash would lose kept state.
    Began {
        number: u64,
        at_risk: bool,
    },
    /// The version on trial, or else the running one, has declared a param.
    Declared(Param),
    Passed {
        schema: Schema,
        reach: Reach,
        #[serde(with = "crate::any_path")]
        sources: Sources,
        took: Duration,
        /// Its standing comes a moment later. Until then it must not seem stopped because the last version was.
        has_frames_left: bool,
    },
    Failed {
        schema: Schema,
        error: Error,
    },
    /// The trials up to this one have been given up.
    Cancelled(u64),
    /// The running version has failed.
    Halted(Error),
    /// A frame has succeeded with these params.
    Proven(Params),
    /// The next action has begun.
    Acting,
    /// A checkpoint holds the kept state from before this frame, or holds none.
    Saved(Option<u64>),
    /// The outputs of the frames before `frame`, each with the number of the trial or run that published it.
    Outputs {
        frame: u64,
        outputs: Vec<(Arc<Output>, u64)>,
    },
    /// The answer to a readback.
    ReadBack {
        number: u64,
        excerpts: Result<Vec<Excerpt>>,
    },
}

/// Reads an output into a room, or gives `None` if that cannot be written to.
pub type Fill<'a> = &'a mut dyn FnMut(&mut Room) -> Option<Result<()>>;

/// Whom the executor answers to.
pub trait Overseer: Send + Sync {
    /// Called on any of the executor's threads.
    fn hear(&self, event: Event);

    /// A kernel may be about to call `printf`.
    fn expect_printf(self: Arc<Self>) {}

    /// Has an output of this size read into memory of the overseer's own, if it has a use for that.
    fn make_room(&self, _bytes: usize, _fill: Fill<'_>) -> Option<Result<Bytes>> {
        None
    }
}
