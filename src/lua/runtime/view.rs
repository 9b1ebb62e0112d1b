//! Views: a buffer's memory inside `map` and native kernels. Numbers in range take the fast paths in `raw`.

use mlua::{IntoLua, Lua, Table, Value, Variadic};

use super::{
    Runtime,
    convert::{arg, describe},
    elements,
};
use crate::{
    data::{Part, Region, Shape, Type, decode},
    driver::View,
    error::{Error, Result},
    lua::raw,
};

const MEMBERS: [&str; 8] = ["shape", "type", "get", "set", "read", "read_bytes", "write", "fill"];

/// Gives `borrow` a Lua value for each view, good until it returns.
pub fn lend<R>(lua: &Lua, views: &mut [View<'_>], borrow: impl FnOnce(&[Value]) -> R) -> mlua::Result<R> {
    raw::lend(lua, &lua.named_registry_value("view")?, views, borrow)
}

struct Handle<'a>(&'a Lua, &'a Value);

impl Handle<'_> {
    fn with<R>(&self, look: impl FnOnce(&mut View<'_>) -> Result<R>) -> Result<R> {
        raw::with_view(self.0, self.1, look).unwrap_or_else(|| {
            Err(Error::invalid(format!("a view's methods are called with a colon; got {}", describe(self.1))))
        })
    }

    fn layout(&self) -> Result<(Type, Shape)> {
        self.with(|view| Ok((view.ty().clone(), view.shape())))
    }

    fn read(&self, region: Region) -> Result<Vec<u8>> {
        self.with(|view| {
            let (size, bytes) = (view.ty().size(), view.bytes());
            let rows: Vec<_> = region
                .rows()
                .filter(|_| region.count() > 0)
                .map(|start| &bytes[start * size..][..region.size[0] * size])
                .collect();
            Ok(rows.concat())
        })
    }

    /// Writes `data` over a region, again and again if it is shorter.
    fn write(&self, region: Region, data: &[u8]) -> Result<()> {
        self.with(|view| {
            let (size, bytes) = (view.ty().size(), view.bytes_mut()?);
            let mut elements = data.chunks_exact(size).cycle();
            for start in region.rows().filter(|_| region.count() > 0) {
                for (to, from) in
                    bytes[start * size..][..region.size[0] * size].chunks_exact_mut(size).zip(&mut elements)
                {
                    to.copy_from_slice(from);
                }
            }
            Ok(())
        })
    }

    fn element(&self, coordinates: &[Value]) -> Result<(Type, Region)> {
        let (ty, shape) = self.layout()?;
        Ok((ty, Part::Span { offset: elements::index(shape, coordinates)?, count: Some(1) }.of(shape, None)?))
    }

    fn get(&self, coordinates: &[Value]) -> mlua::Result<Value> {
        let (ty, region) = self.element(coordinates)?;
        elements::plain(self.0, &decode(&ty, &self.read(region)?))
    }

    fn set(&self, coordinates: &[Value], value: &Value) -> mlua::Result<()> {
        let (ty, region) = self.element(coordinates)?;
        Ok(self.write(region, &elements::one(&ty, value)?)?)
    }

    fn part(&self, part: &Value) -> Result<(Type, Region)> {
        let (ty, shape) = self.layout()?;
        Ok((ty, arg::<Part>(part, "the part")?.of(shape, None)?))
    }
}

pub fn install(lua: &Lua, runtime: &Runtime) -> mlua::Result<()> {
    let index = |lua: &Lua, (view, key): (Value, Value)| {
        let view = Handle(lua, &view);
        match key.as_string().map(|name| name.to_string_lossy()).as_deref() {
            Some("shape") => elements::shape_table(lua, view.layout()?.1).map(Value::Table),
            Some("type") => view.layout()?.0.to_string().into_lua(lua),
            Some(other) => Err(Error::unknown("a view", "member", other, MEMBERS).into()),
            None => view.get(&[key]),
        }
    };
    let slow = [
        runtime.function(lua, index)?,
        runtime
            .function(lua, |lua, (view, key, value): (Value, Value, Value)| Handle(lua, &view).set(&[key], &value))?,
        runtime.function(lua, |lua, (view, at): (Value, Variadic<Value>)| Handle(lua, &view).get(&at))?,
        runtime.function(lua, |lua, (view, mut rest): (Value, Variadic<Value>)| {
            let value = rest.pop().unwrap_or_default();
            Handle(lua, &view).set(&rest, &value)
        })?,
    ];
    let methods = lua.create_table()?;
    let [index, new_index, get, set] = raw::fast_paths(lua, slow, &methods)?;
    methods.set("get", get)?;
    methods.set("set", set)?;
    let read = |lua: &Lua, (view, part): (Value, Value)| {
        let (ty, region) = Handle(lua, &view).part(&part)?;
        elements::to_lua(lua, &ty, &Handle(lua, &view).read(region)?)
    };
    methods.set("read", runtime.function(lua, read)?)?;
    let read_bytes = |lua: &Lua, (view, part): (Value, Value)| {
        let view = Handle(lua, &view);
        lua.create_string(view.read(view.part(&part)?.1)?)
    };
    methods.set("read_bytes", runtime.function(lua, read_bytes)?)?;
    let write = |lua: &Lua, (view, data, part): (Value, Value, Value)| {
        let view = Handle(lua, &view);
        let (ty, shape) = view.layout()?;
        elements::with_bytes(lua, &ty, &data, |bytes| {
            view.write(arg::<Part>(&part, "the part")?.of(shape, Some((bytes.len() / ty.size()).into()))?, &bytes)
        })
    };
    methods.set("write", runtime.function(lua, write)?)?;
    let fill = |lua: &Lua, (view, value, part): (Value, Value, Value)| {
        let (ty, region) = Handle(lua, &view).part(&part)?;
        Ok(Handle(lua, &view).write(region, &elements::one(&ty, &value)?)?)
    };
    methods.set("fill", runtime.function(lua, fill)?)?;

    let metatable: Table = lua.create_table_from([("__index", index), ("__newindex", new_index)])?;
    metatable.set("__len", runtime.function(lua, |lua, view: Value| Ok(Handle(lua, &view).layout()?.1.count()))?)?;
    let text = |lua: &Lua, view: Value| {
        Ok(Handle(lua, &view).layout().map_or("view (over)".into(), |(ty, shape)| format!("view of {ty} [{shape}]")))
    };
    metatable.set("__tostring", runtime.function(lua, text)?)?;
    metatable.set("__name", "view")?;
    metatable.set("__metatable", false)?;
    lua.set_named_registry_value("view", metatable)
}
