//! `require`, in two halves: finding a module, which changes nothing, and then loading it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use mlua::{Function, Lua, LuaString, Table, Value};

use super::{
    Runtime,
    builtins::Builtins,
    convert::arg,
    errors,
    modules::{as_if_from, code_paths, compile, not_found},
    standard,
};
use crate::{
    error::Error,
    watch::{Files, Store, normalize, stdlib},
};

/// What a name leads to.
pub enum Found {
    /// A module that needs no loading. If `is_registered`, `package.loaded` is to have it under the name.
    Loaded { module: Value, is_registered: bool },
    /// A file that has not been run.
    File { path: PathBuf, chunk: Function, is_registered: bool },
    /// The text of a module of the standard library that has not been run.
    Standard(Arc<[u8]>),
    /// A function in `package.preload` that has not been called.
    Preload,
    /// Nothing, unless it is a C module. These Lua files were tried.
    Unknown(Vec<PathBuf>),
}

/// The modules of one state.
#[derive(Clone)]
pub struct Loader {
    files: Arc<Files>,
    package: Table,
    /// Modules by their file; `false` while one is loading.
    by_path: Table,
    /// Lua's own `require`.
    original: Function,
}

pub(super) fn install(lua: &Lua, runtime: &Arc<Runtime>) -> mlua::Result<()> {
    let (files, globals, owner) = (runtime.files().clone(), lua.globals(), runtime.clone());
    let (package, by_path, original) = (globals.get("package")?, lua.create_table()?, globals.get("require")?);
    lua.set_app_data(Loader { files, package, by_path, original });
    // A script's own state replaces this with one whose answers stages can check again.
    let require = move |lua: &Lua, name: Value| {
        owner.effects().note();
        let (loader, name) = (Loader::of(lua), arg::<String>(&name, "require's name")?);
        loader.load(lua, &name, loader.find(lua, &name)?)
    };
    globals.set("require", runtime.function(lua, require)?)
}

impl Loader {
    pub fn of(lua: &Lua) -> Self {
        lua.app_data_ref::<Self>().expect("every state is set up with one").clone()
    }

    /// Looks for a module from the file that is running. It runs nothing.
    pub fn find(&self, lua: &Lua, name: &str) -> mlua::Result<Found> {
        let known: Value = self.package.get::<Table>("loaded")?.get(name)?;
        let as_known = || Ok(Found::Loaded { module: known.clone(), is_registered: false });
        if !known.is_nil() && Builtins::of(lua)?.named(name)? == known {
            return as_known();
        }
        if self.package.get::<Table>("preload")?.contains_key(name)? {
            return if matches!(known, Value::Nil | Value::Boolean(false)) { Ok(Found::Preload) } else { as_known() };
        }
        let stem = if name.contains('/') { name.to_owned() } else { name.replace('.', "/") };
        if name.starts_with("cl.")
            && let Some(text) = stdlib::read(Path::new(&format!("{stem}.lua")))
        {
            return if known.is_nil() { Ok(Found::Standard(text)) } else { as_known() };
        }
        let tools_own = Store::module_path(self.files.root(), name);
        if self.files.store.holds(&tools_own)
            && let Some(found) = self.find_file(lua, name, &[tools_own], false)?
        {
            return Ok(found);
        }
        let mut tried = Vec::new();
        for place in code_paths(lua, &self.files, Path::new(&stem)) {
            // Only a module beside the main script has a name that means the same from every file.
            let is_root = place == self.files.data_path(Path::new(&stem));
            if is_root && !known.is_nil() {
                return as_known();
            }
            let candidates = [place.with_added_extension("lua"), place.join("init.lua")];
            // As Windows, where the two are one name, may have spelt them.
            let capitals = candidates.clone().map(|path| path.with_extension("LUA"));
            let spellings = candidates.iter().cloned().chain(capitals.into_iter().filter(|path| path.is_file()));
            if let Some(found) = self.find_file(lua, name, &Vec::from_iter(spellings), is_root)? {
                return Ok(found);
            }
            tried.extend(candidates);
        }
        // Installed libraries, and folders that the script has added to `package.path`.
        let search: Function = self.package.get("searchpath")?;
        let installed = match search.call::<Option<String>>((name, self.package.get::<Value>("path")?))? {
            Some(path) => self.find_file(lua, name, &[normalize(&std::path::absolute(path)?)], true)?,
            None => None,
        };
        Ok(installed.unwrap_or(Found::Unknown(tried)))
    }

