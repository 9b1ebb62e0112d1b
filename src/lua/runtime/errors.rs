//! Errors between Lua and Rust: one object either way, with the user's own line.

use std::sync::Arc;

use mlua::{Function, IntoLua, IntoLuaMulti, Lua, MultiValue, Table, Value};

use super::{
    Runtime, confine,
    convert::{Options, describe},
    standard,
};
use crate::{
    error::{Error, Location, Result},
    watch::Files,
};

const MOST_CALLERS: usize = 5;
const FIELDS: [&str; 6] = ["message", "code", "name", "cause", "where", "log"];

impl From<Error> for mlua::Error {
    fn from(error: Error) -> Self {
        Self::external(error)
    }
}

/// Our error inside one of `mlua`'s, or one made from it.
pub fn lift(error: &mlua::Error) -> Error {
    match error {
        mlua::Error::CallbackError { cause, .. } => lift(cause),
        mlua::Error::ExternalError(inner) => Error::copy_of(&**inner),
        mlua::Error::RuntimeError(message)
        | mlua::Error::SyntaxError { message, .. }
        | mlua::Error::MemoryError(message) => {
            Error::new(message.split("\nstack traceback:").next().unwrap_or_default())
        }
        other => Error::new(other.to_string()),
    }
}

/// An error as a Lua value.
pub fn to_value(error: Error) -> Value {
    Value::Error(Box::new(error.into()))
}

/// The lines of the user's own code that are running, innermost first.
pub fn call_stack<'a>(lua: &'a Lua, files: &'a Files) -> impl Iterator<Item = Location> + 'a {
    let frame = |level| {
        lua.inspect_stack(level, |frame| {
            let line = frame.current_line()?;
            Some(files.locate(&files.root().join(frame.source().source?.strip_prefix('@')?), line as u32))
        })
    };
    (0..64).map_while(frame).flatten().take(1 + MOST_CALLERS)
}

/// Whatever a script has raised, as an error with a place.
pub fn from_value(lua: &Lua, files: &Files, value: &Value) -> Error {
    let message = match value {
        Value::Error(error) => return lift(error).at(call_stack(lua, files)),
        Value::String(text) => {
            let text = text.to_string_lossy();
            standard::with_hint(lua, &text).unwrap_or(text)
        }
        Value::Table(table) if table.metatable().is_none() => {
            table.raw_get("message").unwrap_or_else(|_| "a table was raised as an error".into())
        }
        Value::Nil => "error() was called with no message".into(),
        other => other.to_string().unwrap_or_else(|_| format!("{} was raised as an error", describe(other))),
    };
    from_message(&message, files, call_stack(lua, files).collect())
}

/// Takes the "file:line:" that Lua puts before a message as the place.
pub fn from_message(mut message: &str, files: &Files, mut stack: Vec<Location>) -> Error {
    let mut named = None;
    // An error that leaves a coroutine gets a second prefix. The innermost is the one that matters.
    while let Some((location, rest)) = split_place(message, files) {
        (named, message) = (Some(location), rest);
    }
    if let Some(named) = named {
        let inner = stack.iter().position(|frame| *frame == named).map_or(0, |at| at + 1);
        stack.splice(..inner, [named]);
    }
    stack.dedup();
    Error::new(message).at(stack)
}

fn split_place<'a>(message: &'a str, files: &Files) -> Option<(Location, &'a str)> {
    let (place, rest) = message.split_once(": ")?;
    let (name, line) = place.rsplit_once(':')?;
    // Lua shortens a long name from the front.
    let is_it = |path: &std::path::PathBuf| match name.strip_prefix("...") {
        Some(tail) => files.name(path).ends_with(tail),
        None => files.name(path) == name,
    };
    Some((files.locate(&files.sources().into_keys().find(is_it)?, line.parse().ok()?), rest))
}

/// Calls into Lua. Whatever is raised comes back with the line that raised it.
pub fn call(lua: &Lua, function: &Function, args: impl IntoLuaMulti) -> Result<MultiValue> {
    protected(lua, function, args).map_err(|error| confine::explain(lua, error))
}

