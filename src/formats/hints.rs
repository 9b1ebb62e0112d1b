//! What a file cannot say of itself. A script gives these to `cl.load`, and whoever supplies an input can give them too.

use std::ops::RangeInclusive;

use super::Format;
use crate::{
    data::Value,
    error::{Error, Result},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    /// Which of an EXR file's parts, layers or channels.
    pub layer: Option<String>,
    /// Whether an EXR file's display window is wanted, and not its data window.
    pub display_window: Option<bool>,
    /// Whether the spare bit of a 16-bit TGA file is alpha.
    pub alpha: Option<bool>,
    /// Which array of an archive.
    pub member: Option<String>,
    /// Which object, group or node of a mesh.
    pub part: Option<String>,
    /// Whether a mesh that has no tangents is to get them.
    pub tangents: bool,
    pub big_endian: bool,
    /// The depth of a `.raw` heightmap.
    pub bits: Option<usize>,
    pub separator: Option<u8>,
    /// How many rows at the top of a table are not data, and how many at its end.
    pub skip: Option<usize>,
    pub skip_last: Option<usize>,
    /// Whether rows that start with `#` are comments.
    pub comments: Option<bool>,
    pub columns: Option<Vec<Columns>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Columns {
    Titled(String),
    /// From 1. One that ends at `usize::MAX` goes on to the last column.
    Numbered(RangeInclusive<usize>),
}

impl Hints {
    pub const NAMES: [&str; 13] = [
        "layer",
        "window",
        "alpha",
        "member",
        "part",
        "tangents",
        "big_endian",
        "bits",
        "separator",
        "skip",
        "skip_last",
        "comments",
        "columns",
    ];

    /// What a person has typed for a hint, as the value that a script would give.
    pub fn typed(name: &str, text: &str) -> Value {
        match name {
            "layer" | "member" | "part" | "separator" | "columns" => text.into(),
            _ => match text.trim().to_lowercase().as_str() {
                "true" | "yes" | "on" => true.into(),
                "false" | "no" | "off" => false.into(),
                word => word.parse::<i64>().map_or_else(|_| word.into(), Value::Int),
            },
        }
    }

    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let expected =
            |wanted: &str| Error::invalid(format!("expected {wanted}, got {}", crate::data::Source::describe(&value)));
        let text = || value.as_str().map(String::from).ok_or_else(|| expected("a string"));
        let flag = || if let Value::Bool(flag) = value { Ok(*flag) } else { Err(expected("true or false")) };
        let count = || value.as_i64().and_then(|whole| usize::try_from(whole).ok());
        let rows = || count().ok_or_else(|| expected("a number of rows"));
        match name {
            "layer" => self.layer = Some(text()?),
            "member" => self.member = Some(text()?),
            "part" => self.part = Some(text()?),
            "tangents" => self.tangents = flag()?,
            "window" => {
                let known = value.as_str().filter(|window| ["data", "display"].contains(window));
                self.display_window = Some(known.ok_or_else(|| expected(r#""data" or "display""#))? == "display");
            }
            "alpha" => self.alpha = Some(flag()?),
            "big_endian" => self.big_endian = flag()?,
            "comments" => self.comments = Some(flag()?),
            "bits" => {
                let known = count().filter(|bits| [8, 16, 32].contains(bits));
                self.bits = Some(known.ok_or_else(|| expected("8, 16 or 32"))?);
            }
            "skip" => self.skip = Some(rows()?),
            "skip_last" => self.skip_last = Some(rows()?),
            "separator" => {
                self.separator = Some(match text()?.as_bytes() {
                    b"tab" | b"\\t" => b'\t',
                    b"space" => b' ',
                    b"comma" => b',',
                    b"semicolon" => b';',
                    &[mark] if !mark.is_ascii_alphanumeric() && !b"\"\r\n".contains(&mark) => mark,
                    _ => return Err(expected(r#"one mark such as ";", or "tab", "space", "comma" or "semicolon""#)),
                });
            }
            "columns" => {
                let columns = match value {
                    Value::List(items) => items.iter().map(Columns::of_item).collect(),
                    Value::Text(text) => text.split(',').map(Columns::parse).collect(),
                    lone => Columns::of_item(lone).map(|column| vec![column]),
                };
                let columns = columns.filter(|all: &Vec<_>| !all.is_empty());
                self.columns = Some(columns.ok_or_else(|| expected("titles, or numbers from 1"))?);
            }
            _ => return Err(Error::unknown("a file", "option", name, Self::NAMES)),
        }
        Ok(())
    }

    /// Refuses those that are for another kind of file.
    pub(super) fn check(&self, format: Format) -> Result<()> {
        use Format::{Bin, Csv, Exr, Glb, Gltf, Npz, Obj, Ply, R16, R32, Raw, Stl, Tga};
        let uses: [(_, _, &[Format]); 13] = [
            ("layer", self.layer.is_some(), &[Exr]),
            ("window", self.display_window.is_some(), &[Exr]),
            ("alpha", self.alpha.is_some(), &[Tga]),
            ("member", self.member.is_some(), &[Npz]),
            ("part", self.part.is_some(), &[Glb, Gltf, Obj, Ply, Stl, Npz]),
            ("tangents", self.tangents, &[Glb, Gltf, Obj, Ply, Stl, Npz]),
            ("big_endian", self.big_endian, &[Raw, R16, R32, Bin]),
            ("bits", self.bits.is_some(), &[Raw]),
            ("separator", self.separator.is_some(), &[Csv]),
            ("skip", self.skip.is_some(), &[Csv]),
            ("skip_last", self.skip_last.is_some(), &[Csv]),
            ("comments", self.comments.is_some(), &[Csv]),
            ("columns", self.columns.is_some(), &[Csv]),
        ];
        match uses.into_iter().find(|(_, is_given, formats)| *is_given && !formats.contains(&format)) {
            Some((name, _, formats)) => {
                let formats: Vec<_> = formats.iter().map(|format| format.name()).collect();
                Err(Error::invalid(format!(
                    "{name} is for {} files, and this is {}",
                    formats.join(", "),
                    format.name()
                )))
            }
            None => Ok(()),
        }
    }
}

impl Columns {
    fn of_item(item: &Value) -> Option<Self> {
        match item {
            Value::Text(title) => Some(Self::Titled(title.clone())),
            number => number.as_i64()?.try_into().ok().filter(|&at| at > 0).map(|at| Self::Numbered(at..=at)),
        }
    }

    /// `height`, `3`, `2..4` or `2..`.
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let last = if last.trim().is_empty() { Ok(usize::MAX) } else { last.trim().parse() };
        match (first.trim().parse(), last) {
            (Ok(first), Ok(last)) => (1..=last).contains(&first).then_some(Self::Numbered(first..=last)),
            _ => Some(text.trim()).filter(|title| !title.is_empty()).map(|title| Self::Titled(title.into())),
        }
    }
}
