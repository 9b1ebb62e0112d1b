//! Types as a script sees them.

use std::rc::Rc;

use mlua::{IntoLua, Lua, Value};

use crate::lua::{
    class::{self, Object, Of},
    convert::{Strict, arg, expected},
    env::Api,
};
use crate::{
    compute::Program,
    data::{Layout, Type},
    error::Result,
};

impl Object for Type {
    const NOUN: &str = "a type";

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("type {self}")
    }
}

impl Strict for Type {
    fn take(value: &Value) -> Result<Self> {
        match value.as_string() {
            Some(name) => Self::parse(&name.to_string_lossy()),
            None => {
                class::unwrap(value).unwrap_or_else(|| Err(expected("a name such as \"float4\", or a cl.type", value)))
            }
        }
    }
}

/// A built-in type's name, or any other as an object.
pub fn to_lua(lua: &Lua, ty: &Type) -> mlua::Result<Value> {
    match ty.scalar() {
        Some(_) => ty.to_string().into_lua(lua),
        None => class::wrap(lua, ty.clone()).map(Value::UserData),
    }
}

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    class::register::<Type>(api.lua, api.env, |class| {
        class.field("name", |this| Ok(this.object.to_string()));
        class.field("size", |this| Ok(this.object.size()));
        class.field("lanes", |this| {
            Ok(if let Layout::Array(_, count) = this.object.0 { count } else { this.object.lanes() })
        });
        class.field("fields", |this| {
            let list = this.lua.create_table()?;
            for field in this.object.fields() {
                let entry = this.lua.create_table_from([("name", field.name.as_str())])?;
                entry.set("type", to_lua(this.lua, &field.ty)?)?;
                entry.set("offset", field.offset)?;
                list.raw_push(entry)?;
            }
            Ok(list)
        });
    })?;
    api.pure("type", |lua, env, (first, name): (Value, Value)| {
        if name.is_nil() && class::unwrap::<Rc<Program>>(&first).is_none() {
            return class::wrap(lua, arg::<Type>(&first, "cl.type")?);
        }
        let Of::<Rc<Program>>(program) = arg(&first, "cl.type's first argument")?;
        class::wrap(lua, env.compute().programs().named_type(&program, &arg::<String>(&name, "cl.type's name")?)?)
    })
}
