//! The options that `cl.output` and `cl.save` share.

use mlua::Value;

use super::Declared;
use crate::{
    error::{Error, Result},
    formats::{Channels, Compression, Encoding, Format, Mips, Range, Srgb},
    lua::runtime::convert::{Options, Strict, expected},
};

/// One table of options serves both functions, so `cl.save` takes the first two and has no use for them.
pub(super) const OPTIONS: [&str; 11] =
    ["tolerance", "view", "format", "bits", "range", "srgb", "channels", "mips", "compress", "sequence", "sheet"];

pub(super) fn read(options: &Options<'_>, declared: &Declared) -> Result<Encoding> {
    let channels = [Channels::RedGreen, Channels::GreyAlpha];
    Ok(Encoding {
        formats: options.get::<Formats>("format")?.map(|formats| formats.0).unwrap_or_default(),
        bits: options.get("bits")?,
        range: options.get("range")?,
        srgb: options.get("srgb")?.unwrap_or_default(),
        channels: options.choice("channels", &["rg", "ya"])?.map(|index| channels[index]),
        mips: if options.get::<Value>("mips")? == Some(Value::Boolean(false)) { None } else { options.get("mips")? },
        compress: options
            .choice("compress", &Compression::ALL.map(Compression::name))?
            .map(|index| Compression::ALL[index]),
        sheet: options.get::<Cells>("sheet")?.map(|cells| cells.0),
        sequence: options.flag("sequence")?.then(|| declared.frame_time()),
    })
}

struct Formats(Vec<String>);

impl Strict for Formats {
    fn take(value: &Value) -> Result<Self> {
        let given = match value {
            Value::String(_) => vec![String::take(value)?],
            _ => Vec::take(value)
                .ok()
                .filter(|all: &Vec<_>| !all.is_empty())
                .ok_or_else(|| expected("an extension, or a list of them", value))?,
        };
        let mut formats = Vec::<String>::new();
        for extension in given.iter().map(|extension| extension.trim_start_matches('.').to_lowercase()) {
            Format::to_write(&extension)?;
            if !formats.contains(&extension) {
                formats.push(extension);
            }
        }
        Ok(Self(formats))
    }
}

impl Strict for Range {
    fn take(value: &Value) -> Result<Self> {
        match value {
            Value::String(word) if word == "auto" => Ok(Self::Auto),
            Value::Table(list) if list.raw_get::<Value>(1).is_ok_and(|first| first.is_table()) => {
                Vec::take(value).map(Self::Lanes)
            }
            Value::Table(_) => <[f64; 2]>::take(value).map(Self::Colours),
            _ => Err(expected(r#"{low, high}, a list of those for each lane, or "auto""#, value)),
        }
    }
}

impl Strict for Srgb {
    fn take(value: &Value) -> Result<Self> {
        match value {
            Value::Boolean(encodes) => Ok(if *encodes { Self::Encode } else { Self::No }),
            Value::String(word) if word == "already" => Ok(Self::Already),
            _ => Err(expected(r#"true or false, or "already""#, value)),
        }
    }
}

impl Strict for Mips {
    fn take(value: &Value) -> Result<Self> {
        let table = if value.is_boolean() { &Value::Nil } else { value };
        let options = Options::new(table, "mips", &["coverage", "normal", "weighted"])?;
        let (coverage, normal) = (options.get::<f64>("coverage")?, options.flag("normal")?);
        if coverage.is_some_and(|cut| cut <= 0.0 || cut >= 1.0) {
            return Err(Error::invalid("coverage is the alpha at which a cut-out is cut, between 0 and 1"));
        }
        Ok(Self { coverage, normal, weighted: options.get("weighted")?.unwrap_or(!normal) })
    }
}

struct Cells([usize; 2]);

impl Strict for Cells {
    fn take(value: &Value) -> Result<Self> {
        match Vec::<usize>::take(value).as_deref() {
            Ok(&[columns, rows]) if columns > 0 && rows > 0 => Ok(Self([columns, rows])),
            _ => Err(expected("{columns, rows}, each from 1 up", value)),
        }
    }
}
