//! One version of a script, as the host drives it.

use std::{path::Path, rc::Rc, sync::Arc};

use mlua::{Lua, Table, Value};

use super::{
    Base, Frame, Services,
    base::{builtins, name_builtins},
    buffer, confine, device,
    env::{Api, Env},
    errors::{self, lift},
    event, files, image, keep, kernel, modules, native, pipeline, program, raw, stage, types,
};
use crate::{
    error::{Error, Result},
    pipeline::{Kept, Pending, Pipeline, Schema, Setting},
    watch::Files,
};

/// The state goes first when this is dropped: its finalizers release what it holds.
pub struct Script {
    lua: Lua,
    env: Rc<Env>,
}

impl Script {
    /// A fresh state, in which nothing has run yet.
    pub fn new(base: Base, services: Rc<Services>, pipeline: Rc<Pipeline>, kept: Kept) -> Result<Self> {
        let (lua, base) = (raw::new_state(), Arc::new(base));
        let set_up = || -> mlua::Result<Rc<Env>> {
            let cl = base.install(&lua)?;
            let env = Rc::new(Env::new(&lua, base.clone(), services, pipeline, keep::State::new(kept))?);
            let api = Api { lua: &lua, env: &env, cl: &cl };
            let parts = [
                types::install,
                device::install,
                buffer::install,
                image::install,
                program::install,
                kernel::install,
                event::install,
                native::install,
                files::install,
                pipeline::install,
                keep::install,
                stage::install,
            ];
            parts.iter().try_for_each(|install| install(&api))?;
            let unknown = api.make(|_, _, (cl, name): (Table, Value)| -> mlua::Result<()> {
                let mut known =
                    cl.pairs::<String, Value>().map(|pair| Ok(pair?.0)).collect::<mlua::Result<Vec<_>>>()?;
                known.sort();
                Err(Error::unknown("cl", "member", &name.to_string()?, known).into())
            })?;
            cl.set_metatable(Some(lua.create_table_from([("__index", &unknown)])?))?;
            confine::restrict(&lua, &base)?;
            name_builtins(&lua)?;
            // These raise and do nothing else, so a stage may reach them.
            builtins(&lua)?.raw_set(unknown, "cl.(unknown)")?;
            builtins(&lua)?
                .raw_set(lua.named_registry_value::<Table>("params")?.get::<Value>("__index")?, "cl.(params)")?;
            confine::limit_memory(&lua, &base).map(|()| env)
        };
        let env = set_up().map_err(|error| lift(&error))?;
        Ok(Self { lua, env })
    }

    /// Does the host's own work in the state, which has to succeed even if the script has used up its memory.
    fn aside<T>(&self, work: impl FnOnce(&Lua) -> mlua::Result<T>) -> Result<T> {
        confine::without_limit(&self.lua, || work(&self.lua)).map_err(|error| lift(&error))
    }

    pub fn files(&self) -> &Arc<Files> {
        &self.env.base.files
    }

    /// Makes this the version whose callbacks run. Those of `resting` are kept for it.
    pub fn activate(&self, resting: Option<&Self>) {
        self.env.scheduler().set_script(Some(self.env.clone()), resting.map(|script| script.files().version()));
    }

    /// Runs the top level.
    pub fn run(&self, path: &Path) -> Result<()> {
        let (files, args) = (self.files(), &self.env.services.args);
        let text = files.source(path)?.ok_or_else(|| Error::new(format!("there is no script {}", path.display())))?;
        let chunk =
            modules::compile(&self.lua, files, path, &text).map_err(|error| confine::explain(&self.lua, error))?;
        let all = (0..).zip([path.display().to_string()].iter().chain(args).cloned()).collect::<Vec<(i64, String)>>();
        self.aside(|lua| lua.globals().set("arg", lua.create_table_from(all)?))?;
        let ran = errors::call(&self.lua, &chunk, mlua::Variadic::from(args.clone()));
        self.env.declared.past_top_level.set(true);
        ran.and_then(|_| pipeline::report_progress(&self.env))
    }

    /// Whether there is a next frame to run.
    pub fn wants_frames(&self) -> bool {
        self.env.declared.on_frame.borrow().is_some() && !self.env.declared.stopped.get()
    }

    /// How many frames the script asks for when it is not live.
    pub fn frame_count(&self) -> Option<u64> {
        self.env.declared.on_frame.borrow().as_ref()?.1
    }

    pub fn frame(&self, frame: &Frame) -> Result<()> {
        let Some((function, _)) = self.env.declared.on_frame.borrow().clone() else { return Ok(()) };
        let table = self.aside(|lua| pipeline::frame_table(lua, &self.env, frame))?;
        errors::call(&self.lua, &function, table).and_then(|_| pipeline::report_progress(&self.env))
    }

    pub fn action(&self, name: &str) -> Result<()> {
        let index = self.action_index(name)?;
        let function = self.env.declared.actions.borrow()[index].clone();
        errors::call(&self.lua, &function, ()).and_then(|_| pipeline::report_progress(&self.env))
    }

    pub fn action_index(&self, name: &str) -> Result<usize> {
        let names = &self.env.declared.schema.borrow().actions;
        names.iter().position(|known| known == name).ok_or_else(|| Error::unknown("the script", "action", name, names))
    }

    pub fn schema(&self) -> Schema {
        self.env.declared.schema.borrow().clone()
    }

    /// Checks a setting, or with none the default, against the param that it is for, and applies it if that is live.
    /// Says whether the script has to run again for it; `None` if it has no such param.
    pub fn offer(&self, name: &str, setting: Option<&Setting>) -> Option<Result<bool>> {
        let mut schema = self.env.declared.schema.borrow_mut();
        let param = schema.params.iter_mut().find(|param| param.name == name)?;
        Some(setting.map_or_else(|| Ok(param.default.clone()), |setting| param.accept(setting)).map(|value| {
            match param.live {
                true => {
                    param.value = value;
                    false
                }
                false => value != param.value,
            }
        }))
    }

    pub fn read_input_at_top_level(&self, name: &str) -> bool {
        self.env.declared.inputs_at_top_level.borrow().contains(name)
    }

    /// What has been published since this was last called.
    pub fn take_outputs(&self) -> Pending {
        self.env.declared.outputs.take()
    }

    /// The stages that have run since this was last called, and how many were spared.
    pub fn take_stages(&self) -> (Vec<String>, usize) {
        (self.env.stages.ran.take(), self.env.stages.spared.take())
    }

    /// The kept state as it is now, and an error if some of it could not be taken.
    pub fn kept(&self) -> Result<(Kept, Result<()>)> {
        let (kept, refused) = self.aside(|lua| self.env.kept.capture(lua))?;
        Ok((kept, keep::refuse_any(&refused)))
    }

    /// Lets go of its memory and runs the `on_release` functions of whatever that frees. It must be active.
    pub fn retire(&self) -> Result<()> {
        if !self.env.has_release_hooks.get() {
            return Ok(());
        }
        self.take_outputs();
        self.env.kept.forget();
        self.aside(|_| self.env.release_memories())?;
        self.env.scheduler().settle(None).map(drop)
    }
}
