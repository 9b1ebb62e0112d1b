//! What a script has declared and published, and what the host does with that between its runs and frames.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mlua::{Function, Value};

use super::Frame;
use crate::{
    compute::{Event, InputDefault},
    error::{Error, ErrorKind, Result},
    lua::{
        binding::{Env, Progress},
        runtime::convert::{Strict, expected},
    },
    pipeline::{OutputOptions, Pending, Published, Schema, Setting},
};

/// What `cl.on_frame` was given.
pub(super) struct OnFrame {
    pub(super) function: Function,
    /// The number of frames and their length, for a run that is not live.
    pub(super) count: Option<u64>,
    pub(super) dt: Option<f64>,
}

#[derive(Default)]
pub struct Declared {
    pub(super) schema: RefCell<Schema>,
    pub(super) on_frame: RefCell<Option<OnFrame>>,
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
        self.on_frame.borrow().as_ref()?.count
    }

    /// How many frames come before those.
    pub fn warmup(&self) -> u64 {
        self.schema.borrow().warmup
    }

    /// The `dt` of a frame that is not paced by a clock.
    pub fn frame_time(&self) -> f64 {
        self.on_frame.borrow().as_ref().and_then(|frames| frames.dt).unwrap_or(Frame::FIXED_DT)
    }

    /// A frame of a run that is not live.
    pub fn fixed_frame(&self, index: u64) -> Frame {
        let own = self.on_frame.borrow().as_ref().and_then(|frames| frames.dt);
        let time = own.map_or(index as f64 / 60.0, |dt| index as f64 * dt);
        Frame { index, time, dt: self.frame_time(), ..Frame::default() }
    }

    pub(super) fn is_warming_up(&self, env: &Env) -> bool {
        env.scheduler().frame().is_some_and(|index| index < self.warmup())
    }

    /// Ends a run that is only to find some names, once it has declared them all.
    pub(super) fn stop_if_described(&self, env: &Env) -> Result<()> {
        let (sought, schema) = (&env.services().sought, self.schema.borrow());
        let is_declared = |name: &String| {
            schema.params.iter().any(|param| param.name == *name)
                || schema.inputs.iter().any(|input| input.name == *name)
        };
        if sought.is_empty() || !sought.iter().all(is_declared) {
            return Ok(());
        }
        Err(Error::new("all that was sought is declared").with_kind(ErrorKind::Exit(0)))
    }

    pub fn frame_function(&self) -> Option<Function> {
        Some(self.on_frame.borrow().as_ref()?.function.clone())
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

    /// The outputs that have been published as frames of sequences, and have yet to be taken.
    pub fn untaken_sequences(&self) -> Result<Vec<(String, Published, OutputOptions)>> {
        let outputs = self.outputs.borrow();
        let frames = outputs.iter().filter(|(_, (_, options))| options.is_sequence());
        frames
            .map(|(name, (published, options))| {
                Ok((name.clone(), published.try_map(&mut |saved| Ok(saved.clone()))?, options.clone()))
            })
            .collect()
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
