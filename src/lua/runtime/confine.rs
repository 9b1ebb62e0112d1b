//! What a tool lets a Lua state do: its memory, its standard streams, and restricted mode.
//!
//! Restriction guards against accidents. Kernels are native code, so it cannot stop an attack.

use mlua::{Function, Lua, MultiValue, Table, Value};

use super::Runtime;
use crate::error::{Error, sized};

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
    let only_text = "local load = ... return function(chunk, name, _, ...) return load(chunk, name, 't', ...) end";
    globals.set("load", lua.load(only_text).set_name("=clhost").call::<Function>(globals.get::<Function>("load")?)?)
}

pub(super) fn limit_memory(lua: &Lua, limit: Option<usize>) -> mlua::Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    lua.set_app_data(MemoryLimit(limit));
    lua.set_memory_limit(limit.max(1)).map(drop)
}

/// Runs the host's own work in a state that its script may have filled.
pub fn without_limit<T>(lua: &Lua, run: impl FnOnce() -> mlua::Result<T>) -> mlua::Result<T> {
    let limit = lua.set_memory_limit(0)?;
    let result = run();
    lua.set_memory_limit(limit).and(result)
}

/// Says so if the limit is why Lua had no memory.
pub fn explain(lua: &Lua, error: Error) -> Error {
    match lua.app_data_ref::<MemoryLimit>() {
        Some(limit) if error.message() == "not enough memory" => {
            let message = format!("the script went past the limit of {} of Lua memory", sized(limit.0));
            Error::limit(message).with_note("large data belongs in buffers").at(error.location().cloned())
        }
        _ => error,
    }
}
