//! Plain data as a tree: what params, plain outputs and the arguments of Rust and C steps are.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Number, Peek, Source};
use crate::error::Result;

/// Plain data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// Lua's `nil`.
    #[default]
    Nil,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A float.
    Float(#[serde(with = "any_float")] f64),
    /// A string.
    Text(String),
    /// A table with the keys 1 to n.
    List(Vec<Value>),
    /// Any other table.
    Map(BTreeMap<String, Value>),
}

impl Value {
    /// The number, integer or float.
    pub fn as_f64(&self) -> Option<f64> {
        self.number().map(Number::as_f64)
    }

    /// The integer; a float counts if it is whole.
    pub fn as_i64(&self) -> Option<i64> {
        self.number()?.as_whole()?.try_into().ok()
    }

    /// The string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    fn number(&self) -> Option<Number> {
        match *self {
            Self::Int(value) => Some(Number::Int(value)),
            Self::Float(value) => Some(Number::Float(value)),
            _ => None,
        }
    }

    /// JSON has no NaN or infinity: those become the strings "NaN", "inf" and "-inf".
    pub(crate) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Nil => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(value) => (*value).into(),
            Self::Float(value) if value.is_finite() => (*value).into(),
            Self::Float(value) => value.to_string().into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        }
    }
}

/// As a person would type it after `--set NAME=`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("nil"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.iter().map(Self::to_string).collect::<Vec<_>>().join(",")),
            _ => write!(f, "{}", self.to_json()),
        }
    }
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f32 => Float, f64 => Float, &str => Text, String => Text);

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Nil
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl Source for &Value {
    fn peek(&self) -> Peek {
        match self {
            Value::Bool(value) => Peek::Number(Number::Int((*value).into())),
            Value::List(items) => Peek::Table(items.len()),
            Value::Map(_) => Peek::Table(0),
            other => other.number().map_or(Peek::Other, Peek::Number),
        }
    }

    fn item(&self, index: usize) -> Result<Self> {
        Ok(match self {
            Value::List(items) => &items[index],
            _ => &Value::Nil,
        })
    }

    fn each_named(&self, visit: &mut dyn FnMut(&str, Self) -> Result<()>) -> Result<()> {
        match self {
            Value::Map(entries) => entries.iter().try_for_each(|(key, value)| visit(key, value)),
            _ => Ok(()),
        }
    }

    fn describe(&self) -> String {
        match self {
            Value::Text(text) => format!("the string {text:?}"),
            Value::List(_) | Value::Map(_) => "a table".into(),
            other => other.to_string(),
        }
    }
}

/// Floats travel as text, which unlike a JSON number can be NaN or infinite.
pub(super) mod any_float {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{value:?}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
