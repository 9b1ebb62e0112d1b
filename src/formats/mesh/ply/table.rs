//! What a PLY file is, whatever it describes: a header, and tables of numbers in text or in either byte order.

use crate::{
    data::{Number, Scalar, lossy_text},
    error::{Error, Result},
    formats::mesh::{number, quoted},
};

pub const TYPES: [(Scalar, [&str; 2]); 8] = [
    (Scalar::Char, ["char", "int8"]),
    (Scalar::UChar, ["uchar", "uint8"]),
    (Scalar::Short, ["short", "int16"]),
    (Scalar::UShort, ["ushort", "uint16"]),
    (Scalar::Int, ["int", "int32"]),
    (Scalar::UInt, ["uint", "uint32"]),
    (Scalar::Float, ["float", "float32"]),
    (Scalar::Double, ["double", "float64"]),
];

const MOST_COLUMNS: usize = 1000;

/// One property of every row.
pub struct Column {
    pub name: String,
    pub scalar: Scalar,
    /// For a list: the type of its length, and its length in each row.
    pub lengths: Option<(Scalar, Vec<u32>)>,
    bytes: Vec<u8>,
}

pub struct Table {
    /// In lower case.
    pub name: String,
    pub rows: usize,
    pub columns: Vec<Column>,
}

#[derive(Default)]
pub struct File {
    pub comments: Vec<String>,
    pub tables: Vec<Table>,
}

impl Column {
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> {
        self.bytes.chunks_exact(self.scalar.size()).map(|bytes| self.scalar.get_f64(bytes))
    }
}

/// The rest of the file.
struct Body<'a> {
    bytes: &'a [u8],
    /// `None` for text.
    is_big_endian: Option<bool>,
}

impl Body<'_> {
    /// Adds the next value to `out`.
    fn take(&mut self, scalar: Scalar, out: &mut Vec<u8>) -> Result<()> {
        let (start, cut_short) = (out.len(), || Error::invalid("the file is cut short"));
        if let Some(is_big_endian) = self.is_big_endian {
            out.extend_from_slice(self.bytes.split_off(..scalar.size()).ok_or_else(cut_short)?);
            if is_big_endian {
                out[start..].reverse();
            }
            return Ok(());
        }
        self.bytes = self.bytes.trim_ascii_start();
        let length = self.bytes.iter().position(u8::is_ascii_whitespace).unwrap_or(self.bytes.len());
        let word =
            String::from_utf8_lossy(self.bytes.split_off(..length).filter(|_| length > 0).ok_or_else(cut_short)?);
        out.resize(start + scalar.size(), 0);
        let fits = scalar.put(Number::Float(number(&word)?), &mut out[start..]);
        if fits { Ok(()) } else { Err(Error::invalid(format!("{} is not a {}", quoted(&word), scalar.name()))) }
    }

    fn read_row(&mut self, columns: &mut [Column], scratch: &mut Vec<u8>) -> Result<()> {
        for column in columns {
            let mut count = 1;
            if let Some((scalar, lengths)) = &mut column.lengths {
                scratch.clear();
                self.take(*scalar, scratch)?;
                let length = scalar.get_f64(scratch);
                if !(0.0..=self.bytes.len() as f64).contains(&length) {
                    return Err(Error::invalid(format!(
                        "the file is cut short or damaged: it has no room for a list of {length}"
                    )));
                }
                count = *lengths.push_mut(length as u32);
            }
            (0..count).try_for_each(|_| self.take(column.scalar, &mut column.bytes))?;
        }
        Ok(())
    }

    fn read_table(&mut self, Table { name, rows, columns }: &mut Table) -> Result<()> {
        let size = |column: &Column| column.lengths.as_ref().map_or(column.scalar, |lengths| lengths.0).size();
        let least: usize = if self.is_big_endian.is_some() { columns.iter().map(size).sum() } else { columns.len() };
        let Some(room) = self.bytes.len().checked_div(least) else { return Ok(()) };
        if *rows > room {
            let message =
                format!("it is cut short or damaged: it says {rows} of '{name}', and has room for at most {room}");
            return Err(Error::invalid(message));
        }
        let mut scratch = Vec::new();
        (0..*rows).try_for_each(|row| {
            self.read_row(columns, &mut scratch).map_err(|error| error.within(format_args!("{name} {row}")))
        })
    }
}

