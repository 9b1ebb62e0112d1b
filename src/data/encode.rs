//! Values to and from the bytes of a type. A value converts exactly or is refused with the reason.

use super::{Layout, Number, Scalar, Type, Value};
use crate::error::{Error, Result, counted};

/// What a value looks like from outside.
pub enum Peek {
    /// Booleans are 0 and 1.
    Number(Number),
    /// A table, and the length of its list part.
    Table(usize),
    Other,
}

/// A value of some language that can be converted without first being copied.
pub trait Source: Sized {
    fn peek(&self) -> Peek;
    /// An entry of a table's list part, from 0.
    fn item(&self, index: usize) -> Result<Self>;
    /// Visits a table's entries outside the list part.
    fn each_named(&self, visit: &mut dyn FnMut(&str, Self) -> Result<()>) -> Result<()>;
    /// The value in a message: `1.5`, `the string "12"`, `a table`.
    fn describe(&self) -> String;
}

/// Writes `value` as a `ty` over the start of `out`, which the caller has zeroed.
#[inline]
pub fn encode<S: Source>(ty: &Type, value: &S, out: &mut [u8]) -> Result<()> {
    match (&ty.0, value.peek()) {
        (Layout::Vector(scalar, 1), Peek::Number(number)) if scalar.put(number, out) => Ok(()),
        (_, seen) => encode_compound(ty, value, seen, out),
    }
}

fn encode_compound<S: Source>(ty: &Type, value: &S, seen: Peek, out: &mut [u8]) -> Result<()> {
    let list = |element: &Type, count: usize, given: usize, noun: &str, out: &mut [u8]| {
        if given != count {
            let (wanted, given) = (counted(count, "value"), counted(given, "value"));
            return Err(Error::invalid(format!("{ty} takes a list of {wanted}, but this table lists {given}")));
        }
        (0..count).try_for_each(|i| {
            encode(element, &value.item(i)?, &mut out[i * element.size()..])
                .map_err(|error| error.within(format_args!("{noun} {}", i + 1)))
        })
    };
    match (&ty.0, seen) {
        (&Layout::Vector(scalar, lanes), Peek::Number(number)) => {
            let mut lanes = out.chunks_mut(scalar.size()).take(lanes.into());
            if lanes.all(|lane| scalar.put(number, lane)) { Ok(()) } else { Err(misfit(scalar, number)) }
        }
        (&Layout::Vector(scalar, lanes), Peek::Table(given)) if lanes > 1 => {
            list(&scalar.into(), lanes.into(), given, "lane", out)
        }
        (Layout::Array(element, count), Peek::Table(given)) => list(element, *count, given, "item", out),
        (Layout::Record(record), Peek::Table(0)) => {
            let mut written = smallvec::SmallVec::<[&super::Field; 8]>::new();
            value.each_named(&mut |name, value| {
                let Some(field) = record.fields.iter().find(|field| field.name == name) else {
                    return Err(Error::unknown(&record.name, "field", name, record.fields.iter().map(|f| &f.name)));
                };
                let mut bytes = smallvec::SmallVec::<[u8; 64]>::from_elem(0, field.ty.size());
                encode(&field.ty, &value, &mut bytes).map_err(|error| error.within(format_args!("field '{name}'")))?;
                // The members of a union may all be given, as a read returns them, if they agree.
                for other in &written {
                    let start = field.offset.max(other.offset);
                    let end = (field.offset + bytes.len()).min(other.offset + other.ty.size());
                    if start < end && out[start..end] != bytes[start - field.offset..end - field.offset] {
                        let (a, b) = (name.min(&other.name), name.max(&other.name));
                        return Err(Error::invalid(format!("'{a}' and '{b}' share memory in {ty}; give only one")));
                    }
                }
                out[field.offset..][..bytes.len()].copy_from_slice(&bytes);
                written.push(field);
                Ok(())
            })
        }
        (Layout::Record(record), Peek::Table(_)) => {
            let names: Vec<_> = record.fields.iter().map(|field| format!("{} = ...", field.name)).collect();
            Err(Error::invalid(format!("{ty} takes its fields by name: {{{}}}", names.join(", "))))
        }
        _ => Err(Error::invalid(format!("expected {ty}, got {}", value.describe()))),
    }
}

fn misfit(scalar: Scalar, number: Number) -> Error {
    let (name, (least, most)) = (scalar.name(), scalar.limits());
    Error::invalid(match number.as_whole() {
        Some(_) => format!("{number} does not fit {name} ({least} to {most})"),
        None => format!("{number} is not a whole number, as {name} needs"),
    })
}

/// Reads the `ty` at the start of `bytes`.
pub fn decode(ty: &Type, bytes: &[u8]) -> Value {
    let list = |element: &Type, count: usize| {
        Value::List((0..count).map(|i| decode(element, &bytes[i * element.size()..])).collect())
    };
    match &ty.0 {
        Layout::Vector(scalar, 1) => match scalar.get(bytes) {
            Number::Int(value) => Value::Int(value),
            Number::Float(value) => Value::Float(value),
        },
        &Layout::Vector(scalar, lanes) => list(&scalar.into(), lanes.into()),
        Layout::Array(element, count) => list(element, *count),
        Layout::Record(record) => Value::Map(
            record.fields.iter().map(|field| (field.name.clone(), decode(&field.ty, &bytes[field.offset..]))).collect(),
        ),
    }
}
