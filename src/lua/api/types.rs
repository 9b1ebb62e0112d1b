//! Types as a script sees them.

use std::rc::Rc;

use mlua::{IntoLua, Lua, Value};

use super::Api;
use crate::{
    compute::Program,
    data::{Layout, Type},
    error::Result,
    lua::{
        binding::{Class, Object, Of, This, unwrap, wrap},
        capture::Digester,
        runtime::convert::{Strict, arg, expected},
    },
    pipeline::Portable,
};

impl Object for Type {
    const NOUN: &str = "a type";

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("type {self}")
    }

    fn members(class: &mut Class<'_, Self>) {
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
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put(b't', format!("{:#}", this.object).as_bytes());
        Ok(())
    }

    fn to_portable(&self) -> Option<Portable> {
        Some(Portable::Type(self.clone()))
    }

    fn from_portable(portable: &Portable) -> Option<Self> {
        if let Portable::Type(object) = portable { Some(object.clone()) } else { None }
    }
}

impl Strict for Type {
    fn take(value: &Value) -> Result<Self> {
        match value.as_string() {
            Some(name) => Self::parse(&String::from_utf8_lossy(&name.as_bytes())),
            None => unwrap(value).unwrap_or_else(|| Err(expected("a name such as \"float4\", or a cl.type", value))),
        }
    }
}

/// A built-in type's name, or any other as an object.
pub(super) fn to_lua(lua: &Lua, ty: &Type) -> mlua::Result<Value> {
    match ty.scalar() {
        Some(_) => ty.to_string().into_lua(lua),
        None => wrap(lua, ty.clone()).map(Value::UserData),
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Type>()?;
    api.pure("type", |lua, env, (first, name): (Value, Value)| {
        if name.is_nil() && unwrap::<Rc<Program>>(&first).is_none() {
            return wrap(lua, arg::<Type>(&first, "cl.type")?);
        }
        let Of::<Rc<Program>>(program) = arg(&first, "cl.type's first argument")?;
        wrap(lua, env.compute().programs().named_type(&program, &arg::<String>(&name, "cl.type's name")?)?)
    })
}
