//! `cl.load`, `cl.save` and `cl.files`.

use std::{path::PathBuf, rc::Rc};

use mlua::Value;

use super::{Api, buffer::with_label};
use crate::{
    compute::Memory,
    data::Part,
    error::Result,
    formats::{self, LoadOptions, SaveOptions},
    lua::{
        binding::unwrap,
        capture::graph,
        runtime::convert::{Options, arg},
    },
};

/// The options that `cl.load` and `cl.input` share, and whether an image is wanted.
pub(super) fn load_options(options: &Options<'_>) -> Result<(LoadOptions, bool)> {
    let how = LoadOptions {
        ty: options.get("type")?,
        shape: options.get("shape")?,
        srgb: options.flag("srgb")?,
        meaning: None,
        layer: options.get("layer")?,
        big_endian: options.flag("big_endian")?,
        largest: None,
    };
    Ok((how, options.flag("image")?))
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.lookup("load", |lua, env, (path, options): (Value, Value)| {
        let (files, options) = (
            env.files(),
            Options::new(&options, "cl.load", &["type", "shape", "srgb", "layer", "big_endian", "image", "label"])?,
        );
        let (path, (how, as_image)) =
            (files.data_path(&arg::<PathBuf>(&path, "cl.load's path")?), load_options(&options)?);
        with_label(lua, env, env.pipeline().load(files, &path, &how, as_image)?, &options)
    })?;
    api.effect("save", |lua, env, (path, value, options): (Value, Value, Value)| {
        let (files, options) = (env.files(), Options::new(&options, "cl.save", &["bits", "range", "srgb"])?);
        let path = files.data_path(&arg::<PathBuf>(&path, "cl.save's path")?);
        let how = SaveOptions { bits: options.get("bits")?, range: options.get("range")?, srgb: options.flag("srgb")? };
        let write = |save: &dyn Fn() -> Result<()>| {
            let saved = if env.services().describing { Ok(()) } else { files.writing(&path, save) };
            saved.map_err(|error| error.within(format_args!("cannot save {}", files.name(&path))))
        };
        match unwrap::<Rc<Memory>>(&value) {
            Some(memory) => {
                let array = env.work().read(&*memory?, Part::Whole)?;
                write(&|| formats::save(&path, &array, how))?;
            }
            None => {
                let data = graph::tree(lua, &value, "cl.save's value")?;
                write(&|| formats::save_value(&path, &data))?;
            }
        }
        Ok(())
    })?;
    api.lookup("files", |_, env, pattern: Value| {
        let paths = env.files().glob(&arg::<String>(&pattern, "cl.files's pattern")?)?;
        // The same on every system, so that a script can take them apart.
        Ok(paths.iter().map(|path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")).collect::<Vec<_>>())
    })
}
