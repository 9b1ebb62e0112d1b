//! `cl.param`.

use mlua::{Lua, Value};

use super::{Api, Declared, declared::name};
use crate::{
    error::Error,
    lua::{
        binding::Env,
        capture::graph,
        runtime::{convert::Options, elements},
    },
    pipeline::{Param, ParamOptions},
};

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let declared = api.records.declared.clone();
    api.lookup("param", move |lua, env, args| param(lua, env, &declared, args))
}

fn param(
    lua: &Lua,
    env: &Env,
    declared: &Declared,
    (title, default, options): (Value, Value, Value),
) -> mlua::Result<Value> {
    let name = name(&title, "cl.param")?;
    let options = Options::new(&options, "cl.param", &["type", "min", "max", "step", "choices", "help", "live"])?;
    let choices = options.get::<Vec<Value>>("choices")?.unwrap_or_default();
    let options = ParamOptions {
        kind: options.get("type")?,
        min: options.get::<f64>("min")?.filter(|min| min.is_finite()),
        max: options.get::<f64>("max")?.filter(|max| max.is_finite()),
        step: options.get("step")?,
        choices: choices.iter().map(|choice| graph::tree(lua, choice, "a choice")).collect::<mlua::Result<_>>()?,
        help: options.get("help")?,
        live: options.flag("live")?,
        folder: env.files().root().into(),
    };
    let mut param = Param::declare(&name, graph::tree(lua, &default, "the default")?, options)?;
    if declared.schema.borrow().params.iter().all(|known| known.name != name) {
        (env.services().declaring)(&param);
    }
    if !env.is_at_top_level() {
        declared.params_asked_later.borrow_mut().insert(name.clone());
    }
    if let Some(setting) = env.pipeline().settings.borrow().get(&name) {
        param.value = param
            .accept(setting)
            .map_err(|error| error.with_note("the value was set from outside the script, as by --set"))?;
    }
    let value = elements::plain(lua, &param.value)?;
    let mut schema = declared.schema.borrow_mut();
    let params = &mut schema.params;
    match params.iter().find(|known| known.name == name) {
        Some(known) if (known.kind, &known.default) != (param.kind, &param.default) => {
            return Err(Error::invalid(format!(
                "param '{name}' is already declared, with the default {}",
                known.default
            ))
            .into());
        }
        // A change that the script has not yet been run again for is not its value.
        Some(known) => return elements::plain(lua, &known.value),
        None => params.push(param),
    }
    drop(schema);
    declared.stop_if_described(env)?;
    Ok(value)
}
