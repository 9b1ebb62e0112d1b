//! An array as a JSON list, written an element at a time.

use std::io::Write;

use serde::Serializer;

use super::io_error;
use crate::{
    data::{Array, Layout, Type},
    error::{Error, Result},
};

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
