//! Tables of numbers as text: where their columns go in an array.

mod cell;
mod sheet;

use std::io::Write;

use ::csv::WriterBuilder;
use sheet::{Sheet, by_name};

use super::{LoadOptions, io_error};
use crate::{
    data::{Array, Scalar, Shape, Type, lossy_text},
    error::{Error, Result, counted},
};

/// The first characters that make a spreadsheet take a cell for a formula.
const FORMULA: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// A row for each element if the type is a vector or a struct, or there is one column; else a 2D array.
pub fn read(bytes: &[u8], options: &LoadOptions) -> Result<Array> {
    let (text, ty) = (lossy_text(bytes), options.ty.clone().unwrap_or(Scalar::Float.into()));
    let names = if ty.is_scalar() { vec![] } else { ty.leaf_names() };
    let mut sheet = Sheet::new(&text);
    let (start, headings) = sheet.split(&names)?;
    let named = headings.iter().rev().find_map(|titles| by_name(&names, titles).filter(|_| !names.is_empty()));

    // A column is in use if it has a title or any cell: spreadsheets add empty ones.
    let header = headings.last().filter(|titles| titles.iter().filter(|title| !title.is_empty()).count() > 1);
    let (mut used, mut rows, mut style, mut width) = (Vec::new(), 0, sheet.style, 0);
    sheet.each_row(start, |row| {
        if !row.is_comment() {
            width = if rows == 0 { row.record.len() } else { width };
            used.resize(used.len().max(row.record.len()), false);
            for (cell, used) in row.cells().zip(&mut used) {
                *used |= !cell.is_empty() || row.record.len() == 1;
                style.learn(cell);
            }
            rows += 1;
        }
        Ok(true)
    })?;
    sheet.style = style;
    if let Some(titles) = header.filter(|titles| titles.len() == width) {
        used.iter_mut().zip(titles).for_each(|(used, title)| *used |= !title.is_empty());
    }
    let columns = match named {
        Some(columns) => columns,
        None => in_order(&ty, &names, (0..width).filter(|&column| used[column]).collect(), header)?,
    };
    let leaves = match ty.scalar().filter(|_| ty.is_scalar()) {
        Some(scalar) => (0..columns.len()).map(|index| (index * scalar.size(), scalar)).collect(),
        None => ty.leaves(),
    };
    if width == 2 && header.is_none() {
        sheet.check_for_decimal_commas(start, headings.last().is_some_and(|titles| titles.len() == 1))?;
    }

    let shape = if ty.is_scalar() && columns.len() > 1 { Shape::new(&[columns.len(), rows])? } else { rows.into() };
    let mut bytes = options.room_for(&ty, shape)?;
    let row_size = bytes.len() / rows.max(1);
    let mut elements = bytes.chunks_mut(row_size.max(1));
    sheet.each_row(start, |row| {
        if row.is_comment() {
            return Ok(true);
        }
        let last = columns.iter().max().copied().unwrap_or(0);
        if row.record.len() <= last || row.cells().skip(width).any(|cell| !cell.is_empty()) {
            let (number, cells) = (sheet.number_of(row), counted(row.record.len(), "cell"));
            let others = if row.record.len() == width {
                format!("the header has {}", last + 1)
            } else {
                format!("the rows above have {width}")
            };
            return Err(Error::invalid(format!("row {number} has {cells}, but {others}")));
        }
        let out = elements.next().unwrap_or_default();
        for (&column, &(offset, scalar)) in columns.iter().zip(&leaves) {
            let stored = sheet.style.store(row.record[column].trim(), scalar, &mut out[offset..]);
            stored
                .map_err(|error| error.within(format_args!("row {}, column {}", sheet.number_of(row), column + 1)))?;
        }
        Ok(true)
    })?;
    Array::from_bytes(ty, shape, bytes)
}

/// Checks that `columns` can be taken as they come.
fn in_order(ty: &Type, names: &[String], columns: Vec<usize>, header: Option<&Vec<String>>) -> Result<Vec<usize>> {
    if ty.is_scalar() || columns.is_empty() {
        return Ok(columns);
    }
    if columns.len() != names.len() {
        let (columns, wanted) = (counted(columns.len(), "column"), names.len());
        return Err(Error::invalid(format!("it has {columns}, but {ty} has {wanted} numbers")));
    }
    let titles = header.map_or(&[][..], Vec::as_slice);
    let place = |name: &String| titles.iter().position(|title| title.eq_ignore_ascii_case(name));
    // A header that has some of the names in other places is one with a name misspelt.
    let is_moved = names.iter().zip(&columns).any(|(name, column)| place(name).is_some_and(|place| place != *column));
    match names.iter().find(|name| place(name).is_none()).filter(|_| is_moved && !ty.fields().is_empty()) {
        Some(missing) => Err(Error::unknown("its header", "column", missing, titles)),
        None => Ok(columns),
    }
}

/// The reverse of [`read`]. Only structs get a header.
pub fn write(out: &mut impl Write, array: &Array, delimiter: u8) -> Result<()> {
    let (ty, leaves) = (array.ty(), array.ty().leaves());
    let mut writer = WriterBuilder::new().delimiter(delimiter).from_writer(out);
    let failed = |error: ::csv::Error| Error::new(error.to_string());
    if !ty.fields().is_empty() {
        // The names may have come from a file.
        let title = |name: String| if name.starts_with(FORMULA) { format!("'{name}") } else { name };
        writer.write_record(ty.leaf_names().into_iter().map(title)).map_err(failed)?;
    }
    let per_row = if ty.is_scalar() && array.shape().extents().len() > 1 { array.shape().padded()[0] } else { 1 };
    for row in array.bytes().chunks(per_row.saturating_mul(ty.size()).max(1)) {
        let cell = |element: &[u8], &(offset, scalar): &(usize, Scalar)| scalar.spell(&element[offset..]);
        let cells = row.chunks(ty.size()).flat_map(|element| leaves.iter().map(move |leaf| cell(element, leaf)));
        writer.write_record(cells).map_err(failed)?;
    }
    writer.flush().map_err(io_error)
}
