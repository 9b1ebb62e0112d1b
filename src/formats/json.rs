//! JSON: plain data, or an array as a list of its elements.

use std::io::Write;

use serde::Serializer;
use serde_json::Value as Json;

use super::{Contents, LoadOptions, io_error};
use crate::{
    data::{Array, Layout, Scalar, Shape, Type, Value, encode, lossy_text},
    error::{Error, Result, counted},
};

/// Plain data, unless the options ask for an array.
pub fn read(bytes: &[u8], options: &LoadOptions) -> Result<Contents<'static>> {
    let json = serde_json::from_str(&lossy_text(bytes));
    let json = json.map_err(|error| Error::invalid(format!("it is not JSON: {error}")))?;
    if !options.wants_an_array() {
        return Ok(Contents::Value(plain(json, false)));
    }
    array(&plain(json, true), options).map(|array| Contents::Array(array.into()))
}

/// With `is_numeric`, the strings that stand for NaN and the infinities are those numbers.
pub fn plain(json: Json, is_numeric: bool) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) if is_numeric && ["NaN", "inf", "-inf"].contains(&text.as_str()) => {
            Value::Float(text.parse().unwrap_or(f64::NAN))
        }
        Json::String(text) => Value::Text(text),
        Json::Array(items) => Value::List(items.into_iter().map(|item| plain(item, is_numeric)).collect()),
        Json::Object(entries) => {
            Value::Map(entries.into_iter().map(|(key, item)| (key, plain(item, is_numeric))).collect())
        }
    }
}

/// A list of elements, or of rows of them, or of slices of rows.
pub fn array(value: &Value, options: &LoadOptions) -> Result<Array> {
    let ty = options.ty.clone().unwrap_or(Scalar::Float.into());
    let firsts =
        std::iter::successors(Some(value), |value| if let Value::List(items) = value { items.first() } else { None });
    let depth = firsts.take_while(|item| matches!(item, Value::List(_))).count();
    let is_list = ty.lanes() > 1 || matches!(ty.0, Layout::Array(..));
    let (mut items, mut extents) = (vec![value], Vec::new());
    for _ in 0..depth.saturating_sub(is_list.into()).clamp(1, 3) {
        let mut lists = Vec::<&Vec<Value>>::new();
        for (index, item) in items.into_iter().enumerate() {
            let Value::List(list) = item else { return Err(Error::invalid(format!("it is not a list of {ty}"))) };
            if let Some(first) = lists.first().filter(|first| first.len() != list.len()) {
                let (number, has, wanted) = (index + 1, counted(list.len(), "item"), first.len());
                return Err(Error::invalid(format!("its list {number} has {has}, and the first has {wanted}")));
            }
            lists.push(list);
        }
        extents.insert(0, lists.first().map_or(0, |list| list.len()));
        items = lists.into_iter().flatten().collect();
    }
    let shape = Shape::new(&extents)?;
    let mut bytes = options.room_for(&ty, shape)?;
    for (index, (item, out)) in items.iter().zip(bytes.chunks_mut(ty.size().max(1))).enumerate() {
        encode(&ty, item, out).map_err(|error| error.within(format_args!("element {}", shape.position(index))))?;
    }
    Array::from_bytes(ty, shape, bytes)
}

pub fn write_value(out: &mut impl Write, value: &Value) -> Result<()> {
    writeln!(out, "{:#}", value.to_json()).map_err(io_error)
}

pub fn write(out: &mut impl Write, array: &Array) -> Result<()> {
    let elements = array.bytes().chunks(array.ty().size().max(1)).map(|bytes| element(array.ty(), bytes));
    serde_json::Serializer::pretty(&mut *out).collect_seq(elements).map_err(Error::from_cause)?;
    writeln!(out).map_err(io_error)
}

/// Not by way of a Lua value, in which a large `ulong` is negative and a `float` has the digits of a double.
fn element(ty: &Type, bytes: &[u8]) -> serde_json::Value {
    let list =
        |item: &Type, count: usize| (0..count).map(|index| element(item, &bytes[index * item.size()..])).collect();
    match &ty.0 {
        Layout::Vector(scalar, 1) => {
            // JSON has no NaN or infinity: those stay text.
            let text = scalar.spell(bytes);
            text.parse::<serde_json::Number>().map_or_else(|_| text.into(), Into::into)
        }
        &Layout::Vector(scalar, lanes) => list(&scalar.into(), lanes.into()),
        Layout::Array(item, count) => list(item, *count),
        Layout::Record(record) => {
            record.fields.iter().map(|field| (field.name.clone(), element(&field.ty, &bytes[field.offset..]))).collect()
        }
    }
}
