//! What a script declares and publishes, and what outlives its versions. Knows no Lua.

mod checkpoint;
mod checkpoint_file;
mod choices;
mod inputs;
mod kept;
mod loads;
mod meaning;
mod output_files;
mod outputs;
mod params;
mod payload;
mod selection;
mod side_files;
mod stages;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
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
pub(crate) use payload::Payload;
pub use selection::{Excerpt, Selection};
use serde::{Deserialize, Serialize};
pub(crate) use stages::{Dependency, Lookup, Product, Stage, StageCache};

use crate::{
    compute::Compute,
    error::{Error, ErrorKind, Result},
};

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
    /// How many frames run before those that count, by its `warmup`.
    #[serde(default)]
    pub warmup: u64,
}

/// The state of a host that every version of its script shares. Fields drop in order: `compute` goes last.
pub(crate) struct Pipeline {
    pub settings: RefCell<BTreeMap<String, Setting>>,
    pub inputs: RefCell<BTreeMap<String, Arc<Supplied>>>,
    pub stages: StageCache,
    loads: RefCell<BTreeMap<PathBuf, Vec<loads::Loaded>>>,
    collections_owed: Cell<u8>,
    last_checkpoint: RefCell<checkpoint_file::Layout>,
    /// Whether the script may run again, so that results are worth keeping.
    pub is_live: Cell<bool>,
    /// The same, for a host that is not live.
    pub repeats_runs: Cell<bool>,
    /// Whether the script is running for the inspector, so that no stage is spared and nothing is saved.
    pub is_inspected: Cell<bool>,
    /// What has been said of files, which is said only once.
    pub doubts_told: RefCell<BTreeSet<String>>,
    pub compute: Compute,
}

impl Pipeline {
    pub fn new(compute: Compute) -> Self {
        let (settings, inputs, stages, loads, collections_owed, last_checkpoint) = Default::default();
        let (is_live, repeats_runs, is_inspected, doubts_told) = Default::default();
        Self {
            settings,
            inputs,
            stages,
            loads,
            collections_owed,
            last_checkpoint,
            is_live,
            repeats_runs,
            is_inspected,
            doubts_told,
            compute,
        }
    }

    /// Raises for a param, an input or one of `actions` that the client has named and the script has not declared.
    pub fn check_names(&self, schema: &Schema, actions: &[String]) -> Result<()> {
        let check = |noun: &str, given: Vec<&String>, known: Vec<&String>| {
            let unknown = given.iter().find(|name| !known.contains(name));
            unknown.map_or(Ok(()), |name| {
                Err(Error::unknown("the script", noun, name, &known).with_kind(ErrorKind::Usage))
            })
        };
        check("param", self.settings.borrow().keys().collect(), schema.params.iter().map(|it| &it.name).collect())?;
        check("input", self.inputs.borrow().keys().collect(), schema.inputs.iter().map(|it| &it.name).collect())?;
        check("action", actions.iter().collect(), schema.actions.iter().collect())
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