fn scalar_named(word: &str) -> Result<Scalar> {
    let known = TYPES.iter().find(|(_, names)| names.contains(&word));
    known
        .map(|(scalar, _)| *scalar)
        .ok_or_else(|| Error::invalid(format!("{} is not one of PLY's types", quoted(word))))
}

impl File {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let (mut file, mut body) = (Self::default(), Body { bytes, is_big_endian: None });
        for line in 1.. {
            let length = body.bytes.iter().position(|&byte| byte == b'\n').map_or(body.bytes.len(), |at| at + 1);
            let text = lossy_text(body.bytes.split_off(..length).unwrap_or_default());
            if text.trim().eq_ignore_ascii_case("end_header") {
                break;
            } else if body.bytes.is_empty() {
                return Err(Error::invalid("it is cut short: it has no \"end_header\""));
            }
            file.declare(text.trim(), &mut body).map_err(|error| error.within(format_args!("line {line}")))?;
        }
        file.tables.iter_mut().try_for_each(|table| body.read_table(table)).map(|()| file)
    }

    /// One line of the header.
    fn declare(&mut self, text: &str, body: &mut Body<'_>) -> Result<()> {
        let (lower, name) =
            (text.to_ascii_lowercase(), text.split_whitespace().next_back().unwrap_or_default().to_owned());
        let column = |scalar, lengths| Column { name, scalar, lengths, bytes: Vec::new() };
        match (&lower.split_whitespace().collect::<Vec<_>>()[..], self.tables.last_mut()) {
            ([] | ["ply"] | ["obj_info", ..], _) => {}
            (["comment", ..], _) => self.comments.push(text["comment".len()..].trim().into()),
            (["format", "ascii", _], _) => body.is_big_endian = None,
            (["format", "binary_little_endian", _], _) => body.is_big_endian = Some(false),
            (["format", "binary_big_endian", _], _) => body.is_big_endian = Some(true),
            (["element", name, rows], _) => {
                self.tables.push(Table { name: name.to_string(), rows: number(rows)?, columns: Vec::new() });
            }
            (["property", ..], Some(table)) if table.columns.len() == MOST_COLUMNS => {
                return Err(Error::invalid(format!("an element may have up to {MOST_COLUMNS} properties")));
            }
            (["property", "list", length, scalar, _], Some(table)) => {
                table.columns.push(column(scalar_named(scalar)?, Some((scalar_named(length)?, Vec::new()))));
            }
            (["property", scalar, _], Some(table)) => table.columns.push(column(scalar_named(scalar)?, None)),
            _ => return Err(Error::invalid(format!("{} has no place in a PLY header", quoted(text)))),
        }
        Ok(())
    }
}

impl Table {
    /// Takes out the columns of single values with these names, in any letter case, if they are all there.
    pub fn take_all(&mut self, names: &[impl AsRef<str>]) -> Option<Vec<Column>> {
        let is_there = |name: &str| self.position(name, false).is_some();
        names.iter().all(|name| is_there(name.as_ref())).then_some(())?;
        names.iter().map(|name| Some(self.columns.remove(self.position(name.as_ref(), false)?))).collect()
    }

    /// Takes out a column of lists, with their lengths.
    pub fn take_list(&mut self, name: &str) -> Option<(Column, Vec<u32>)> {
        let mut column = self.columns.remove(self.position(name, true)?);
        let (_, lengths) = column.lengths.take()?;
        Some((column, lengths))
    }

    fn position(&self, name: &str, is_list: bool) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| column.name.eq_ignore_ascii_case(name) && column.lengths.is_some() == is_list)
    }
}
