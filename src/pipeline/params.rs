//! Params: their declarations, and the values that clients and people give them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::choices::{find_choice, same_as_floats};
use crate::{
    data::{Source, Value},
    error::{Error, Result},
};

/// What a param holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ParamKind {
    /// A whole number.
    Integer,
    /// Any finite number.
    Float,
    /// True or false.
    Boolean,
    /// Text.
    String,
    /// As many numbers as the default has.
    Vector,
    /// Red, green, blue and perhaps alpha, from 0 to 1.
    Color,
    /// A file's path.
    Path,
}

impl ParamKind {
    const NAMES: [(&str, Self); 7] = [
        ("integer", Self::Integer),
        ("float", Self::Float),
        ("boolean", Self::Boolean),
        ("string", Self::String),
        ("vector", Self::Vector),
        ("color", Self::Color),
        ("path", Self::Path),
    ];

    /// The name that a script gives as `type`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// A value from the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Setting {
    /// A value of the param's own kind.
    Value(Value),
    /// What a person typed, such as `1e3`, `true`, `1,2,3` or `#ff8800`. A path is relative to the working directory.
    Typed(String),
    /// The same from a file, such as a [`Preset`](crate::Preset).
    #[non_exhaustive]
    TypedIn {
        /// What was typed.
        text: String,
        /// What a path is relative to.
        #[serde(with = "crate::any_path")]
        folder: PathBuf,
    },
}

/// A param as the script declared it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Param {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: ParamKind,
    /// Its value unless the client sets one.
    pub default: Value,
    /// Its value now.
    pub value: Value,
    /// The least value, of each component for a vector.
    pub min: Option<f64>,
    /// The greatest value, of each component for a vector.
    pub max: Option<f64>,
    /// A slider's step.
    pub step: Option<f64>,
    /// The only values allowed, if there are any.
    pub choices: Vec<Value>,
    /// A line for the user.
    pub help: Option<String>,
    /// Whether a change reaches the next frame, in place of running the script again.
    pub live: bool,
    /// For a path with choices: the script's folder, from which they start.
    #[serde(default, with = "crate::any_path")]
    folder: Option<PathBuf>,
}

#[derive(Default)]
pub struct ParamOptions {
    pub kind: Option<String>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
    pub choices: Vec<Value>,
    pub help: Option<String>,
    pub live: bool,
    /// The script's folder.
    pub folder: PathBuf,
}

impl Param {
    pub(crate) fn declare(name: &str, default: Value, options: ParamOptions) -> Result<Self> {
        let ParamOptions { kind, min, max, step, choices, help, live, folder } = options;
        let blame = |error: Error| error.within(format_args!("param '{name}'"));
        let has_fraction = [min, max, step].into_iter().flatten().any(|bound| bound.fract() != 0.0);
        let kind = match (kind.as_deref(), &default) {
            (Some("int"), _) => ParamKind::Integer,
            (Some("bool"), _) => ParamKind::Boolean,
            (Some("number"), _) => ParamKind::Float,
            (Some(kind), _) => (ParamKind::NAMES.iter().find(|known| known.0 == kind).map(|known| known.1))
                .ok_or_else(|| {
                    blame(Error::unknown("clhost", "param type", kind, ParamKind::NAMES.map(|known| known.0)))
                })?,
            (None, Value::Int(_)) if !has_fraction => ParamKind::Integer,
            (None, Value::Int(_) | Value::Float(_)) => ParamKind::Float,
            (None, Value::Bool(_)) => ParamKind::Boolean,
            (None, Value::Text(_)) => ParamKind::String,
            (None, Value::List(_)) => ParamKind::Vector,
            _ => return Err(blame(Error::new("the default must be a number, boolean, string or list of numbers"))),
        };
        let folder = (kind == ParamKind::Path && !choices.is_empty()).then_some(folder);
        let mut param = Self {
            name: name.into(),
            kind,
            default,
            value: Value::Nil,
            min,
            max,
            step,
            choices: vec![],
            help,
            live,
            folder,
        };
        let choices = choices.iter().map(|choice| param.check(choice).map_err(|error| blame(error.within("a choice"))));
        param.choices = choices.collect::<Result<_>>()?;
        param.default = param.check(&param.default).map_err(|error| blame(error.within("the default")))?;
        param.value = param.default.clone();
        Ok(param)
    }

    /// The value that a setting would give this param, or why it is refused.
    pub fn accept(&self, setting: &Setting) -> Result<Value> {
        match setting {
            Setting::Value(value) => self.check(value),
            Setting::Typed(text) => self.accept_typed(text, Path::new("")),
            Setting::TypedIn { text, folder } => self.accept_typed(text, folder),
        }
        .map_err(|error| error.within(format_args!("param '{}'", self.name)))
    }

