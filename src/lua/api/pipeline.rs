//! What a script declares and publishes: params, inputs, outputs, frames, actions and progress.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use mlua::{Function, Lua, Table, Value};
use serde::{Deserialize, Serialize};

use crate::lua::{
    class,
    convert::{Options, Strict, arg, expected},
    elements,
    env::{Api, Env},
    errors,
    files::load_options,
    graph,
};
use crate::{
    compute::Memory,
    data::{Scalar, Shape},
    error::{Error, Result},
    pipeline::{InputInfo, OutputOptions, Param, ParamOptions, Pending, Published, Schema, Tolerance},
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
    /// The `dt` of a frame that is not in a live sequence.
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

#[derive(Default)]
pub struct Declared {
    pub schema: RefCell<Schema>,
    pub on_frame: RefCell<Option<(Function, Option<u64>)>>,
    pub actions: RefCell<Vec<Function>>,
    /// Outputs that have been published since the last run or frame succeeded.
    pub outputs: RefCell<Pending>,
    pub inputs_at_top_level: RefCell<BTreeSet<String>>,
    pub past_top_level: Cell<bool>,
    pub stopped: Cell<bool>,
}

impl Declared {
    pub fn at_top_level(&self) -> bool {
        !self.past_top_level.get()
    }
}

impl Strict for Tolerance {
    fn take(value: &Value) -> Result<Self> {
        let tolerance = match value {
            Value::Table(_) => {
                let options = Options::new(value, "a tolerance", &["abs", "rel", "outliers"])?;
                let part = |name| options.get::<f64>(name).map(|part| part.unwrap_or(0.0));
                Self { abs: part("abs")?, rel: part("rel")?, outliers: part("outliers")? }
            }
            _ => Self { abs: f64::take(value)?, ..Self::default() },
        };
        let is_sound =
            [tolerance.abs, tolerance.rel, tolerance.outliers].iter().all(|part| (0.0..f64::INFINITY).contains(part));
        if is_sound { Ok(tolerance) } else { Err(Error::invalid("it must be finite and not negative")) }
    }
}

fn name(value: &Value, function: &str) -> Result<String> {
    let name = String::take(value).ok().filter(|name| !name.is_empty());
    name.ok_or_else(|| expected("a name", value).within(format_args!("{function}'s first argument")))
}

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.lookup("param", param)?;
    api.lookup("input", input)?;
    api.effect("output", |lua, env, (title, value, options): (Value, Value, Value)| {
        let (name, options) =
            (name(&title, "cl.output")?, Options::new(&options, "cl.output", &["tolerance", "range", "view"])?);
        let options = OutputOptions {
            tolerance: options.get("tolerance")?,
            range: options.get("range")?,
            view: options.get("view")?,
        };
        let published = match class::unwrap::<Rc<Memory>>(&value) {
            Some(memory) => Published::Memory(env.work().publish(&*memory?)?),
            None if value.is_nil() => {
                return Err(expected("a buffer, an image or plain data", &value).within("cl.output").into());
            }
            None => Published::Value(graph::tree(lua, &value, &name)?),
        };
        env.declared.outputs.borrow_mut().insert(name, (published, options));
        Ok(())
    })?;
    api.effect("on_frame", |_, env, (function, options): (Value, Value)| {
        let frames = Options::new(&options, "cl.on_frame", &["frames"])?.get::<usize>("frames")?;
        env.declared
            .on_frame
            .replace(Some((arg(&function, "cl.on_frame's first argument")?, frames.map(|frames| frames as u64))));
        env.declared.schema.borrow_mut().has_frames = true;
        Ok(())
    })?;
    api.effect("stop", |_, env, ()| {
        env.declared.stopped.set(true);
        Ok(())
    })?;
    api.effect("action", |_, env, (title, function): (Value, Value)| {
        let (name, function) = (name(&title, "cl.action")?, arg(&function, "cl.action's second argument")?);
        let (names, actions) = (&mut env.declared.schema.borrow_mut().actions, &mut env.declared.actions.borrow_mut());
        if names.contains(&name) {
            return Err(Error::invalid(format!("there is already an action '{name}'")).into());
        }
        names.push(name);
        actions.push(function);
        Ok(())
    })?;
    api.pure("progress", |_, env, (done, total, label): (Value, Value, Value)| {
        let (done, total): (f64, f64) = (arg(&done, "cl.progress's done")?, arg(&total, "cl.progress's total")?);
        let now = (done.clamp(0.0, f64::MAX), total.clamp(0.0, f64::MAX), arg(&label, "cl.progress's label")?);
        // Progress is the device's, not the script's: each is told when the work before it is done,
        // and waiting one call behind keeps the device busy.
        report_progress(env)?;
        match env.scheduler().latest() {
            Some(event) if done < total => drop(env.last_progress.replace(Some((event, now)))),
            last => {
                last.map_or(Ok(()), |event| env.scheduler().pace(&event))?;
                (env.services.progress)(now);
            }
        }
        Ok(())
    })?;

    let unknown = api.make(|_, env, (_, name): (Value, Value)| -> mlua::Result<()> {
        let (name, schema) = (name.to_string()?, env.declared.schema.borrow());
        Err(Error::unknown("the script", "param", &name, schema.params.iter().map(|param| &param.name)).into())
    })?;
    api.lua.set_named_registry_value("params", api.lua.create_table_from([("__index", unknown)])?)
}

