//! What runs after the top level: `cl.on_frame`, `cl.stop` and `cl.action`.

use std::collections::BTreeSet;

use mlua::{Lua, Table, Value};
use serde::{Deserialize, Serialize};

use super::{
    Api, Declared,
    declared::{OnFrame, name},
};
use crate::{
    error::Error,
    lua::runtime::{
        convert::{Options, arg},
        elements,
    },
};

/// What a frame is told.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub index: u64,
    pub time: f64,
    pub dt: f64,
    pub keys: BTreeSet<String>,
    pub mouse: Mouse,
}

impl Frame {
    /// The `dt` of a frame that is not paced by a clock, unless the script has its own.
    pub const FIXED_DT: f64 = 1.0 / 60.0;
}

/// The mouse over an output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mouse {
    /// In elements from the top left.
    pub position: [f64; 2],
    /// From 0 to 1 across and down.
    pub uv: [f64; 2],
    /// Whether the left button is down.
    pub left: bool,
    /// Whether the right button is down.
    pub right: bool,
    /// Whether it is over the output at all.
    pub inside: bool,
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let declared = api.records.declared.clone();
    api.effect("on_frame", move |_, _, (function, options): (Value, Value)| {
        let options = Options::new(&options, "cl.on_frame", &["frames", "warmup", "dt"])?;
        let (count, dt) = (options.get::<usize>("frames")?.map(|frames| frames as u64), options.get::<f64>("dt")?);
        if dt.is_some_and(|dt| !(dt > 0.0 && dt.is_finite())) {
            return Err(Error::invalid("cl.on_frame, option 'dt': expected a number of seconds above 0").into());
        }
        let (function, warmup) = (arg(&function, "cl.on_frame's first argument")?, options.get::<usize>("warmup")?);
        declared.on_frame.replace(Some(OnFrame { function, count, dt }));
        let schema = &mut *declared.schema.borrow_mut();
        (schema.has_frames, schema.warmup) = (true, warmup.unwrap_or(0) as u64);
        Ok(())
    })?;
    let declared = api.records.declared.clone();
    api.effect("stop", move |_, _, ()| {
        declared.has_stopped.set(true);
        Ok(())
    })?;
    let declared = api.records.declared.clone();
    api.effect("action", move |_, _, (title, function): (Value, Value)| {
        let (name, function) = (name(&title, "cl.action")?, arg(&function, "cl.action's second argument")?);
        let (names, actions) = (&mut declared.schema.borrow_mut().actions, &mut declared.actions.borrow_mut());
        if names.contains(&name) {
            return Err(Error::invalid(format!("there is already an action '{name}'")).into());
        }
        names.push(name);
        actions.push(function);
        Ok(())
    })?;
    let declared = api.records.declared.clone();
    let unknown = api.refusing_metatable(move |_, name| {
        Error::unknown("the script", "param", name, declared.schema.borrow().params.iter().map(|param| &param.name))
    })?;
    api.lua.set_named_registry_value("params", unknown)
}

impl Frame {
    /// The frame as a script is given it.
    pub fn to_table(&self, lua: &Lua, declared: &Declared) -> mlua::Result<Table> {
        let params = lua.create_table()?;
        for param in &declared.schema.borrow().params {
            params.raw_set(param.name.as_str(), elements::plain(lua, &param.value)?)?;
        }
        params.set_metatable(Some(lua.named_registry_value("params")?))?;
        let Mouse { position: [x, y], uv: [u, v], left, right, inside } = self.mouse;
        let mouse = lua.create_table_from([("x", x), ("y", y), ("u", u), ("v", v)])?;
        [("left", left), ("right", right), ("inside", inside)]
            .into_iter()
            .try_for_each(|(name, down)| mouse.raw_set(name, down))?;
        let keys = lua.create_table_from(self.keys.iter().map(|key| (key.as_str(), true)))?;
        let table = lua.create_table_from([("params", params), ("mouse", mouse), ("keys", keys)])?;
        table.raw_set("index", self.index)?;
        table.raw_set("time", self.time)?;
        table.raw_set("dt", self.dt)?;
        Ok(table)
    }
}
