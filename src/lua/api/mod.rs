//! The functions and userdata of `cl`.
//!
//! A new type of userdata is a file here, with its [`Object`] and an `install` that registers it, and a line in
//! [`PARTS`].

mod buffer;
mod declared;
mod destructor;
mod device;
mod encoding;
mod event;
mod files;
mod frames;
mod input;
mod keep;
mod kernel;
mod native;
mod output;
mod param;
mod payload;
mod program;
mod queue;
mod sampler;
mod save;
mod stage;
mod token;
mod types;
mod warn;

use std::rc::Rc;

pub use declared::Declared;
pub use frames::{Frame, Mouse};
pub use keep::KeptState;
use mlua::{AnyUserData, FromLuaMulti, Function, IntoLuaMulti, Lua, ObjectLike, Table, Value};
pub use save::Saves;

use super::{
    binding::{self, Env, Object},
    runtime::{builtins::Builtins, convert::expected},
    stage::Stages,
};
use crate::error::Error;

/// Each adds its userdata types and its functions to a state.
const PARTS: &[fn(&Api<'_>) -> mlua::Result<()>] = &[
    buffer::install,
    destructor::install,
    device::install,
    event::install,
    files::install,
    frames::install,
    input::install,
    keep::install,
    kernel::install,
    native::install,
    output::install,
    param::install,
    program::install,
    queue::install,
    sampler::install,
    save::install,
    stage::install,
    token::install,
    types::install,
    warn::install,
];

/// What a script has declared, kept, staged and saved, for the host to ask about.
pub struct Records {
    declared: Rc<Declared>,
    kept: Rc<KeptState>,
    stages: Rc<Stages>,
    saves: Rc<Saves>,
}

impl Records {
    pub fn declared(&self) -> &Declared {
        &self.declared
    }

    pub fn kept(&self) -> &KeptState {
        &self.kept
    }

    pub fn stages(&self) -> &Stages {
        &self.stages
    }

    pub fn saves(&self) -> &Saves {
        &self.saves
    }
}

/// Fills the `cl` of a script's state.
pub fn install(lua: &Lua, env: &Rc<Env>, cl: &Table, kept: KeptState) -> mlua::Result<Records> {
    let records = Records { declared: Rc::default(), kept: Rc::new(kept), stages: Rc::default(), saves: Rc::default() };
    let api = Api { lua, env, cl, records: &records };
    PARTS.iter().try_for_each(|install| install(&api))?;
    api.pure("info", |lua, env, object: Value| {
        let refusal = || expected("a device, program, kernel, buffer, image or event", &object).within("cl.info");
        Ok(env.info(lua, &object)?.ok_or_else(refusal)?)
    })?;
    cl.set_metatable(Some(api.refusing_metatable(|cl, name| {
        let mut known: Vec<String> = cl.pairs::<String, Value>().filter_map(|pair| Some(pair.ok()?.0)).collect();
        known.sort();
        Error::unknown("cl", "member", name, known)
    })?))?;
    Ok(records)
}

/// What each file's `install` adds to a state with.
struct Api<'a> {
    lua: &'a Lua,
    env: &'a Rc<Env>,
    cl: &'a Table,
    records: &'a Records,
}

impl Api<'_> {
    fn register<T: Object>(&self) -> mlua::Result<()> {
        binding::register::<T>(self.lua, self.env)
    }

    fn function<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<Function> {
        self.env.function(self.lua, binding)
    }

    /// Adds a function whose result follows from its arguments, or whose effect a stage may skip.
    fn pure<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &str,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        self.cl.set(name, self.function(binding)?)
    }

    /// Adds a function with an effect that must not be skipped: a stage that calls it always runs.
    fn effect<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &str,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        self.pure(name, move |lua, env, args| {
            env.effects().note();
            binding(lua, env, args)
        })
    }

    /// Adds a function that looks at the outside: a stage that calls it runs again when its result differs.
    fn lookup<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &'static str,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        let stages = self.records.stages.clone();
        stages.add_lookup(name, self.function(binding)?);
        self.pure(name, move |lua, env, args| stages.look_up(lua, env, name, args))
    }

    /// A metatable that raises `refuse(table, key)` for any key that its table lacks.
    fn refusing_metatable(&self, refuse: impl Fn(&Table, &str) -> Error + 'static) -> mlua::Result<Table> {
        let index = self.function(move |_, _, (table, key): (Table, Value)| -> mlua::Result<()> {
            Err(refuse(&table, &key.to_string()?).into())
        })?;
        Builtins::of(self.lua)?.metatable_for_misses(self.lua, index)
    }
}

/// A table of some of a userdata's fields, for `cl.info`.
fn fields_of(lua: &Lua, object: &Value, names: &[&str]) -> mlua::Result<Table> {
    let (table, object) = (lua.create_table()?, lua.convert::<AnyUserData>(object)?);
    for &name in names {
        table.set(name, object.get::<Value>(name)?)?;
    }
    Ok(table)
}
