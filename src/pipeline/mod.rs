//! What a script declares and publishes, and what outlives its versions. Knows no Lua.

mod checkpoint;
mod checkpoint_file;
mod choices;
mod inputs;
mod kept;
mod meaning;
mod output_files;
mod outputs;
mod params;
mod selection;
mod stages;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
};

pub(crate) use checkpoint::Checkpoint;
pub use inputs::{Input, InputInfo};
pub(crate) use inputs::{InputForm, Supplied};
pub(crate) use kept::{Kept, Portable};
pub use outputs::{Output, OutputData, OutputOptions, Tolerance};
pub(crate) use outputs::{Pending, Published};
pub(crate) use params::ParamOptions;
pub use params::{Param, ParamKind, Setting};
pub use selection::{Excerpt, Selection};
use serde::{Deserialize, Serialize};
pub(crate) use stages::{Dependency, Lookup, Product, Stage, StageCache};

use crate::compute::Compute;

/// What a script offers its client, in the order that it declared them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schema {
    /// From `cl.param`.
    pub params: Vec<Param>,
    /// From `cl.input`.
    pub inputs: Vec<InputInfo>,
    /// From `cl.action`.
    pub actions: Vec<String>,
    /// Whether it called `cl.on_frame`.
    pub has_frames: bool,
}

/// The state of a host that every version of its script shares. Fields drop in order: `compute` goes last.
pub(crate) struct Pipeline {
    pub settings: RefCell<BTreeMap<String, Setting>>,
    pub inputs: RefCell<BTreeMap<String, Arc<Supplied>>>,
    pub stages: StageCache,
    loads: RefCell<BTreeMap<PathBuf, Vec<inputs::Loaded>>>,
    collections_owed: Cell<u8>,
    last_checkpoint: RefCell<checkpoint_file::Layout>,
    /// Whether the script may run again, so that results are worth keeping.
    pub is_live: Cell<bool>,
    pub compute: Compute,
}

impl Pipeline {
    pub fn new(compute: Compute) -> Self {
        let (settings, inputs, stages, loads, collections_owed, last_checkpoint, is_live) = Default::default();
        Self { settings, inputs, stages, loads, collections_owed, last_checkpoint, is_live, compute }
    }

    /// Lets go of what only versions before `version` used.
    pub fn forget_before(&self, version: u64) {
        self.stages.forget_before(version);
        self.loads.borrow_mut().retain(|_, loads| {
            loads.retain(|loaded| loaded.version >= version);
            !loads.is_empty()
        });
    }
}
