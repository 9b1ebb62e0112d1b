//! What a script has declared and published, and what the host does with that between its runs and frames.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mlua::{Function, Value};

use crate::{
    compute::{Event, InputDefault},
    error::{Error, Result},
    lua::{
        binding::{Env, Progress},
        runtime::convert::{Strict, expected},
    },
    pipeline::{Pending, Schema, Setting},
};

#[derive(Default)]
pub struct Declared {
    pub(super) schema: RefCell<Schema>,
    /// With the number of frames that the script asks for when it is not live.
    pub(super) on_frame: RefCell<Option<(Function, Option<u64>)>>,
    pub(super) has_stopped: Cell<bool>,
    /// In the order of the schema's.
    pub(super) actions: RefCell<Vec<Function>>,
    /// Outputs that have been published since the last run or frame succeeded.
    pub(super) outputs: RefCell<Pending>,
    /// The params that a frame or an action has asked `cl.param` for.
    pub(super) params_asked_later: RefCell<BTreeSet<String>>,
    pub(super) inputs_at_top_level: RefCell<BTreeSet<String>>,
    /// By the name of the input, so that each warns once however often it is asked for.
    pub(super) input_defaults: RefCell<BTreeMap<String, Arc<InputDefault>>>,
    /// Progress that is to be told when the event is over.
    pub(super) untold_progress: RefCell<Option<(Event, Progress)>>,
}

impl Declared {
    pub fn schema(&self) -> Schema {
        self.schema.borrow().clone()
    }

    /// Whether there is a next frame to run.
    pub fn wants_frames(&self) -> bool {
        self.on_frame.borrow().is_some() && !self.has_stopped.get()
    }

    /// How many frames the script asks for when it is not live.
    pub fn frame_count(&self) -> Option<u64> {
        self.on_frame.borrow().as_ref()?.1
    }

    pub fn frame_function(&self) -> Option<Function> {
        Some(self.on_frame.borrow().as_ref()?.0.clone())
    }

    pub fn action(&self, name: &str) -> Result<Function> {
        let names = &self.schema.borrow().actions;
        let index = names.iter().position(|known| known == name);
        Ok(self.actions.borrow()[index.ok_or_else(|| Error::unknown("the script", "action", name, names))?].clone())
    }

    /// Gives each live param its setting, or else its default.
    pub fn set_live_params(&self, settings: &BTreeMap<String, Setting>) {
        for param in self.schema.borrow_mut().params.iter_mut().filter(|param| param.live) {
            let value = settings.get(&param.name).map_or(Ok(param.default.clone()), |setting| param.accept(setting));
            param.value = value.unwrap_or_else(|_| param.value.clone());
        }
    }

    pub fn has_asked_later_for(&self, param: &str) -> bool {
        self.params_asked_later.borrow().contains(param)
    }

    pub fn inputs_at_top_level(&self) -> BTreeSet<String> {
        self.inputs_at_top_level.borrow().clone()
    }

    /// What has been published since this was last called.
    pub fn take_outputs(&self) -> Pending {
        self.outputs.take()
    }

    /// Waits for the work before the last `cl.progress`, and tells the client.
    pub fn tell_progress(&self, env: &Env) -> Result<()> {
        let Some((event, progress)) = self.untold_progress.take() else { return Ok(()) };
        env.scheduler().pace(&event).map(|()| (env.services().progress)(progress))
    }
}

/// The name that `function` is given as its first argument.
pub(super) fn name(value: &Value, function: &str) -> Result<String> {
    let name = String::take(value).ok().filter(|name| !name.is_empty());
    name.ok_or_else(|| expected("a name", value).within(format_args!("{function}'s first argument")))
}
