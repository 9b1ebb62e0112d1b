//! A binding's arguments. Nothing is coerced: `mlua` would take `"12"` for an integer.

use std::{fmt::Display, path::PathBuf};

use mlua::{AnyUserData, Function, ObjectLike, Table, Value};
use smallvec::SmallVec;

use super::errors::lift;
use crate::{
    data::{Number, Part, Peek, Shape, Source},
    error::{Error, Result, code},
};

/// A value in a message.
pub fn describe(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Boolean(value) => value.to_string(),
        Value::Integer(value) => format!("the number {value}"),
        Value::Number(value) => format!("the number {value:?}"),
        Value::String(text) if text.as_bytes().len() <= 40 => format!("the string {:?}", text.to_string_lossy()),
        Value::String(_) => "a string".into(),
        Value::Table(_) => "a table".into(),
        Value::Function(_) => "a function".into(),
        Value::Thread(_) => "a coroutine".into(),
        Value::Error(_) => "an error".into(),
        Value::UserData(object) => describe_object(object),
        _ => "a userdata".into(),
    }
}

fn describe_object(object: &AnyUserData) -> String {
    let text = object.to_string().ok().filter(|text| !text.contains(": 0x") && !text.contains("file ("));
    match text {
        Some(text) if text.starts_with("cl.") => text,
        Some(text) => format!("{} {text}", if text.starts_with(['a', 'e', 'i', 'o']) { "an" } else { "a" }),
        None => "a userdata".into(),
    }
}

pub fn expected(wanted: impl Display, value: &Value) -> Error {
    Error::invalid(format!("expected {wanted}, got {}", describe(value)))
}

/// A Rust value that a Lua value can be exactly.
pub trait Strict: Sized {
    fn take(value: &Value) -> Result<Self>;
}

/// Converts an argument; `what` names it in the error.
#[inline]
pub fn arg<T: Strict>(value: &Value, what: impl Display) -> Result<T> {
    T::take(value).map_err(|error| error.within(what))
}

macro_rules! strict {
    ($($ty:ty, $wanted:literal, $value:ident => $convert:expr;)*) => {$(
        impl Strict for $ty {
            #[inline]
            fn take($value: &Value) -> Result<Self> {
                $convert.ok_or_else(|| expected($wanted, $value))
            }
        }
    )*};
}

strict! {
    bool, "true or false", value => value.as_boolean();
    i64, "a whole number", value => number(value).and_then(Number::as_whole).and_then(|whole| whole.try_into().ok());
    usize, "a whole number from 0 up", value => i64::take(value).ok().and_then(|whole| whole.try_into().ok());
    f64, "a number", value => number(value).map(Number::as_f64).filter(|number| !number.is_nan());
    String, "a string", value => value.as_string().map(|text| text.to_string_lossy());
    Function, "a function", value => value.as_function().cloned();
    Table, "a table", value => value.as_table().cloned();
}

#[inline]
fn number(value: &Value) -> Option<Number> {
    match *value {
        Value::Integer(value) => Some(Number::Int(value)),
        Value::Number(value) => Some(Number::Float(value)),
        _ => None,
    }
}

