//! `cl.load` and `cl.files`.

use std::path::PathBuf;

use mlua::{Lua, Value};

use super::{Api, payload};
use crate::{
    error::Error,
    formats::{Doubts, Hints, LoadOptions},
    lua::{
        binding::Env,
        capture::graph,
        runtime::convert::{Options, arg},
    },
};

/// The names of the options that `cl.load` and `cl.input` share, and of `own`.
pub(super) fn load_option_names(own: &[&'static str]) -> Vec<&'static str> {
    [&["type", "shape", "srgb", "image"], own, &Hints::NAMES].concat()
}

pub(super) fn load_options(lua: &Lua, options: &Options<'_>, owner: &str) -> mlua::Result<LoadOptions> {
    let mut hints = Hints::default();
    for name in Hints::NAMES {
        if let Some(value) = options.get::<Value>(name)? {
            let what = format!("{owner}, option '{name}'");
            hints.set(name, &graph::tree(lua, &value, &what)?).map_err(|error| error.within(what))?;
        }
    }
    let as_mesh = matches!(options.get::<Value>("type")?, Some(Value::String(name)) if name == "mesh");
    let (ty, shape) = (if as_mesh { None } else { options.get("type")? }, options.get("shape")?);
    let (srgb, as_image) = (options.flag("srgb")?, options.flag("image")?);
    let how = LoadOptions { ty, shape, srgb, hints, as_image, as_mesh, ..LoadOptions::default() };
    if as_mesh && how.wants_an_array() {
        return Err(Error::invalid(format!("{owner}: shape, srgb and image are for one array, not for a mesh")).into());
    }
    Ok(how)
}

/// Warns of each doubt that has not been told before.
pub(super) fn tell(env: &Env, doubts: Doubts, note: Option<&str>) {
    for doubt in doubts.into_iter().filter(|doubt| env.pipeline().doubts_told.borrow_mut().insert(doubt.clone())) {
        let warning = note.into_iter().fold(Error::new(doubt), Error::with_note);
        env.compute().reporter().warn(&warning.at(env.call_stack()));
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let known = load_option_names(&["label"]);
    api.lookup("load", move |lua, env, (path, options): (Value, Value)| {
        let (files, options, mut doubts) = (env.files(), Options::new(&options, "cl.load", &known)?, Doubts::new());
        let path = files.data_path(&arg::<PathBuf>(&path, "cl.load's path")?);
        let (how, label) = (load_options(lua, &options, "cl.load")?, options.get::<String>("label")?);
        let loaded = env.pipeline().load(files, &path, &how, &mut doubts)?;
        tell(env, doubts, None);
        payload::to_lua(lua, env, loaded, &|memory, member| {
            memory.labelled(member.or(label.as_deref()).map(Into::into))
        })
    })?;
    api.lookup("files", |_, env, pattern: Value| {
        let paths = env.files().glob(&arg::<String>(&pattern, "cl.files's pattern")?)?;
        // The same on every system, so that a script can take them apart.
        Ok(paths.iter().map(|path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")).collect::<Vec<_>>())
    })
}
