//! Compiling Lua files, and finding code relative to the file that names it.

use std::path::{Path, PathBuf};

use mlua::{Function, Lua, Value, chunk::ChunkMode};

use super::errors;
use crate::{
    error::{Error, Result},
    watch::{Files, normalize},
};

/// Compiles a file's text. Its name in Lua's own messages is the one that `Files` gives it.
pub fn compile(lua: &Lua, files: &Files, path: &Path, text: &[u8]) -> Result<Function> {
    // A shebang line is skipped but still counted.
    let skipped =
        if text.starts_with(b"#") { text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len()) } else { 0 };
    let chunk = lua.load(&text[skipped..]).set_name(format!("@{}", files.name(path))).set_mode(ChunkMode::Text);
    chunk.into_function().map_err(|error| {
        errors::from_message(errors::lift(&error).message(), files, errors::call_stack(lua, files).collect())
    })
}

/// The file of the user's code that is running.
pub fn caller(lua: &Lua, files: &Files) -> Option<PathBuf> {
    let replayed: Option<String> = lua.named_registry_value("caller").ok()?;
    replayed.map(PathBuf::from).or_else(|| errors::call_stack(lua, files).next()?.path)
}

/// Runs `call` as if it were made from `file`.
pub fn as_if_from<R>(lua: &Lua, file: Option<&Path>, call: impl FnOnce() -> mlua::Result<R>) -> mlua::Result<R> {
    let before: Value = lua.named_registry_value("caller")?;
    lua.set_named_registry_value("caller", file.map(|file| file.display().to_string()))?;
    let result = call();
    lua.set_named_registry_value("caller", before)?;
    result
}

/// Where a code path may be: beside the file that names it, then beside the main script.
pub fn code_paths(lua: &Lua, files: &Files, name: &Path) -> Vec<PathBuf> {
    let caller = caller(lua, files);
    let folders = caller.as_deref().and_then(Path::parent).into_iter().chain([files.root()]);
    let mut paths: Vec<_> = folders.map(|folder| normalize(&folder.join(name))).collect();
    paths.dedup();
    paths
}

pub fn not_found(files: &Files, what: &str, tried: &[PathBuf]) -> Error {
    let names: Vec<_> = tried.iter().map(|path| files.name(path)).collect();
    Error::invalid(format!("cannot find {what}")).with_note(format!("tried {}", names.join(", ")))
}