impl Strict for Value {
    fn take(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl Strict for PathBuf {
    fn take(value: &Value) -> Result<Self> {
        String::take(value)
            .ok()
            .filter(|text| !text.is_empty())
            .map(Into::into)
            .ok_or_else(|| expected("a path", value))
    }
}

impl<T: Strict> Strict for Option<T> {
    #[inline]
    fn take(value: &Value) -> Result<Self> {
        if value.is_nil() { Ok(None) } else { T::take(value).map(Some) }
    }
}

impl<T: Strict> Strict for Vec<T> {
    fn take(value: &Value) -> Result<Self> {
        let table = value.as_table().ok_or_else(|| expected("a list", value))?;
        let item = |index: usize| match value.item(index)? {
            // The length of a table with holes can be 2^40, so the first hole ends the attempt.
            Value::Nil => Err(expected("a list with no holes", &Value::Nil).within(format_args!("item {}", index + 1))),
            item => arg(&item, format_args!("item {}", index + 1)),
        };
        (0..table.raw_len()).map(item).collect()
    }
}

/// A range of values.
impl Strict for [f64; 2] {
    fn take(value: &Value) -> Result<Self> {
        match Vec::<f64>::take(value).as_deref() {
            Ok(&[low, high]) if low != high && (high - low).is_finite() => Ok([low, high]),
            _ => Err(expected("{low, high}, two different numbers", value)),
        }
    }
}

impl Strict for Shape {
    #[inline]
    fn take(value: &Value) -> Result<Self> {
        let Value::Table(table) = value else {
            return usize::take(value).map(Self::from).map_err(|_| expected("a count, or {width, height}", value));
        };
        let (rank, mut extents) = (table.raw_len(), [0; 3]);
        if !(1..=3).contains(&rank) {
            return Err(Error::coded(
                code::INVALID_WORK_DIMENSION,
                format!("a shape lists 1 to 3 extents, not {rank}"),
            ));
        }
        for (index, extent) in extents[..rank].iter_mut().enumerate() {
            *extent = usize::take(&value.item(index)?)?;
        }
        Self::new(&extents[..rank])
    }
}

impl Strict for Part {
    fn take(value: &Value) -> Result<Self> {
        let options = Options::new(value, "a part", &["offset", "count", "origin", "size"])?;
        let (origin, size) = (options.get::<Shape>("origin")?, options.get::<Shape>("size")?);
        match (options.get("offset")?, options.get("count")?, origin.or(size)) {
            (None, None, None) => Ok(Self::Whole),
            (offset, count, None) => Ok(Self::Span { offset: offset.unwrap_or(0), count }),
            (None, None, Some(_)) => {
                let origin = origin.as_ref().map_or(&[][..], Shape::extents);
                Ok(Self::Block { origin: std::array::from_fn(|i| origin.get(i).copied().unwrap_or(0)), size })
            }
            _ => Err(Error::invalid("a part has offset and count, or origin and size, but not some of each")),
        }
    }
}

/// A table of options, or nil, that has no unknown key.
pub struct Options<'a> {
    given: SmallVec<[(&'a str, Value); 2]>,
    owner: &'a str,
}

impl<'a> Options<'a> {
    pub fn new(value: &Value, owner: &'a str, known: &[&'a str]) -> Result<Self> {
        let wanted = || format!("a table with any of {}", known.join(", "));
        match value {
            Value::Nil => Ok(Self { given: SmallVec::new(), owner }),
            Value::Table(table) if table.raw_len() == 0 => Self::beside_list(value, owner, known),
            _ => Err(expected(wanted(), value).within(owner)),
        }
    }

    /// The named entries of a table that may also have a list part.
    pub fn beside_list(value: &Value, owner: &'a str, known: &[&'a str]) -> Result<Self> {
        let mut given = SmallVec::new();
        value.each_named(&mut |name, value| {
            let found = known.iter().find(|known| **known == name);
            given.push((*found.ok_or_else(|| Error::unknown(owner, "option", name, known))?, value));
            Ok(())
        })?;
        Ok(Self { given, owner })
    }

    pub fn get<T: Strict>(&self, name: &str) -> Result<Option<T>> {
        let Some((_, value)) = self.given.iter().find(|(given, _)| *given == name) else { return Ok(None) };
        arg(value, format_args!("{}, option '{name}'", self.owner))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }

    /// The index among `names` of a string option.
    pub fn choice(&self, name: &str, names: &[&str]) -> Result<Option<usize>> {
        let find = |given: String| {
            names
                .iter()
                .position(|known| *known == given)
                .ok_or_else(|| Error::unknown(self.owner, name, &given, names))
        };
        self.get(name)?.map(find).transpose()
    }
}

impl Source for Value {
    #[inline]
    fn peek(&self) -> Peek {
        match self {
            Self::Boolean(value) => Peek::Number(Number::Int((*value).into())),
            Self::Table(table) => Peek::Table(table.raw_len()),
            other => number(other).map_or(Peek::Other, Peek::Number),
        }
    }

    #[inline]
    fn item(&self, index: usize) -> Result<Self> {
        self.as_table().map_or(Ok(Self::Nil), |table| table.raw_get(index + 1).map_err(|error| lift(&error)))
    }

    fn each_named(&self, visit: &mut dyn FnMut(&str, Self) -> Result<()>) -> Result<()> {
        let Some(table) = self.as_table() else { return Ok(()) };
        let length = table.raw_len() as i64;
        let visited = table.for_each(|key: Self, value: Self| match &key {
            Self::Integer(index) if (1..=length).contains(index) => Ok(()),
            Self::String(name) => Ok(visit(&String::from_utf8_lossy(&name.as_bytes()), value)?),
            other => Err(Error::invalid(format!("a table here cannot have {} as a key", describe(other))).into()),
        });
        visited.map_err(|error| lift(&error))
    }

    fn describe(&self) -> String {
        describe(self)
    }
}
