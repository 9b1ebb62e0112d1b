//! Tables of numbers as text.

use std::io::Write;

use super::io_error;
use crate::{
    data::{Array, Scalar, Shape, Type, Value, decode_text, encode},
    error::{Error, Result, counted},
};

/// A row for each element if `ty` is a vector or a struct, or there is one column; else a 2D array.
pub fn read(bytes: &[u8], ty: Option<&Type>) -> Result<Array> {
    let text = String::from_utf8_lossy(&decode_text(bytes)).into_owned();
    // The last row is data; a title or header above it could hold any punctuation.
    let last = text.lines().rev().find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
    let delimiter = [b'\t', b';'].into_iter().find(|&byte| last.as_bytes().contains(&byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);

    let ty = ty.cloned().unwrap_or(Scalar::Float.into());
    let (mut header, mut order, mut columns, mut rows, mut out) = (csv::StringRecord::new(), vec![], 0, 0, Vec::new());
    for record in reader.from_reader(text.as_bytes()).into_records() {
        let record = record.map_err(|error| Error::invalid(error.to_string()))?;
        let line = record.position().map_or(0, csv::Position::line);
        if record.iter().all(str::is_empty) {
            continue;
        }
        if rows == 0 {
            if record.iter().all(|cell| number(cell, delimiter).is_none()) {
                header = record;
                continue;
            }
            columns = record.len();
            order = slots(&ty, &header, columns)?;
        }
        if record.len() != columns {
            let cells = counted(record.len(), "cell");
            return Err(Error::invalid(format!("row {line} has {cells}, but the rows above have {columns}")));
        }
        let start = out.len();
        out.resize(start + if ty.is_scalar() { columns * ty.size() } else { ty.size() }, 0);
        for (column, (cell, (offset, scalar))) in record.iter().zip(&order).enumerate() {
            let stored = match number(cell, delimiter) {
                Some(_) if *scalar == Scalar::ULong => match cell.parse::<u64>() {
                    Ok(value) => encode(&Scalar::ULong.into(), &&Value::Int(value as i64), &mut out[start + offset..]),
                    Err(_) => Err(Error::invalid(format!("{cell} does not fit ulong"))),
                },
                Some(value) => encode(&(*scalar).into(), &&value, &mut out[start + offset..]),
                None if cell.is_empty() => Err(Error::invalid("the cell is empty")),
                None => Err(Error::invalid(format!("\"{cell}\" is not a number"))),
            };
            stored.map_err(|error| error.within(format_args!("row {line}, column {}", column + 1)))?;
        }
        rows += 1;
    }
    if rows == 0 && !header.is_empty() && header.position().is_some_and(|position| position.line() > 1) {
        return Err(Error::invalid("it has no row of numbers"));
    }
    let shape = if ty.is_scalar() && columns > 1 { Shape::new(&[columns, rows])? } else { rows.into() };
    Array::from_bytes(ty, shape, out)
}

/// Where each column goes in a row's bytes. A struct's columns go by the header's names, if it has them all.
fn slots(ty: &Type, header: &csv::StringRecord, columns: usize) -> Result<Vec<(usize, Scalar)>> {
    let leaves = ty.leaves();
    if ty.is_scalar() {
        return Ok((0..columns).map(|column| (column * ty.size(), leaves[0].1)).collect());
    }
    if leaves.len() != columns {
        let (columns, wanted) = (counted(columns, "column"), leaves.len());
        return Err(Error::invalid(format!("it has {columns}, but {ty} has {wanted} numbers")));
    }
    let names = ty.leaf_names();
    let by_name = header.iter().map(|title| names.iter().position(|name| name.eq_ignore_ascii_case(title)));
    let by_name = by_name.collect::<Option<Vec<_>>>().filter(|order| (0..columns).all(|leaf| order.contains(&leaf)));
    Ok(by_name.map_or_else(|| leaves.clone(), |order| order.into_iter().map(|leaf| leaves[leaf]).collect()))
}

fn number(cell: &str, delimiter: u8) -> Option<Value> {
    // With commas between cells, a comma inside one could as well be a thousands separator.
    let cell = if delimiter == b',' { cell.to_owned() } else { cell.replacen(',', ".", 1) };
    cell.parse().ok().map(Value::Int).or_else(|| cell.parse().ok().map(Value::Float))
}

/// The reverse of [`read`]. Only structs get a header.
pub fn write(out: &mut impl Write, array: &Array, delimiter: u8) -> Result<()> {
    let (ty, leaves) = (array.ty(), array.ty().leaves());
    let separator = char::from(delimiter).to_string();
    if !ty.fields().is_empty() {
        writeln!(out, "{}", ty.leaf_names().join(&separator)).map_err(io_error)?;
    }
    let per_row = if ty.is_scalar() && array.shape().extents().len() > 1 { array.shape().padded()[0] } else { 1 };
    for row in array.bytes().chunks((per_row * ty.size()).max(1)) {
        let cell = |element: &[u8], &(offset, scalar): &(usize, Scalar)| scalar.spell(&element[offset..]);
        let cells = row.chunks(ty.size()).flat_map(|element| leaves.iter().map(move |leaf| cell(element, leaf)));
        writeln!(out, "{}", cells.collect::<Vec<_>>().join(&separator)).map_err(io_error)?;
    }
    Ok(())
}
