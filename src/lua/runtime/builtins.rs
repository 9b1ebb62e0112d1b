//! Names for all that a state has before any script runs, so that another state can find the same.

use mlua::{Lua, Table, Value};

const LIBRARIES: [&str; 10] = ["cl", "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];

/// The built-in functions, tables and userdata of one state.
pub struct Builtins {
    /// Maps each name, such as `math.floor`, to its value, and each value to its name.
    table: Table,
}

impl Builtins {
    pub(super) fn install(lua: &Lua) -> mlua::Result<()> {
        lua.set_named_registry_value("builtins", lua.create_table_with_capacity(0, 512)?)
    }

    pub fn of(lua: &Lua) -> mlua::Result<Self> {
        Ok(Self { table: lua.named_registry_value("builtins")? })
    }

    pub fn name_of(&self, value: impl mlua::IntoLua) -> mlua::Result<Option<String>> {
        self.table.raw_get(value)
    }

    /// Nil if nothing built in has the name.
    pub fn named(&self, name: &str) -> mlua::Result<Value> {
        self.table.raw_get(name)
    }

    /// Plain values are left out.
    pub fn add(&self, name: String, value: Value) -> mlua::Result<()> {
        if !matches!(value, Value::Function(_) | Value::Table(_) | Value::UserData(_)) {
            return Ok(());
        }
        self.table.raw_set(name.as_str(), &value)?;
        // One function can have two names, and the order of a table differs from state to state.
        let first = self.name_of(&value)?.filter(|other| *other < name);
        self.table.raw_set(value, first.unwrap_or(name))
    }

    /// Adds the globals, and what is in the libraries among them.
    pub(super) fn add_globals(&self, lua: &Lua) -> mlua::Result<()> {
        lua.globals().for_each(|name, value| self.add(name, value))?;
        for library in LIBRARIES {
            let members: Table = lua.globals().get(library)?;
            members.for_each(|name: String, value| self.add(format!("{library}.{name}"), value))?;
        }
        Ok(())
    }
}