pub fn report_progress(env: &Env) -> Result<()> {
    let Some((event, progress)) = env.last_progress.take() else { return Ok(()) };
    env.scheduler().pace(&event).map(|()| (env.services.progress)(progress))
}

fn param(lua: &Lua, env: &Env, (title, default, options): (Value, Value, Value)) -> mlua::Result<Value> {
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
    };
    let mut param = Param::declare(&name, graph::tree(lua, &default, "the default")?, options)?;
    if let Some(setting) = env.pipeline.settings.borrow().get(&name) {
        param.value = param
            .accept(setting)
            .map_err(|error| error.with_note("the value was set from outside the script, as by --set"))?;
    }
    let value = elements::plain(lua, &param.value)?;
    let params = &mut env.declared.schema.borrow_mut().params;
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
    Ok(value)
}

fn input(lua: &Lua, env: &Env, (title, options): (Value, Value)) -> mlua::Result<Value> {
    let name = name(&title, "cl.input")?;
    let options =
        Options::new(&options, "cl.input", &["type", "shape", "srgb", "layer", "big_endian", "image", "default"])?;
    let ((how, as_image), default) = (load_options(&options)?, options.get::<Function>("default")?);
    if env.declared.schema.borrow().inputs.iter().all(|input| input.name != name) {
        let info = InputInfo { name: name.clone(), ty: how.ty.clone(), required: default.is_none() };
        env.declared.schema.borrow_mut().inputs.push(info);
    }
    if env.declared.at_top_level() {
        env.declared.inputs_at_top_level.borrow_mut().insert(name.clone());
    }
    let memory = match (env.pipeline.input(&env.base.files, &name, &how, as_image)?, default) {
        (Some(memory), _) => memory,
        (None, Some(default)) => return Ok(errors::call(lua, &default, ())?.pop_front().unwrap_or_default()),
        (None, None) if env.services.describing => env
            .work()
            .buffer(how.ty.unwrap_or(Scalar::Float.into()), how.shape.map_or_else(|| Shape::new(&[16, 16]), Ok)?)?,
        (None, None) => {
            let error = Error::new(format!("the script needs the input '{name}'"));
            let error = error.with_note(format!("on the command line, give it with --input {name}=FILE"));
            let supplied = env.pipeline.inputs.borrow();
            let unused = supplied
                .keys()
                .find(|given| env.declared.schema.borrow().inputs.iter().all(|input| input.name != **given));
            return Err(unused
                .into_iter()
                .fold(error, |error, given| error.with_note(format!("'{given}' was given")))
                .into());
        }
    };
    env.memory(lua, memory.read_only().labelled(Some(name.into()))).map(Value::UserData)
}

pub fn frame_table(lua: &Lua, env: &Env, frame: &Frame) -> mlua::Result<Table> {
    let params = lua.create_table()?;
    for param in &env.declared.schema.borrow().params {
        params.raw_set(param.name.as_str(), elements::plain(lua, &param.value)?)?;
    }
    params.set_metatable(Some(lua.named_registry_value("params")?))?;
    let Mouse { position: [x, y], uv: [u, v], left, right, inside } = frame.mouse;
    let mouse = lua.create_table_from([("x", x), ("y", y), ("u", u), ("v", v)])?;
    [("left", left), ("right", right), ("inside", inside)]
        .into_iter()
        .try_for_each(|(name, down)| mouse.raw_set(name, down))?;
    let keys = lua.create_table_from(frame.keys.iter().map(|key| (key.as_str(), true)))?;
    let table = lua.create_table_from([("params", params), ("mouse", mouse), ("keys", keys)])?;
    table.raw_set("index", frame.index)?;
    table.raw_set("time", frame.time)?;
    table.raw_set("dt", frame.dt)?;
    Ok(table)
}