fn protected(lua: &Lua, function: &Function, args: impl IntoLuaMulti) -> Result<MultiValue> {
    let attempt = || -> mlua::Result<MultiValue> {
        let (xpcall, handler): (Function, Function) =
            (lua.named_registry_value("xpcall")?, lua.named_registry_value("handler")?);
        xpcall.call((function, handler, args.into_lua_multi(lua)?))
    };
    let mut results = attempt().map_err(|error| lift(&error))?;
    match (results.pop_front(), results.front()) {
        (Some(Value::Boolean(true)), _) => Ok(results),
        (_, Some(Value::Error(error))) => Err(lift(error)),
        // Lua skips the handler when it is out of memory.
        (_, other) => Err(Error::new(other.and_then(|value| value.to_string().ok()).unwrap_or_default())),
    }
}

/// Makes errors objects with fields, and adds `cl.error` and `cl.is_error`.
pub fn install(lua: &Lua, runtime: &Arc<Runtime>, cl: &Table) -> mlua::Result<()> {
    let files = runtime.files().clone();
    lua.set_named_registry_value("xpcall", lua.globals().get::<Function>("xpcall")?)?;
    lua.set_named_registry_value(
        "handler",
        lua.create_function(move |lua, value| Ok(to_value(from_value(lua, &files, &value))))?,
    )?;

    // `mlua` gives all Rust errors in a state one metatable. Extending it costs a call that succeeds nothing.
    let get_metatable: Function = lua.globals().get::<Table>("debug")?.get("getmetatable")?;
    let metatable: Table = get_metatable.call(to_value(Error::default()))?;
    let text = |value: &Value| match value {
        Value::Error(error) => Ok(format!("{:#}", lift(error))),
        Value::String(_) | Value::Integer(_) | Value::Number(_) => value.to_string(),
        other => Err(Error::invalid(format!("cannot join an error and {}", describe(other))).into()),
    };
    metatable.set(
        "__index",
        runtime.function(lua, |lua, (error, key): (mlua::Error, Value)| field(lua, &lift(&error), &key))?,
    )?;
    metatable.set("__tostring", runtime.function(lua, move |_, error: Value| text(&error))?)?;
    metatable.set("__concat", runtime.function(lua, move |_, (a, b): (Value, Value)| Ok(text(&a)? + &text(&b)?))?)?;
    let same = move |_: &Lua, (a, b): (Value, Value)| Ok(a.is_error() && b.is_error() && text(&a)? == text(&b)?);
    metatable.set("__eq", runtime.function(lua, same)?)?;

    let owner = runtime.clone();
    let make = move |lua: &Lua, spec: Value| {
        // The error tells its line, which fingerprints leave out.
        owner.effects().note();
        let mut error = Error::default();
        if let Value::String(message) = &spec {
            error = error.with_message(message.to_string_lossy());
        } else {
            let options = Options::new(&spec, "cl.error", &["message", "code", "cause"])?;
            error = error.with_message(options.get::<String>("message")?.unwrap_or_default());
            if let Some(code) = options.get::<i64>("code")? {
                error = error
                    .with_code(code.try_into().map_err(|_| Error::invalid(format!("{code} is too large for a code")))?);
            }
            if let Some(cause) = options.get::<Value>("cause")? {
                error = error.with_cause(from_value(lua, owner.files(), &cause));
            }
        }
        Ok(to_value(error.at(call_stack(lua, owner.files()))))
    };
    cl.set("error", runtime.function(lua, make)?)?;
    cl.set("is_error", runtime.function(lua, |_, value: Value| Ok(value.is_error()))?)
}

fn field(lua: &Lua, error: &Error, key: &Value) -> mlua::Result<Value> {
    match key.to_string()?.as_str() {
        "message" => error.message().into_lua(lua),
        "code" => error.code().into_lua(lua),
        "name" => error.name().into_lua(lua),
        "cause" => error.cause().cloned().map(to_value).into_lua(lua),
        "where" => error.location().map(Location::to_string).into_lua(lua),
        "log" => error.log().into_lua(lua),
        other => Err(Error::unknown("an error", "field", other, FIELDS).into()),
    }
}