    fn accept_typed(&self, text: &str, from: &Path) -> Result<Value> {
        let parsed = || self.parse(text, from).and_then(|value| self.check(&value));
        // A path among the choices is taken as the script spells it, and only then as any other path.
        match self.folder {
            Some(_) => self.check(&text.into()).or_else(|error| parsed().map_err(|_| error)),
            None => parsed(),
        }
    }

    fn parse(&self, typed: &str, from: &Path) -> Result<Value> {
        let text = typed.trim();
        match self.kind {
            ParamKind::Integer | ParamKind::Float => self.parse_one_number(text),
            ParamKind::Boolean => match text.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Ok(true.into()),
                "false" | "no" | "off" | "0" => Ok(false.into()),
                _ => Err(Error::new(format!("\"{text}\" is neither true nor false"))),
            },
            ParamKind::Path if !text.is_empty() => {
                // Not every shell expands a tilde after an equals sign.
                let at_home =
                    Path::new(typed).strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
                let path = at_home.unwrap_or_else(|| from.join(typed));
                Ok(std::path::absolute(&path).unwrap_or(path).display().to_string().into())
            }
            ParamKind::String | ParamKind::Path => Ok(typed.into()),
            ParamKind::Vector | ParamKind::Color if text.starts_with('#') => {
                hex_color(text).ok_or_else(|| Error::new(format!("\"{text}\" is not a color such as #ff8800")))
            }
            ParamKind::Vector => numbers(text).map(Value::List),
            ParamKind::Color => self.parse_color(text),
        }
    }

    fn parse_one_number(&self, text: &str) -> Result<Value> {
        let parsed = number(text);
        // "1,5" is one and a half if this param can hold that, and otherwise two numbers.
        let fits = parsed.as_ref().is_ok_and(|value| self.kind == ParamKind::Float || value.as_i64().is_some());
        let count = numbers(text).map_or(0, |list| list.len());
        if fits || count < 2 || (count == 2 && has_thousands_commas(text)) {
            return parsed;
        }
        let wanted = if self.kind == ParamKind::Integer { "integer" } else { "number" };
        let hint =
            if has_thousands_commas(text) { format!("; write {}", text.replace(',', "")) } else { String::new() };
        Err(Error::new(format!("it takes one {wanted}, and \"{text}\" is a list of {count}{hint}")))
    }

    fn parse_color(&self, text: &str) -> Result<Value> {
        // Color pickers copy the digits alone.
        if let Some(color) = hex_color(&format!("#{text}")).filter(|_| text.len() >= 6) {
            return Ok(color);
        }
        let parts = numbers(text)?;
        let bytes =
            parts.iter().map(|part| if let Value::Int(whole) = part { u8::try_from(*whole).ok() } else { None });
        match bytes.collect::<Option<Vec<u8>>>() {
            Some(bytes) if self.max.is_none() && bytes.len() >= 3 && bytes.iter().any(|&byte| byte > 1) => {
                let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                let bright = Value::from(bytes.into_iter().map(f64::from).collect::<Vec<_>>());
                Err(Error::new(format!("\"{text}\" is ambiguous, since 1 is white; write #{hex} or {bright}")))
            }
            _ => Ok(Value::List(parts)),
        }
    }

    /// The value in this param's own form, if it is allowed.
    fn check(&self, value: &Value) -> Result<Value> {
        let wrong = |wanted: &str, value: &Value| Error::new(format!("expected {wanted}, got {}", value.describe()));
        let bounded = |value: &Value| {
            let number = value.as_f64().filter(|number| number.is_finite()).ok_or_else(|| wrong("a number", value))?;
            // A `float` slider at its end is a rounding error past it. A whole number that was typed is not.
            let is_rounded = |bound: f64| match self.kind {
                ParamKind::Integer => matches!(value, Value::Float(_)) && number == f64::from(bound as f32),
                _ => same_as_floats(number, bound),
            };
            match (self.min, self.max) {
                (Some(min), _) if number < min && is_rounded(min) => Ok(min),
                (_, Some(max)) if number > max && is_rounded(max) => Ok(max),
                (Some(min), _) if number < min => Err(Error::new(format!("{value} is below the least allowed, {min}"))),
                (_, Some(max)) if number > max => Err(Error::new(format!("{value} is above the most allowed, {max}"))),
                _ => Ok(number),
            }
        };
        let value = match (self.kind, value) {
            (ParamKind::Integer, _) => {
                let number = bounded(value)?;
                let whole = if Some(number) == value.as_f64() { value.as_i64() } else { Value::Float(number).as_i64() };
                whole.ok_or_else(|| wrong("a whole number", value))?.into()
            }
            (ParamKind::Float, _) => bounded(value)?.into(),
            (ParamKind::Boolean, Value::Bool(_)) | (ParamKind::String | ParamKind::Path, Value::Text(_)) => {
                value.clone()
            }
            (ParamKind::Color, Value::Text(text)) => {
                return self.check(&hex_color(text).ok_or_else(|| wrong("a color such as #ff8800", value))?);
            }
            (ParamKind::Vector | ParamKind::Color, Value::List(items)) => {
                let mut numbers = items.iter().map(bounded).collect::<Result<Vec<_>>>()?;
                let wanted = match &self.default {
                    Value::List(default) if self.kind == ParamKind::Vector || matches!(default.len(), 3 | 4) => {
                        default.len()
                    }
                    _ => numbers.len().clamp(3, 4),
                };
                match numbers[..] {
                    [all] if self.kind == ParamKind::Vector => numbers = vec![all; wanted],
                    [_, _, _] if self.kind == ParamKind::Color => numbers.resize(wanted, 1.0),
                    _ => {}
                }
                if numbers.len() != wanted || wanted == 0 {
                    return Err(Error::new(format!("expected {} numbers, got {}", wanted.max(1), numbers.len())));
                }
                numbers.into()
            }
            (kind, _) => return Err(wrong(&format!("a {}", kind.name()), value)),
        };
        if self.choices.is_empty() {
            return Ok(value);
        }
        if let Some(choice) = find_choice(&self.choices, &value, self.folder.as_deref()) {
            return Ok(choice.clone());
        }
        Err(Error::unknown("it", "choice", &value.to_string(), self.choices.iter().map(Value::to_string)))
    }
}

