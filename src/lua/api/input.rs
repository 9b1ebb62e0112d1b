//! `cl.input`.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc, sync::Arc};

use mlua::{Function, Lua, Value};

use super::{Api, Declared, buffer::hand_over, declared::name, files, payload};
use crate::{
    compute::{InputDefault, Memory},
    data::{Scalar, Shape},
    error::Error,
    formats::{Doubts, Meaning},
    lua::{
        binding::{Env, unwrap},
        runtime::{convert::Options, errors},
    },
    pipeline::{InputInfo, Payload},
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
    let options = Options::new(&options, "cl.input", &files::load_option_names(&["meaning", "default"]))?;
    let (mut how, default) = (files::load_options(lua, &options, "cl.input")?, options.get::<Function>("default")?);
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
        let info = InputInfo {
            name: name.clone(),
            ty: how.ty.clone(),
            required: default.is_none(),
            is_mesh: how.wants_a_mesh(),
        };
        declared.schema.borrow_mut().inputs.push(info);
    }
    declared.stop_if_described(env)?;
    if env.is_at_top_level() {
        declared.inputs_at_top_level.borrow_mut().insert(name.clone());
    }
    let (mut doubts, note) =
        (Doubts::new(), format!("on the command line, an option is given as --input {name}.OPTION=VALUE"));
    let supplied = env.pipeline().input(env.files(), &name, &how, &mut doubts);
    let supplied =
        supplied.map_err(|error| if error.message().contains(" = ") { error.with_note(&note) } else { error })?;
    files::tell(env, doubts, Some(&note));
    let payload = match (supplied, default) {
        (Some(payload), _) => payload,
        (None, Some(default)) => return make_default(lua, env, declared, name, &default),
        (None, None) if env.services().describing && how.wants_a_mesh() => env.pipeline().stand_in_mesh(&how)?,
        (None, None) if env.services().describing => {
            let shape = how.shape.map_or_else(|| Shape::new(&[16, 16]), Ok)?;
            Payload::Memory(env.work().buffer(how.ty.unwrap_or(Scalar::Float.into()), shape)?)
        }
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
    payload::to_lua(lua, env, payload, &|memory, member| {
        memory.read_only().labelled(Some(member.unwrap_or(&name).into()))
    })
}

/// What `default` gives. A buffer or an image can be written, unlike a supplied one, so it warns when it is.
fn make_default(lua: &Lua, env: &Env, declared: &Declared, name: String, default: &Function) -> mlua::Result<Value> {
    let value = errors::call(lua, default, ())?.pop_front().unwrap_or_default();
    let Some(Ok(memory)) = unwrap::<Rc<Memory>>(&value) else { return Ok(value) };
    let new = |name: &String| Arc::new(InputDefault::new(name.clone(), env.compute().reporter().clone()));
    let mark = declared.input_defaults.borrow_mut().entry(name).or_insert_with_key(new).clone();
    hand_over(lua, env, memory.as_input_default(Some(mark))).map(Value::UserData)
}
