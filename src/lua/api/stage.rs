//! `cl.stage`, and the `require` that stages can depend on.

use mlua::{MultiValue, Value};

use super::Api;
use crate::lua::runtime::convert::arg;

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let stages = api.records.stages.clone();
    let require =
        move |lua: &_, env: &_, name: Value| stages.require(lua, env, &arg::<String>(&name, "require's name")?);
    api.lua.globals().set("require", api.function(require)?)?;
    let stages = api.records.stages.clone();
    api.pure("stage", move |lua, env, (name, body, args): (Value, Value, MultiValue)| {
        stages.call(lua, env, arg(&name, "cl.stage's name")?, &arg(&body, "cl.stage's second argument")?, args)
    })
}
