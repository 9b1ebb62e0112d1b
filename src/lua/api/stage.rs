//! `cl.stage`.

use mlua::{MultiValue, Value};

use super::Api;
use crate::lua::runtime::convert::arg;

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let (globals, stages) = (api.lua.globals(), api.records.stages.clone());
    globals.set("require", stages.recorded(api.lua, api.env, "require", globals.get("require")?)?)?;
    api.pure("stage", move |lua, env, (name, body, args): (Value, Value, MultiValue)| {
        stages.call(lua, env, arg(&name, "cl.stage's name")?, &arg(&body, "cl.stage's second argument")?, args)
    })
}
