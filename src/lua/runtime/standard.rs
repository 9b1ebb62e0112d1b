//! The Lua modules of the standard library.

use mlua::{Lua, Table, Value};

use super::{builtins::Builtins, errors};
use crate::error::Error;

/// The last key that a script looked for in vain in one of the library's modules.
struct Miss {
    module: String,
    key: String,
    members: Table,
    /// The line that looked.
    line: Option<usize>,
}

/// Runs a module's text. Its lines are not the user's, so errors skip them; and its functions count as built in,
/// so that a stage does not depend on the programs that they remember.
pub(super) fn load(lua: &Lua, name: &str, text: &[u8]) -> mlua::Result<Value> {
    let chunk = lua.load(text).set_name(format!("={name}")).into_function()?;
    let module = errors::call(lua, &chunk, name)?.pop_front().unwrap_or_default();
    let Some(members) = module.as_table() else { return Ok(module) };
    let builtins = Builtins::of(lua)?;
    builtins.add_functions(lua, &format!("{name}."), members)?;
    // A missing member of a public module stays nil, since that is how a script asks whether a function exists.
    if name.matches('.').count() == 1 {
        let name = name.to_owned();
        let note_miss = lua.create_function(move |lua, (members, key): (Table, Value)| {
            let line = lua.inspect_stack(1, |frame| frame.current_line()).flatten();
            lua.set_app_data(Miss { module: name.clone(), key: key.to_string()?, members, line });
            Ok(())
        })?;
        members.set_metatable(Some(builtins.metatable_for_misses(lua, note_miss)?))?;
    }
    Ok(module)
}

/// One of Lua's own messages with the nearest name added, if it comes of using a member that a module lacks.
pub(super) fn with_hint(lua: &Lua, message: &str) -> Option<String> {
    let miss = lua.app_data_ref::<Miss>()?;
    let is_about_it =
        message.contains(&format!(":{}: attempt to ", miss.line?)) && message.ends_with(&format!("'{}')", miss.key));
    is_about_it.then(|| {
        let mut known: Vec<String> =
            miss.members.pairs::<String, Value>().filter_map(|pair| Some(pair.ok()?.0)).collect();
        known.sort();
        format!("{message}: {}", Error::unknown(&miss.module, "function", &miss.key, known).message())
    })
}

/// Whether the innermost Lua code that is running, apart from the host's own wrappers, is the library's.
pub fn is_running(lua: &Lua) -> bool {
    let source = |level| lua.inspect_stack(level, |frame| frame.source().source.unwrap_or_default().into_owned());
    let innermost = (0..).map_while(source).find(|source| source != "=[C]" && source != "=clhost");
    innermost.is_some_and(|source| source.starts_with("=cl."))
}

/// Whether a built-in with this name is a function of the library's.
pub fn is_its_function(name: &str) -> bool {
    name.strip_prefix("cl.").is_some_and(|rest| rest.contains('.'))
}

/// The function of the library that the user's innermost line is waiting for, such as `cl.array.sum`.
pub fn outermost_call(lua: &Lua) -> Option<String> {
    let builtins = Builtins::of(lua).ok()?;
    let frame = |level| lua.inspect_stack(level, |frame| (frame.source().source.map(String::from), frame.function()));
    let frames = (0..64).map_while(frame).map(|(source, function)| (source.unwrap_or_default(), function));
    let inner = frames.take_while(|(source, _)| !source.starts_with('@'));
    let (module, function) = inner.filter(|(source, _)| source.starts_with("=cl.")).last()?;
    // A function that ends in a call of another has left the stack, and only the module is known.
    let name = builtins.name_of(function).ok().flatten().unwrap_or_else(|| module[1..].into());
    let parts: Vec<_> = name.split('.').collect();
    Some(if let [cl, public, .., function] = parts[..] { [cl, public, function].join(".") } else { name })
}
