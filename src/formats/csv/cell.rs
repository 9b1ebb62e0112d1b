//! A cell as a number, however a spreadsheet has written it.

use std::borrow::Cow;

use crate::{
    data::{Number, Scalar, Value, encode},
    error::{Error, Result},
};

/// How a file writes its numbers. "1,234" and "1.234" depend on that; no other cell does.
#[derive(Clone, Copy)]
pub struct Style {
    delimiter: u8,
    /// Whether some cell surely has a decimal point, and whether some cell surely has a decimal comma.
    points: bool,
    commas: bool,
}

enum Reading<'a> {
    /// As Rust reads numbers, if it is one; and the decimal mark that it shows the file to use.
    Sure(Cow<'a, str>, Option<char>),
    /// Its one mark may be decimal, or group thousands.
    Either(Cow<'a, str>, char),
}

/// Whether `whole` is an integer with `mark` between its thousands.
fn is_grouped(whole: &str, mark: char) -> bool {
    let mut groups = whole.strip_prefix(['-', '+']).unwrap_or(whole).split(mark);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0') && is_digits(first))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

impl Style {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, points: false, commas: false }
    }

    fn read<'a>(&self, cell: &'a str) -> Reading<'a> {
        let mut text = Cow::Borrowed(cell);
        if !cell.bytes().all(|byte| byte.is_ascii_digit() || b".,-+eE".contains(&byte)) {
            if let Some(flag) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
                return Reading::Sure(["0", "1"][flag].into(), None);
            }
            text = cell.replace('\u{2212}', "-").into();
            let whole = text.split(['.', ',']).next().unwrap_or_default();
            // Between commas, a space is more likely to be the real separator.
            let marks = ['\u{a0}', '\u{202f}', '\'', '\u{2019}', ' ']
                .into_iter()
                .filter(|&mark| mark != ' ' || self.delimiter != b',');
            if let Some(mark) = marks.into_iter().find(|&mark| whole.contains(mark) && is_grouped(whole, mark)) {
                text = (whole.replace(mark, "") + &text[whole.len()..]).into();
            }
        }
        let Some(at) = text.rfind(['.', ',']) else { return Reading::Sure(text, None) };
        let (mark, other) = if text[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
        let whole = &text[..at];
        match (is_grouped(&text, mark), whole.contains(mark)) {
            (true, true) => Reading::Sure(text.replace(mark, "").into(), Some(other)),
            (true, false) => Reading::Either(text, mark),
            _ if whole.contains(other) && is_grouped(whole, other) => {
                Reading::Sure(text.replace(other, "").replace(',', ".").into(), Some(mark))
            }
            _ if mark == ',' => Reading::Sure(text.replace(',', ".").into(), Some(mark)),
            _ => Reading::Sure(text, Some(mark)),
        }
    }

    pub fn is_number(&self, cell: &str) -> bool {
        match self.read(cell) {
            Reading::Sure(text, _) => text.parse::<f64>().is_ok(),
            Reading::Either(..) => true,
        }
    }

    /// Takes note of a cell of data.
    pub fn learn(&mut self, cell: &str) {
        let is_news = cell.bytes().any(|byte| byte == b',' || (byte == b'.' && !self.points));
        if is_news
            && let Reading::Sure(text, Some(mark)) = self.read(cell)
            && text.parse::<f64>().is_ok()
        {
            *if mark == '.' { &mut self.points } else { &mut self.commas } = true;
        }
    }

    /// Whether `mark` is the decimal one, by the other cells or else by custom.
    fn is_decimal(&self, mark: char) -> Option<bool> {
        let custom = if self.delimiter == b';' { ',' } else { '.' };
        match (self.points, self.commas) {
            (true, true) => None,
            (false, false) => (mark == custom).then_some(true),
            (points, _) => Some(points == (mark == '.')),
        }
    }

    /// Writes a cell at the start of `out`.
    pub fn store(&self, cell: &str, scalar: Scalar, out: &mut [u8]) -> Result<()> {
        let text = match self.read(cell) {
            Reading::Sure(text, _) => text,
            Reading::Either(text, mark) => match self.is_decimal(mark) {
                Some(true) if mark == '.' => text,
                Some(true) => text.replace(',', ".").into(),
                Some(false) => text.replace(mark, "").into(),
                None => {
                    let whole = text.replace(mark, "");
                    return Err(Error::invalid(format!("\"{cell}\" is ambiguous; write {whole} or {text}0")));
                }
            },
        };
        let misfit = || Error::invalid(format!("{cell} does not fit {}", scalar.name()));
        let number = match scalar {
            // Not by way of a double, which would round twice.
            Scalar::Float => text.parse::<f32>().ok().map(|value| Number::Float(value.into())),
            Scalar::Half | Scalar::Double => text.parse().ok().map(Number::Float),
            _ => match text.parse::<i128>() {
                Ok(whole) if scalar == Scalar::ULong => {
                    Some(Number::Int(u64::try_from(whole).map_err(|_| misfit())? as i64))
                }
                Ok(whole) => Some(Number::Int(whole.try_into().map_err(|_| misfit())?)),
                Err(_) => text.parse().ok().map(Number::Float),
            },
        };
        match number {
            Some(Number::Int(whole)) => encode(&scalar.into(), &&Value::Int(whole), out),
            Some(Number::Float(value)) => encode(&scalar.into(), &&Value::Float(value), out),
            None if cell.is_empty() => Err(Error::invalid("the cell is empty")),
            None => Err(Error::invalid(format!("\"{cell:.40}\" is not a number"))),
        }
    }
}

/// What spreadsheets and statistics programs write for a value that they lack, which is no column's name.
pub fn is_missing(cell: &str) -> bool {
    let is_formula_error = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    is_formula_error
        || ["na", "n/a", "#n/a", "null", "none", "-", "?"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}
