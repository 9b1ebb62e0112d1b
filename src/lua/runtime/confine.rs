//! What a tool lets a Lua state do: its memory, its standard streams, and restricted mode.
//!
//! Restriction guards against accidents. Kernels are native code, so it cannot stop an attack.

use mlua::{Function, Lua, MultiValue, Table, Value};

use super::Runtime;
use crate::{
    error::{Error, code, sized},
    lua::raw,
};

const LIBRARIES: [&str; 3] = ["io", "os", "debug"];
const FUNCTIONS: [(&str, &[&str]); 3] = [
    ("_G", &["dofile", "loadfile"]),
    ("package", &["loadlib"]),
    ("cl", &["native_from_pointer", "native_from_library", "destructor_from_pointer"]),
];

/// The limit on a state's memory, for its error to name.
struct MemoryLimit(usize);

fn refusal(what: &str) -> mlua::Error {
    Error::limit(format!("{what} is not allowed: this host is restricted"))
        .with_note("cl.load, cl.save and require reach the project's files, and cl.now is a clock")
        .into()
}

/// Call once a state has all of its libraries, and before they are named.
pub(super) fn restrict(lua: &Lua, runtime: &Runtime) -> mlua::Result<()> {
    if runtime.files().store.project.is_none() {
        return Ok(());
    }
    let globals = lua.globals();
    let refuse = |what: String| runtime.function(lua, move |_, _: MultiValue| Err::<(), _>(refusal(&what)));
    // The names stay, so that a script is told why and not that it indexed nil.
    for name in LIBRARIES {
        let library: Table = globals.get(name)?;
        library.clear()?;
        let index =
            move |_: &Lua, (_, key): (Value, Value)| Err::<(), _>(refusal(&format!("{name}.{}", key.to_string()?)));
        library.set_metatable(Some(lua.create_table_from([("__index", runtime.function(lua, index)?)])?))?;
    }
    for (name, functions) in FUNCTIONS {
        let library: Table = globals.get(name)?;
        for function in functions.iter().filter(|&&function| library.raw_get::<Function>(function).is_ok()) {
            library.raw_set(*function, refuse(format!("{name}.{function}").replace("_G.", ""))?)?;
        }
    }
    // Only `package.preload` is left to Lua's own `require`.
    let package: Table = globals.get("package")?;
    package.raw_set("searchers", [package.get::<Table>("searchers")?.raw_get::<Function>(1)?])?;
    package.raw_set("searchpath", lua.create_function(|_, _: MultiValue| Ok(()))?)?;
    // Lua does not check bytecode, which can read and write any memory.
    let only_text = "local load, pcall, forward = ...
        return function(chunk, name, _, ...) return forward('load', pcall(load, chunk, name, 't', ...)) end";
    let parts: (Function, Function, Function) =
        (globals.get("load")?, lua.named_registry_value("pcall")?, lua.named_registry_value("forward")?);
    globals.set("load", lua.load(only_text).set_name("=clhost").call::<Function>(parts)?)
}

pub(super) fn limit_memory(lua: &Lua, limit: Option<usize>) {
    if let Some(limit) = limit {
        lua.set_app_data(MemoryLimit(limit));
        raw::set_memory_limit(lua, limit);
    }
}

/// Runs the host's own work in a state that its script may have filled.
pub fn without_limit<T>(lua: &Lua, run: impl FnOnce() -> T) -> T {
    let limit = raw::set_memory_limit(lua, usize::MAX);
    let result = run();
    raw::set_memory_limit(lua, limit);
    result
}

/// Says why, if the error is that Lua had no memory.
pub fn explain(lua: &Lua, error: Error) -> Error {
    if error.message() != "not enough memory" {
        return error;
    }
    let explained = match lua.app_data_ref::<MemoryLimit>() {
        Some(limit) => Error::limit(format!("the script went past the limit of {} of Lua memory", sized(limit.0))),
        None => Error::coded(code::OUT_OF_HOST_MEMORY, "not enough memory: the system has no more to give to Lua"),
    };
    explained.with_note("large data belongs in buffers").at(error.location().cloned())
}