/// A number as people and source code spell it: `1e3`, `0,5`, `0xff`, `1_000`, `0.5f`.
fn number(typed: &str) -> Result<Value> {
    let typed = typed.trim();
    // A word processor's minus sign.
    let text = typed.replace('\u{2212}', "-").replace('_', "").to_ascii_lowercase();
    // "0,5" is a half, but "1,000" is either one or a thousand.
    if has_thousands_commas(&text) && text.matches(',').count() == 1 {
        let (plain, decimal) = (text.replace(',', ""), text.replace(',', "."));
        return Err(Error::new(format!("\"{typed}\" is ambiguous; write {plain} or {decimal}")));
    }
    let value =
        match text.strip_prefix("0x") {
            // All 64 bits, as in Lua.
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(|bits| Value::Int(bits as i64)),
            None => text.parse().ok().map(Value::Int).or_else(|| {
                text.strip_suffix('f').unwrap_or(&text).replacen(',', ".", 1).parse().ok().map(Value::Float)
            }),
        };
    value.ok_or_else(|| Error::new(format!("\"{typed}\" is not a number")))
}

/// Whether it could be a whole number such as `1,000` or `-12,345,678`.
fn has_thousands_commas(text: &str) -> bool {
    text.split_once(',').is_some_and(|(first, rest)| {
        (1..1000).contains(&first.parse::<i64>().map_or(0, i64::unsigned_abs))
            && rest.split(',').all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
    })
}

/// `1,2,3`, `(1, 2, 3)`, `1 2 3`, `0,5; 1,5` or `1920x1080`.
fn numbers(text: &str) -> Result<Vec<Value>> {
    let inner = text.trim_matches(['(', ')', '[', ']', '{', '}', ' ']);
    match [';', ','].into_iter().find(|&mark| inner.contains(mark)) {
        Some(separator) => inner.split(separator).map(number).collect(),
        None if inner.contains('x') && !inner.split_whitespace().any(|word| word.starts_with("0x")) => {
            inner.split('x').map(number).collect()
        }
        None => inner.split_whitespace().map(number).collect(),
    }
}

/// `#rgb`, `#rrggbb` or `#rrggbbaa`.
fn hex_color(text: &str) -> Option<Value> {
    let digits: Vec<u32> = text.strip_prefix('#')?.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let bytes: Vec<u32> = match digits.len() {
        3 => digits.iter().map(|digit| digit * 17).collect(),
        6 | 8 => digits.chunks(2).map(|pair| pair[0] * 16 + pair[1]).collect(),
        _ => return None,
    };
    Some(bytes.into_iter().map(|byte| f64::from(byte) / 255.0).collect::<Vec<_>>().into())
}
