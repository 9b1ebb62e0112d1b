//! A Lua function moved into a state of its own, where it can run off the script's thread.

use std::sync::Arc;

use mlua::{Function, Lua, Table, Value, chunk::ChunkMode};

use super::{
    Purpose,
    bytecode::analyze,
    fingerprint,
    graph::{self, Treat},
    type_metatables,
};
use crate::{
    compute::ScriptFunction,
    data::{Digest, Graph},
    driver::View,
    error::{Error, Result},
    lua::{
        raw::{self, Detached},
        runtime::{
            Generator, Runtime,
            builtins::Builtins,
            confine,
            convert::describe,
            errors::{self, lift},
            view,
        },
    },
};

const RULE: &str = "it runs in a Lua state of its own, with copies of the plain data and Lua functions that it captures; \
                    pass buffers as arguments, and return results";
/// The parts of `cl` that need no device.
const PORTABLE: [&str; 3] = ["cl.error", "cl.is_error", "cl.now"];

enum Captured {
    /// With the names of its upvalues, and the index of a table of their values.
    Function {
        bytecode: Vec<u8>,
        names: Vec<String>,
        values: usize,
    },
    Builtin(String),
    Globals,
}

pub struct DetachedFunction(Detached);

impl DetachedFunction {
    pub fn new(lua: &Lua, runtime: &Arc<Runtime>, function: &Function) -> mlua::Result<Self> {
        let (builtins, roots) = (Builtins::of(lua)?, [Value::Function(function.clone())]);
        let mut treat = |value: &Value| match (value, builtins.name_of(value)?) {
            (_, Some(name)) if name == "_G" => Ok(Treat::Object(Captured::Globals)),
            (_, Some(name)) if !name.starts_with("cl.") || PORTABLE.contains(&name.as_str()) => {
                Ok(Treat::Object(Captured::Builtin(name)))
            }
            (_, Some(name)) => Ok(Treat::Refuse(format!("is {name}, which needs the script's thread"))),
            (Value::Table(_), None) => Ok(Treat::CopyWithMetatable),
            (Value::Function(function), None) => take_apart(lua, &builtins, function),
            (other, None) => Ok(Treat::Refuse(format!("is {}", describe(other)))),
        };
        let (graph, refused) = graph::capture(lua, &roots, &|_| String::new(), &mut treat)?;
        if let Some(first) = refused.first() {
            let subject = if first.starts_with(' ') { "the function" } else { "the captured variable " };
            return Err(Error::invalid(format!("cl.native: {subject}{first}")).with_note(RULE).into());
        }
        Ok(Self(Detached::new(|lua| assemble(lua, runtime, &graph).map_err(|error| lift(&error)))?))
    }

    /// A digest of the function and of all that its calls so far have left in its state, if one can stand for that.
    /// Call it only when no call is under way or queued.
    pub fn present_state(&self) -> Result<Option<Digest>> {
        let take = |lua: &Lua, function: &Function| -> mlua::Result<_> {
            let mut roots = type_metatables(lua, function)?;
            roots.push(Value::Function(function.clone()));
            roots.extend(Generator::of(lua).mark(lua)?.state().map(|word| Value::Integer(word as i64)));
            let print = fingerprint(lua, Purpose::Stage, &roots, &|_, digester| {
                digester.doubt("a userdata");
                Ok(())
            })?;
            Ok((!print.is_in_doubt()).then(|| print.digest()))
        };
        self.0.with(&mut [], |lua, function, _| {
            confine::without_limit(lua, || take(lua, function)).map_err(|error| lift(&error))
        })
    }
}