    fn find_file(
        &self,
        lua: &Lua,
        name: &str,
        candidates: &[PathBuf],
        is_registered: bool,
    ) -> mlua::Result<Option<Found>> {
        for path in candidates {
            match self.by_path.raw_get(path.as_path())? {
                Value::Nil => {}
                Value::Boolean(false) => {
                    return Err(Error::invalid(format!("the module '{name}' requires itself")).into());
                }
                module => return Ok(Some(Found::Loaded { module, is_registered })),
            }
        }
        let Some((path, text)) = self.files.find_source(candidates)? else { return Ok(None) };
        Ok(Some(Found::File { chunk: compile(lua, &self.files, &path, &text)?, path, is_registered }))
    }

    /// Gives the module that `find` has found, and loads it if it has to.
    pub fn load(&self, lua: &Lua, name: &str, found: Found) -> mlua::Result<Value> {
        let (module, is_registered) = match found {
            Found::Loaded { module, is_registered } => (module, is_registered),
            Found::File { path, chunk, is_registered } => (self.run_file(lua, name, &path, &chunk)?, is_registered),
            Found::Standard(text) => (standard::load(lua, name, &text)?, true),
            Found::Preload => return self.original.call(name),
            Found::Unknown(tried) => {
                let missing = || not_found(&self.files, &format!("the module '{name}'"), &tried);
                return Ok(self.load_c_module(lua, name)?.ok_or_else(missing)?);
            }
        };
        if is_registered {
            self.package.get::<Table>("loaded")?.set(name, &module)?;
        }
        Ok(module)
    }

    fn run_file(&self, lua: &Lua, name: &str, path: &Path, chunk: &Function) -> mlua::Result<Value> {
        self.by_path.raw_set(path, false)?;
        let returned = as_if_from(lua, None, || Ok(errors::call(lua, chunk, (name, path))?.pop_front()));
        let module = returned.map(|module| match module {
            None | Some(Value::Nil | Value::Boolean(false)) => Value::Boolean(true),
            Some(module) => module,
        });
        self.by_path.raw_set(path, module.as_ref().ok())?;
        module
    }

    /// Leaves a C module to Lua's own `require`, which looks in `package.cpath` and then where Lua files may be.
    fn load_c_module(&self, lua: &Lua, name: &str) -> mlua::Result<Option<Value>> {
        // It need not be UTF-8: on Windows it has the program's folder, in a legacy code page.
        let installed: LuaString = self.package.get("cpath")?;
        let nearby = code_paths(lua, &self.files, Path::new(if cfg!(windows) { "?.dll" } else { "?.so" }));
        let nearby = nearby.iter().fold(String::new(), |list, path| format!("{list};{}", path.display()));
        let cpath = lua.create_string([&installed.as_bytes(), nearby.as_bytes()].concat())?;
        let search = |name| self.package.get::<Function>("searchpath")?.call::<Option<LuaString>>((name, &cpath));
        // The library of the module `a` may hold `a.b` too.
        if search(name)?.is_none() && search(name.split('.').next().unwrap_or(name))?.is_none() {
            return Ok(None);
        }
        self.package.set("cpath", cpath)?;
        let module = self.original.call(name);
        self.package.set("cpath", installed)?;
        Ok(Some(module.map_err(|error| explain_c_module(errors::lift(&error)))?))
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
