//! Loading Lua files: the main script, and `require` relative to the file that calls it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use mlua::{Function, Lua, Table, Value, chunk::ChunkMode};

use super::{Runtime, builtins::Builtins, convert::arg, errors};
use crate::{
    error::{Error, Result},
    watch::{Files, Store, normalize, stdlib},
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

/// A module of the standard library. Its lines are not the user's, so errors skip them; and its functions
/// count as built in, so that a stage does not depend on the programs that they remember.
fn load_standard(lua: &Lua, name: &str, text: &[u8]) -> mlua::Result<Value> {
    let module = errors::call(lua, &lua.load(text).set_name(format!("={name}")).into_function()?, name)?
        .pop_front()
        .unwrap_or_default();
    let builtins = Builtins::of(lua)?;
    module.as_table().map_or(Ok(()), |module| {
        module.for_each(|key: Value, value: Value| match value {
            Value::Function(_) => builtins.add(format!("{name}.{}", key.to_string()?), value),
            _ => Ok(()),
        })
    })?;
    Ok(module)
}

struct Loader {
    files: Arc<Files>,
    package: Table,
    /// Modules by their file; `false` while one is loading.
    by_path: Table,
    original: Function,
}

pub fn install(lua: &Lua, runtime: &Arc<Runtime>) -> mlua::Result<()> {
    let (files, globals) = (runtime.files().clone(), lua.globals());
    let loader = Loader {
        files,
        package: globals.get("package")?,
        by_path: lua.create_table()?,
        original: globals.get("require")?,
    };
    globals.set(
        "require",
        runtime.function(lua, move |lua, name: Value| loader.require(lua, &arg::<String>(&name, "require's name")?))?,
    )
}

impl Loader {
    fn require(&self, lua: &Lua, name: &str) -> mlua::Result<Value> {
        let loaded: Table = self.package.get("loaded")?;
        let known: Value = loaded.get(name)?;
        let is_builtin = !known.is_nil() && Builtins::of(lua)?.named(name)? == known;
        if is_builtin || self.package.get::<Table>("preload")?.contains_key(name)? {
            return self.original.call(name);
        }
        let stem = if name.contains('/') { name.to_owned() } else { name.replace('.', "/") };
        if name.starts_with("cl.")
            && let Some(text) = stdlib::read(Path::new(&format!("{stem}.lua")))
        {
            let module = if known.is_nil() { load_standard(lua, name, &text)? } else { known };
            return loaded.set(name, &module).map(|()| module);
        }
        let tools_own = Store::module_path(self.files.root(), name);
        if self.files.store.holds(&tools_own) {
            return Ok(self.load(lua, name, &[tools_own])?.unwrap_or_default());
        }
        let mut tried = Vec::new();
        for place in code_paths(lua, &self.files, Path::new(&stem)) {
            let is_root = place == self.files.data_path(Path::new(&stem));
            if is_root && !known.is_nil() {
                return Ok(known);
            }
            let candidates = [place.with_added_extension("lua"), place.join("init.lua")];
            // As Windows, where the two are one name, may have spelt them.
            let capitals = candidates.clone().map(|path| path.with_extension("LUA"));
            let capitals = capitals.into_iter().filter(|path| path.is_file());
            if let Some(module) = self.load(lua, name, &Vec::from_iter(candidates.iter().cloned().chain(capitals)))? {
                if is_root {
                    loaded.set(name, &module)?;
                }
                return Ok(module);
            }
            tried.extend(candidates);
        }
        // Installed libraries, and folders that the script has added to `package.path`.
        let search = |list: &str| {
            self.package.get::<Function>("searchpath")?.call::<Option<String>>((name, self.package.get::<Value>(list)?))
        };
        if let Some(path) = search("path")?
            && let Some(module) = self.load(lua, name, &[normalize(&std::path::absolute(path)?)])?
        {
            loaded.set(name, &module)?;
            return Ok(module);
        }
        let module = self.load_c_module(lua, name)?;
        Ok(module.ok_or_else(|| not_found(&self.files, &format!("the module '{name}'"), &tried))?)
    }

    /// Leaves a C module to Lua's own `require`, which looks in `package.cpath` and then where Lua files may be.
    fn load_c_module(&self, lua: &Lua, name: &str) -> mlua::Result<Option<Value>> {
        let installed: String = self.package.get("cpath")?;
        let nearby = code_paths(lua, &self.files, Path::new(if cfg!(windows) { "?.dll" } else { "?.so" }));
        let cpath = nearby.iter().fold(installed.clone(), |list, path| format!("{list};{}", path.display()));
        let search = |name| self.package.get::<Function>("searchpath")?.call::<Option<String>>((name, &*cpath));
        // The library of the module `a` may hold `a.b` too.
        if search(name)?.is_none() && search(name.split('.').next().unwrap_or(name))?.is_none() {
            return Ok(None);
        }
        self.package.set("cpath", cpath)?;
        let module = self.original.call(name);
        self.package.set("cpath", installed)?;
        Ok(Some(module.map_err(|error| explain_c_module(errors::lift(&error)))?))
    }

    fn load(&self, lua: &Lua, name: &str, candidates: &[PathBuf]) -> mlua::Result<Option<Value>> {
        for path in candidates {
            match self.by_path.raw_get(path.as_path())? {
                Value::Nil => {}
                Value::Boolean(false) => {
                    return Err(Error::invalid(format!("the module '{name}' requires itself")).into());
                }
                module => return Ok(Some(module)),
            }
        }
        let Some((path, text)) = self.files.find_source(candidates)? else { return Ok(None) };
        let chunk = compile(lua, &self.files, &path, &text)?;
        self.by_path.raw_set(path.as_path(), false)?;
        let result = as_if_from(lua, None, || Ok(errors::call(lua, &chunk, (name, path.as_path()))?.pop_front()));
        let module = result.map(|module| {
            module
                .filter(|module| !matches!(module, Value::Nil | Value::Boolean(false)))
                .unwrap_or(Value::Boolean(true))
        });
        self.by_path.raw_set(path, module.as_ref().ok())?;
        module.map(Some)
    }
}

/// Adds to the system's reason for not loading a C module what such a module needs.
fn explain_c_module(error: Error) -> Error {
    if !error.message().starts_with("error loading module") {
        return error;
    }
    // macOS puts an underscore before each symbol.
    let is_luas = |word: &str| ["lua_", "luaL_"].iter().any(|start| word.trim_start_matches('_').starts_with(start));
    let notes: &[&str] = if cfg!(windows) {
        &["a C module must be built for Lua 5.4, and needs a lua54.dll: clhost's own Lua is built in"]
    } else if error.message().lines().skip(1).any(|reason| reason.split([' ', '\'']).any(is_luas)) {
        &[
            "a C module must be built for Lua 5.4, and takes Lua's functions from the program that loads it",
            "the clhost command exports them, a Rust program does if it is linked with -rdynamic, the C library never",
        ]
    } else {
        &[]
    };
    notes.iter().copied().fold(error, Error::with_note)
}