fn take_apart(lua: &Lua, builtins: &Builtins, function: &Function) -> mlua::Result<Treat<Captured>> {
    let Some(code) = analyze(function) else { return Ok(Treat::Refuse("is a C function".into())) };
    let (values, globals, mut names) = (lua.create_table()?, lua.globals(), Vec::new());
    for (upvalue, usage) in raw::upvalues(lua, function)?.iter().zip(code.upvalues) {
        let (name, value) = (upvalue.name(), upvalue.value());
        if usage.assigned {
            return Ok(Treat::Refuse(format!("assigns to the captured variable '{name}'")));
        }
        if value.as_table() == Some(&globals) {
            if let Some(global) = usage.fields_written.first() {
                return Ok(Treat::Refuse(format!("assigns to the global '{}'", String::from_utf8_lossy(global))));
            }
            for global in usage.fields_read.iter().map(|global| String::from_utf8_lossy(global)) {
                if globals.raw_get::<Value>(&*global)? != builtins.named(&global)? && global != "_VERSION" {
                    return Ok(Treat::Refuse(format!("uses the script's global '{global}'; make that a local")));
                }
            }
        }
        values.raw_set(name, value)?;
        names.push(name.to_owned());
    }
    let bytecode = function.dump(false);
    Ok(Treat::Holder(values, Box::new(|values| Captured::Function { bytecode, names, values })))
}

fn assemble(lua: &Lua, runtime: &Arc<Runtime>, graph: &Graph<Captured>) -> mlua::Result<Function> {
    let cl = runtime.set_up(lua, |cl| Ok(cl.clone()))?;
    confine::without_limit(lua, || rebuild(lua, runtime, &cl, graph))
}

fn rebuild(lua: &Lua, runtime: &Runtime, cl: &Table, graph: &Graph<Captured>) -> mlua::Result<Function> {
    let builtins = Builtins::of(lua)?;
    let refuse = |what: &'static str| {
        let raise = move |_: &Lua, (_, name): (Value, Value)| -> mlua::Result<()> {
            Err(Error::invalid(format!("a native kernel cannot use {what}{}", name.to_string()?))
                .with_note(RULE)
                .into())
        };
        let raise = runtime.function(lua, raise)?;
        let metatable = builtins.metatable_for_misses(lua, raise.clone())?;
        metatable.raw_set("__newindex", raise).map(|()| metatable)
    };
    cl.set_metatable(Some(refuse("cl.")?))?;
    // For a global that the script defines later. Modules get the real table, where a missing name is nil.
    let globals = lua.create_table()?;
    lua.globals().for_each(|name: Value, value: Value| globals.raw_set(name, value))?;
    globals.set_metatable(Some(refuse("the global ")?))?;

    let (mut roots, [tables, objects]) = graph::restore(lua, graph, &mut |captured| match captured {
        Captured::Function { bytecode, .. } => {
            lua.load(bytecode).set_mode(ChunkMode::Binary).into_function().map(Value::Function)
        }
        Captured::Builtin(name) => builtins.named(name),
        Captured::Globals => Ok(Value::Table(globals.clone())),
    })?;
    for (index, captured) in (1..).zip(&graph.objects) {
        let Captured::Function { names, values, .. } = captured else { continue };
        let (function, values): (Function, Table) = (objects.raw_get(index as i64)?, tables.raw_get(values + 1)?);
        for (slot, name) in (1..).zip(names) {
            raw::set_upvalue(lua, &function, slot, values.raw_get(name.as_str())?)?;
        }
    }
    lua.unpack(roots.pop_front().unwrap_or_default())
}

impl ScriptFunction for DetachedFunction {
    fn run(&self, args: &Graph<usize>, views: &mut [View<'_>]) -> Result<Graph<()>> {
        self.0.with(views, |lua, function, views| {
            let call = |views: &[Value]| {
                let (args, _) = graph::restore(lua, args, &mut |&index| Ok(views[index].clone()))?;
                let results = errors::call(lua, function, args)?.into_vec();
                if results.is_empty() {
                    return Ok(Graph::default());
                }
                let (results, refused) =
                    graph::capture(lua, &results, &|i| format!("result {}", i + 1), &mut |value| {
                        Ok(Treat::plain(value))
                    })?;
                graph::refuse_any(&refused, "a native kernel returns plain data")?;
                Ok(results)
            };
            view::lend(lua, views, call).flatten().map_err(|error| lift(&error))
        })
    }
}
