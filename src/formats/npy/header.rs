//! The header of a `.npy` file: a Python literal. The crates that parse those take exponential time on nested brackets.

use std::{fmt::Display, io::Read, iter::Peekable, str::Chars};

use crate::error::{Error, Result};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST: usize = 1 << 20;
/// Two levels for each struct within another.
const DEEPEST: usize = 132;

#[derive(Debug, PartialEq)]
pub enum Literal {
    Text(String),
    Count(usize),
    Flag(bool),
    /// A list or a tuple; or a dictionary, as keys and values in turn.
    List(Vec<Literal>),
}

pub struct Header {
    pub dtype: Literal,
    pub is_fortran: bool,
    pub axes: Vec<usize>,
}

pub fn damaged(why: impl Display) -> Error {
    Error::invalid(format!("its header is damaged: {why}"))
}

/// Reads up to the first byte of the data.
pub fn text(reader: &mut impl Read) -> Result<String> {
    let mut next = |count: usize| {
        let mut bytes = vec![0; count];
        reader.read_exact(&mut bytes).map(|()| bytes).map_err(|_| damaged("it is cut short"))
    };
    let version = next(MAGIC.len() + 2)?[MAGIC.len()];
    if !(1..=3).contains(&version) {
        return Err(Error::invalid(format!("it is in version {version} of .npy; clhost reads 1 to 3")));
    }
    let length =
        next(if version == 1 { 2 } else { 4 })?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    if length > LONGEST {
        return Err(damaged(format_args!("it claims to be {length} bytes long")));
    }
    let bytes = next(length)?;
    Ok(if version == 3 { String::from_utf8_lossy(&bytes) } else { encoding_rs::mem::decode_latin1(&bytes) }.into())
}

/// The bytes before the data.
pub fn spell(dtype: &str, axes: &str) -> Vec<u8> {
    let text = format!("{{'descr': {dtype}, 'fortran_order': False, 'shape': {axes}, }}");
    // Version 3 has a longer length field and allows UTF-8.
    let (version, width) = if text.is_ascii() && text.len() < 65_000 { (1, 2) } else { (3, 4) };
    let length = (8 + width + text.len() + 1).next_multiple_of(64) - 8 - width;
    let spaces = vec![b' '; length - text.len() - 1];
    [MAGIC, &[version, 0], &length.to_le_bytes()[..width], text.as_bytes(), &spaces, b"\n"].concat()
}

impl Header {
    pub fn parse(text: &str) -> Result<Self> {
        let Some(Literal::List(entries)) = Literal::parse(text) else { return Err(damaged("it is not a dictionary")) };
        let (mut dtype, mut is_fortran, mut axes, mut entries) = (None, None, None, entries.into_iter());
        while let (Some(Literal::Text(key)), Some(value)) = (entries.next(), entries.next()) {
            match (key.as_str(), value) {
                ("descr", value) => dtype = Some(value),
                ("fortran_order", Literal::Flag(flag)) => is_fortran = Some(flag),
                ("shape", value) => axes = value.axes(),
                _ => {}
            }
        }
        let lacks = |key: &str| damaged(format_args!("it has no valid '{key}'"));
        Ok(Self {
            dtype: dtype.ok_or_else(|| lacks("descr"))?,
            is_fortran: is_fortran.ok_or_else(|| lacks("fortran_order"))?,
            axes: axes.ok_or_else(|| lacks("shape"))?,
        })
    }
}

impl Literal {
    pub fn parse(text: &str) -> Option<Self> {
        value(&mut text.chars().peekable(), 0)
    }

    pub fn axes(&self) -> Option<Vec<usize>> {
        let count = |item: &Self| if let Self::Count(count) = item { Some(*count) } else { None };
        match self {
            Self::List(items) => items.iter().map(count).collect(),
            lone => count(lone).map(|count| vec![count]),
        }
    }
}

fn value(rest: &mut Peekable<Chars<'_>>, depth: usize) -> Option<Literal> {
    match rest.find(|c| !c.is_whitespace()).filter(|_| depth < DEEPEST)? {
        quote @ ('\'' | '"') => string(rest, quote).map(Literal::Text),
        '(' | '[' | '{' => {
            let mut items = Vec::new();
            loop {
                while rest.next_if(|&c| c.is_whitespace() || c == ',' || c == ':').is_some() {}
                if rest.next_if(|&c| ")]}".contains(c)).is_some() {
                    return Some(Literal::List(items));
                }
                items.push(value(rest, depth + 1)?);
            }
        }
        first => {
            let more = std::iter::from_fn(|| rest.next_if(char::is_ascii_alphanumeric));
            match [first].into_iter().chain(more).collect::<String>().as_str() {
                "True" => Some(Literal::Flag(true)),
                "False" => Some(Literal::Flag(false)),
                // Python 2 ends a long integer with an L.
                digits => digits.trim_end_matches('L').parse().ok().map(Literal::Count),
            }
        }
    }
}

fn string(rest: &mut Peekable<Chars<'_>>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            c if c == quote => return Some(text),
            '\\' => match rest.next()? {
                letter @ ('x' | 'u' | 'U') => {
                    let digits: String = rest.by_ref().take(2 << "xuU".find(letter)?).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                letter => "bfnrt".find(letter).map_or(letter, |index| b"\x08\x0c\n\r\t"[index].into()),
            },
            c => c,
        });
    }
}
