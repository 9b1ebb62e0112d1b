//! Elements between Lua values and bytes.

use std::borrow::Cow;

use mlua::{IntoLua, Lua, Table, Value};

use super::convert::{arg, expected};
use crate::{
    data::{self, Shape, Source, Type, decode, encode, zeroed},
    error::{Error, Result, counted},
    lua::raw,
};

/// Plain data as a Lua value.
pub fn plain(lua: &Lua, value: &data::Value) -> mlua::Result<Value> {
    Ok(match value {
        data::Value::Nil => Value::Nil,
        data::Value::Bool(value) => Value::Boolean(*value),
        data::Value::Int(value) => Value::Integer(*value),
        data::Value::Float(value) => Value::Number(*value),
        data::Value::Text(text) => text.as_str().into_lua(lua)?,
        data::Value::List(items) => {
            let table = lua.create_table_with_capacity(items.len(), 0)?;
            (1..).zip(items).try_for_each(|(at, item)| table.raw_seti(at, plain(lua, item)?))?;
            Value::Table(table)
        }
        data::Value::Map(entries) => {
            let table = lua.create_table_with_capacity(0, entries.len())?;
            entries.iter().try_for_each(|(key, value)| table.raw_set(key.as_str(), plain(lua, value)?))?;
            Value::Table(table)
        }
    })
}

pub fn shape_table(lua: &Lua, shape: Shape) -> mlua::Result<Table> {
    lua.create_sequence_from(shape.extents().iter().copied())
}

/// The bytes of one element.
pub fn one(ty: &Type, value: &Value) -> Result<Vec<u8>> {
    let mut bytes = zeroed(ty.size())?;
    encode(ty, value, &mut bytes).map(|()| bytes)
}

/// The flat index that the coordinates of a `get` or `set` address.
pub fn index(shape: Shape, coordinates: &[Value]) -> Result<usize> {
    let at = coordinates.iter().map(|value| arg(value, "a coordinate")).collect::<Result<Vec<i64>>>()?;
    shape.index(&at)
}

/// Gives `take` the bytes of a list of elements, or of a string, which is not copied.
pub fn with_bytes<R>(
    lua: &Lua,
    ty: &Type,
    data: &Value,
    take: impl FnOnce(Cow<'_, [u8]>) -> Result<R>,
) -> mlua::Result<R> {
    let size = ty.size().max(1);
    let bytes = match data {
        Value::String(text) if text.as_bytes().len().is_multiple_of(size) => {
            return Ok(take(Cow::Borrowed(&text.as_bytes()))?);
        }
        Value::String(text) => {
            let bytes = counted(text.as_bytes().len(), "byte");
            return Err(Error::invalid(format!("{bytes} are not a whole number of {ty}, which takes {size}")).into());
        }
        Value::Table(list) => {
            let count = list.raw_len();
            let is_list = !list.contains_key(0)? && (count > 0 || list.is_empty());
            if !is_list {
                return Err(Error::invalid("the elements must be a list, which in Lua counts from 1").into());
            }
            let mut bytes = zeroed(Shape::from(count).bytes(size)?)?;
            let done = ty
                .scalar()
                .map_or(Ok(0), |scalar| raw::read_numbers(lua, list, (scalar, ty.lanes(), size), &mut bytes))?;
            for (index, out) in bytes.chunks_exact_mut(size).enumerate().skip(done) {
                encode(ty, &data.item(index)?, out)
                    .map_err(|error| error.within(format_args!("item {} of the table", index + 1)))?;
            }
            bytes
        }
        other => return Err(expected("a table of elements or a string of bytes", other).into()),
    };
    Ok(take(bytes.into())?)
}

/// A flat list of the elements in `bytes`.
pub fn to_lua(lua: &Lua, ty: &Type, bytes: &[u8]) -> mlua::Result<Table> {
    if let Some(scalar) = ty.scalar() {
        return raw::write_numbers(lua, (scalar, ty.lanes(), ty.size()), bytes);
    }
    let list = lua.create_table_with_capacity(bytes.len() / ty.size(), 0)?;
    bytes.chunks_exact(ty.size()).try_for_each(|element| list.raw_push(plain(lua, &decode(ty, element))?))?;
    Ok(list)
}
