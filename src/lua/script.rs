//! One version of a script, as the host drives it.

use std::{path::Path, rc::Rc, sync::Arc};

use mlua::{Function, IntoLuaMulti, Lua};

use super::{
    api::{self, Declared, Frame, KeptState, Records},
    binding::{Env, Services},
    raw,
    runtime::{
        Runtime, StateSettings, confine,
        errors::{self, lift},
        modules,
    },
};
use crate::{
    error::{Error, ErrorKind, Result},
    pipeline::{Kept, Pipeline},
    watch::Files,
};

/// The state goes first when this is dropped: its finalizers release what it holds.
pub struct Script {
    lua: raw::State,
    records: Records,
    env: Rc<Env>,
}

impl Script {
    /// A fresh state, in which nothing has run yet. All that a run holds is made here.
    pub fn new(settings: StateSettings, services: Services, pipeline: Rc<Pipeline>, kept: Kept) -> Result<Self> {
        let (lua, runtime) = (raw::State::new(), Runtime::new(settings));
        let set_up = runtime.set_up(&lua, |cl| {
            let env = Rc::new(Env::new(&lua, runtime.clone(), services, pipeline)?);
            Ok((api::install(&lua, &env, cl, KeptState::new(kept))?, env))
        });
        let (records, env) = set_up.map_err(|error| lift(&error))?;
        Ok(Self { lua, records, env })
    }

    /// Does the host's own work in the state, which has to succeed even if the script has used up its memory.
    fn aside<T>(&self, work: impl FnOnce(&Lua) -> mlua::Result<T>) -> Result<T> {
        confine::without_limit(&self.lua, || work(&self.lua)).map_err(|error| lift(&error))
    }

    pub fn files(&self) -> &Arc<Files> {
        self.env.files()
    }

    /// Its params, inputs, outputs, frames and actions.
    pub fn declared(&self) -> &Declared {
        self.records.declared()
    }

    /// Makes this the version whose callbacks run. Those of `resting` are kept for it.
    pub fn activate(&self, resting: Option<&Self>) {
        self.env.scheduler().set_script(Some(self.env.clone()), resting.map(|script| script.files().version()));
    }

    /// Runs the top level.
    pub fn run(&self, path: &Path) -> Result<()> {
        let (files, args) = (self.files(), &self.env.services().args);
        let text = files.source(path)?.ok_or_else(|| Error::new(format!("there is no script {}", path.display())))?;
        let chunk =
            modules::compile(&self.lua, files, path, &text).map_err(|error| confine::explain(&self.lua, error))?;
        let all = (0..).zip([path.display().to_string()].iter().chain(args).cloned()).collect::<Vec<(i64, String)>>();
        self.aside(|lua| lua.globals().set("arg", lua.create_table_from(all)?))?;
        let ran = self.call(&chunk, mlua::Variadic::from(args.clone()));
        self.env.leave_top_level();
        ran
    }

    pub fn frame(&self, frame: &Frame) -> Result<()> {
        let Some(function) = self.declared().frame_function() else { return Ok(()) };
        let table = self.aside(|lua| frame.to_table(lua, self.declared()))?;
        self.env.scheduler().set_frame(Some(frame.index));
        let ran = self.call(&function, table);
        self.env.scheduler().set_frame(None);
        ran
    }

    pub fn action(&self, name: &str) -> Result<()> {
        self.call(&self.declared().action(name)?, ())
    }

    fn call(&self, function: &Function, args: impl IntoLuaMulti) -> Result<()> {
        errors::call(&self.lua, function, args)?;
        self.declared().tell_progress(&self.env)
    }

    /// Ends the saves of a run that is not live, by how that has ended.
    pub fn end_saves(&self, result: Result<()>) -> Result<()> {
        match result {
            Ok(()) => self.records.saves().finish(&self.env),
            Err(error) if error.kind() == ErrorKind::Usage => Err(self.records.saves().put_back(error)),
            failure => failure,
        }
    }

    /// The stages that have run since this was last called, and how many were spared.
    pub fn take_stages(&self) -> (Vec<String>, usize) {
        self.records.stages().take_tally()
    }

    /// The kept state as it is now, and an error if some of it could not be taken.
    pub fn kept(&self) -> Result<(Kept, Result<()>)> {
        self.aside(|lua| self.records.kept().capture(lua, &self.env))
    }

    /// Runs `change`, and then gives the kept tables their entries back. Says whether that could be done.
    pub fn with_kept_tables_put_back(&self, change: impl FnOnce() -> Result<()>) -> Result<bool> {
        let bookmark = self.aside(|lua| self.records.kept().bookmark(lua, &self.env))?;
        change()?;
        self.aside(|lua| self.records.kept().go_back(lua, &self.env, &bookmark))
    }

    /// Lets go of its memory and runs the `on_release` functions of whatever that frees. It must be active.
    pub fn retire(&self) -> Result<()> {
        if !self.env.has_destructors() {
            return Ok(());
        }
        self.declared().take_outputs();
        self.records.kept().forget();
        self.aside(|_| self.env.release_memories())?;
        self.env.scheduler().settle(None).map(drop)
    }
}
