//! Plain data as a case stores it.
//!
//! JSON has no NaN or infinity, so they are written as the strings "NaN", "inf" and "-inf". A value that has any of
//! those strings also lists which of them really are text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Value;

#[derive(Serialize, Deserialize)]
pub struct PlainData {
    json: String,
    /// The JSON pointers of the strings that read as NaN or an infinity and are text.
    /// A case need not have this list, and then each such string matches both the number and the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text_at: Option<BTreeSet<String>>,
}

impl PlainData {
    pub fn new(value: &Value) -> Self {
        let is_unclear = |leaf: &Value| leaf.to_json().as_str().and_then(non_finite).is_some();
        let text_at = (!pointers(value, &is_unclear).is_empty()).then(|| pointers(value, &is_text_like_a_number));
        Self { json: format!("{:#}", value.to_json()), text_at }
    }

    /// The recorded value. Where the case does not say whether "NaN" is text, it is taken to be what `actual` has.
    pub fn expected(&self, actual: &Value) -> serde_json::Result<Value> {
        let text_at = self.text_at.clone().unwrap_or_else(|| pointers(actual, &is_text_like_a_number));
        Ok(from_json(serde_json::from_str(&self.json)?, "", &text_at))
    }
}

/// The number that is written as this string, if one is.
fn non_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" => Some(f64::NAN),
        "inf" => Some(f64::INFINITY),
        "-inf" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

fn is_text_like_a_number(value: &Value) -> bool {
    value.as_str().and_then(non_finite).is_some()
}

/// The JSON pointer (RFC 6901) of an item of the list or map at `parent`.
fn pointer(parent: &str, key: impl ToString) -> String {
    format!("{parent}/{}", key.to_string().replace('~', "~0").replace('/', "~1"))
}

/// Where the numbers, strings and booleans are that `is_wanted` picks.
fn pointers(value: &Value, is_wanted: &dyn Fn(&Value) -> bool) -> BTreeSet<String> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![(String::new(), value)]);
    while let Some((at, value)) = pending.pop() {
        match value {
            Value::List(items) => pending.extend(items.iter().enumerate().map(|(i, item)| (pointer(&at, i), item))),
            Value::Map(entries) => pending.extend(entries.iter().map(|(key, item)| (pointer(&at, key), item))),
            leaf => found.extend(is_wanted(leaf).then_some(at)),
        }
    }
    found
}

fn from_json(json: Json, at: &str, text_at: &BTreeSet<String>) -> Value {
    let item = |key: &str, json| from_json(json, &pointer(at, key), text_at);
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int),
        Json::String(text) => match non_finite(&text) {
            Some(number) if !text_at.contains(at) => Value::Float(number),
            _ => Value::Text(text),
        },
        Json::Array(items) => {
            Value::List(items.into_iter().enumerate().map(|(i, json)| item(&i.to_string(), json)).collect())
        }
        Json::Object(entries) => {
            Value::Map(entries.into_iter().map(|(key, json)| (key.clone(), item(&key, json))).collect())
        }
    }
}
