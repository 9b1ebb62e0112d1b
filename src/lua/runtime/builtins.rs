//! Names for all that a state has before any script runs, so that another state can find the same.

use std::collections::BTreeMap;

use mlua::{Function, Lua, Table, Value};

use crate::lua::raw;

const LIBRARIES: [&str; 10] = ["cl", "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];
/// The name of every function that is given to [`Builtins::metatable_for_misses`].
const MISS: &str = "cl.(no such key)";

/// The built-in functions, tables and userdata of one state.
pub struct Builtins {
    /// Maps each name, such as `math.floor`, to its value, and each value to its name.
    table: Table,
    /// Maps the globals and each library to a copy of its built-in members, as they were at first.
    originals: Table,
}

impl Builtins {
    pub(super) fn install(lua: &Lua) -> mlua::Result<()> {
        lua.set_named_registry_value("originals", lua.create_table()?)?;
        lua.set_named_registry_value("builtins", lua.create_table_with_capacity(0, 512)?)
    }

    pub fn of(lua: &Lua) -> mlua::Result<Self> {
        Ok(Self { table: lua.named_registry_value("builtins")?, originals: lua.named_registry_value("originals")? })
    }

    pub fn name_of(&self, value: impl mlua::IntoLua) -> mlua::Result<Option<String>> {
        self.table.raw_get(value)
    }

    /// Nil if nothing built in has the name.
    pub fn named(&self, name: &str) -> mlua::Result<Value> {
        self.table.raw_get(name)
    }

    /// Plain values are left out.
    fn add(&self, name: String, value: Value) -> mlua::Result<()> {
        if !matches!(value, Value::Function(_) | Value::Table(_) | Value::UserData(_)) {
            return Ok(());
        }
        self.table.raw_set(name.as_str(), &value)?;
        // One function can have two names, and the order of a table differs from state to state.
        let first = self.name_of(&value)?.filter(|other| *other < name);
        self.table.raw_set(value, first.unwrap_or(name))
    }

    /// Adds the functions of a library, with `prefix` before their names.
    pub(super) fn add_functions(&self, lua: &Lua, prefix: &str, library: &Table) -> mlua::Result<()> {
        self.add_members(lua, prefix, library, Value::is_function)
    }

    fn add_members(&self, lua: &Lua, prefix: &str, library: &Table, is_wanted: fn(&Value) -> bool) -> mlua::Result<()> {
        let originals = lua.create_table()?;
        library.for_each(|key: Value, value: Value| {
            if !is_wanted(&value) {
                return Ok(());
            }
            originals.raw_set(&key, &value)?;
            self.add(format!("{prefix}{}", key.to_string()?), value)
        })?;
        self.originals.raw_set(library, originals)
    }

    /// Adds the globals, what is in the libraries among them, and the arithmetic of strings.
    pub(super) fn add_globals(&self, lua: &Lua) -> mlua::Result<()> {
        self.add_members(lua, "", &lua.globals(), |_| true)?;
        for library in LIBRARIES {
            self.add_members(lua, &format!("{library}."), &lua.globals().get(library)?, |_| true)?;
        }
        let strings: Table = lua.unpack(raw::metatable_of(lua, &Value::String(lua.create_string("")?))?)?;
        self.add_functions(lua, "string's ", &strings)
    }

    /// What the script has put in the place of built-ins, by their names.
    pub fn replacements(&self) -> mlua::Result<BTreeMap<String, Value>> {
        let mut replacements = BTreeMap::new();
        self.originals.for_each(|library: Table, originals: Table| {
            originals.for_each(|key: Value, original: Value| {
                let present: Value = library.raw_get(key)?;
                if present.to_pointer() != original.to_pointer()
                    && let Some(name) = self.name_of(original)?
                {
                    replacements.insert(name, present);
                }
                Ok(())
            })
        })?;
        Ok(replacements)
    }

    /// A metatable with which `miss` hears of every key that its table lacks, and may raise.
    /// `miss` must give nil and change nothing that a script can see, so that a stage may reach it.
    pub fn metatable_for_misses(&self, lua: &Lua, miss: Function) -> mlua::Result<Table> {
        // Only one way, since no other state has to find it.
        self.table.raw_set(&miss, MISS)?;
        lua.create_table_from([("__index", miss)])
    }

    /// Whether indexing the table gives just what it holds, or nothing.
    pub fn is_indexed_plainly(&self, table: &Table) -> mlua::Result<bool> {
        let Some(metatable) = table.metatable() else { return Ok(true) };
        for event in ["__index", "__newindex"] {
            let handler: Value = metatable.raw_get(event)?;
            if !handler.is_nil() && self.name_of(handler)?.is_none_or(|name| name != MISS) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
