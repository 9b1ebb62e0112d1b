//! `cl.input`.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc, sync::Arc};

use mlua::{Function, Lua, Value};

use super::{Api, Declared, buffer::hand_over, declared::name, files::load_options};
use crate::{
    compute::{InputDefault, Memory},
    data::{Scalar, Shape},
    error::Error,
    formats::Meaning,
    lua::{
        binding::{Env, unwrap},
        runtime::{convert::Options, errors},
    },
    pipeline::InputInfo,
};

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let declared = api.records.declared.clone();
    let warned_of = RefCell::default();
    api.lookup("input", move |lua, env, args| input(lua, env, &declared, &warned_of, args))
}

/// `warned_of` names the inputs that have had their one warning.
fn input(
    lua: &Lua,
    env: &Env,
    declared: &Declared,
    warned_of: &RefCell<BTreeSet<String>>,
    (title, options): (Value, Value),
) -> mlua::Result<Value> {
    let name = name(&title, "cl.input")?;
    let known = ["type", "shape", "srgb", "meaning", "layer", "big_endian", "image", "default"];
    let options = Options::new(&options, "cl.input", &known)?;
    let ((mut how, as_image), default) = (load_options(&options)?, options.get::<Function>("default")?);
    how.meaning = options.choice("meaning", &Meaning::ALL.map(Meaning::name))?.map(|index| Meaning::ALL[index]);
    if how.srgb && how.meaning == Some(Meaning::Numbers) {
        return Err(Error::invalid(r#"cl.input: srgb is for pixels, and cannot go with meaning = "numbers""#).into());
    }
    if let Some(warning) = env.pipeline().doubt_about_input(&name, &how)
        && warned_of.borrow_mut().insert(name.clone())
    {
        env.compute().reporter().warn(&warning.at(env.call_stack()));
    }
    if declared.schema.borrow().inputs.iter().all(|input| input.name != name) {
        let info = InputInfo { name: name.clone(), ty: how.ty.clone(), required: default.is_none() };
        declared.schema.borrow_mut().inputs.push(info);
    }
    if env.is_at_top_level() {
        declared.inputs_at_top_level.borrow_mut().insert(name.clone());
    }
    let memory = match (env.pipeline().input(env.files(), &name, &how, as_image)?, default) {
        (Some(memory), _) => memory,
        (None, Some(default)) => return make_default(lua, env, declared, name, &default),
        (None, None) if env.services().describing => env
            .work()
            .buffer(how.ty.unwrap_or(Scalar::Float.into()), how.shape.map_or_else(|| Shape::new(&[16, 16]), Ok)?)?,
        (None, None) => {
            let error = Error::new(format!("the script needs the input '{name}'"));
            let error = error.with_note(format!("on the command line, give it with --input {name}=FILE"));
            let supplied = env.pipeline().inputs.borrow();
            let unused =
                supplied.keys().find(|given| declared.schema.borrow().inputs.iter().all(|input| input.name != **given));
            return Err(unused
                .into_iter()
                .fold(error, |error, given| error.with_note(format!("'{given}' was given")))
                .into());
        }
    };
    hand_over(lua, env, memory.read_only().labelled(Some(name.into()))).map(Value::UserData)
}

/// What `default` gives. A buffer or an image can be written, unlike a supplied one, so it warns when it is.
fn make_default(lua: &Lua, env: &Env, declared: &Declared, name: String, default: &Function) -> mlua::Result<Value> {
    let value = errors::call(lua, default, ())?.pop_front().unwrap_or_default();
    let Some(Ok(memory)) = unwrap::<Rc<Memory>>(&value) else { return Ok(value) };
    let new = |name: &String| Arc::new(InputDefault::new(name.clone(), env.compute().reporter().clone()));
    let mark = declared.input_defaults.borrow_mut().entry(name).or_insert_with_key(new).clone();
    hand_over(lua, env, memory.as_input_default(Some(mark))).map(Value::UserData)
}
