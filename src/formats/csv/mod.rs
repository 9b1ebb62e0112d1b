//! Tables of numbers as text: where their columns go in an array.

mod cell;
mod doubts;
mod sheet;

use std::{collections::BTreeSet, io::Write};

use ::csv::WriterBuilder;
use sheet::{Row, Sheet, by_name};

use super::{Doubts, LoadOptions, hints::Columns, io_error};
use crate::{
    data::{Array, Scalar, Shape, Type, lossy_text},
    error::{Error, Result, counted},
};

/// The first characters that make a spreadsheet take a cell for a formula.
const FORMULA: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The part of a sheet that is to be read.
struct Table<'a> {
    sheet: Sheet<'a>,
    /// Where its first row and its last are in the text.
    start: usize,
    last: usize,
    rows: usize,
    /// How many cells its first row has.
    width: usize,
    headings: Vec<Vec<String>>,
    /// From 0, in the order that they are stored.
    columns: Vec<usize>,
}

/// A row for each element if the type is a vector or a struct, or there is one column; else a 2D array.
pub fn read(bytes: &[u8], options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
    let (text, ty) = (lossy_text(bytes), options.ty.clone().unwrap_or(Scalar::Float.into()));
    let sheet = || Sheet::new(&text, &options.hints);
    let read = Table::find(sheet(), &ty, options).and_then(|table| table.read(ty, options, doubts));
    read.map_err(|error| sheet().blame_separator().unwrap_or(error))
}

impl<'a> Table<'a> {
    fn find(mut sheet: Sheet<'a>, ty: &Type, options: &LoadOptions) -> Result<Self> {
        let (chosen, names) = (options.hints.columns.as_deref(), if ty.is_scalar() { vec![] } else { ty.leaf_names() });
        let title = |column: &Columns| if let Columns::Titled(title) = column { Some(title.clone()) } else { None };
        let titles = chosen.map(|chosen| chosen.iter().filter_map(title).collect::<Vec<_>>());
        let (start, headings) = sheet.split(titles.as_ref().unwrap_or(&names))?;

        // A column is in use if it has a title or any cell: spreadsheets add empty ones.
        let header = headings.last().filter(|titles| titles.iter().filter(|title| !title.is_empty()).count() > 1);
        let (mut used, mut rows, mut style, mut width, mut last) = (Vec::new(), 0, sheet.style, 0, start);
        sheet.each_row(start, |row| {
            if !row.is_comment() {
                (width, last) = (if rows == 0 { row.record.len() } else { width }, row.at);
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
        let in_use: Vec<_> = (0..width).filter(|&column| used[column]).collect();
        let named = headings.iter().rev().find_map(|titles| by_name(&names, titles).filter(|_| !names.is_empty()));
        let columns = match (chosen, named) {
            (Some(chosen), _) => in_order(ty, &names, find_columns(chosen, &headings, &in_use)?, None)?,
            (None, Some(columns)) => columns,
            (None, None) => in_order(ty, &names, in_use, header)?,
        };
        if width == 2 && header.is_none() {
            sheet.check_for_decimal_commas(start, headings.last().is_some_and(|titles| titles.len() == 1))?;
        }
        Ok(Self { sheet, start, last, rows, width, headings, columns })
    }

    fn read(&self, ty: Type, options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
        let Self { sheet, columns, rows, width, .. } = self;
        let leaves = match ty.scalar().filter(|_| ty.is_scalar()) {
            Some(scalar) => (0..columns.len()).map(|index| (index * scalar.size(), scalar)).collect(),
            None => ty.leaves(),
        };
        let shape =
            if ty.is_scalar() && columns.len() > 1 { Shape::new(&[columns.len(), *rows])? } else { (*rows).into() };
        let mut bytes = options.room_for(&ty, shape)?;
        let (row_size, last) = (bytes.len() / rows.max(&1), columns.iter().max().copied().unwrap_or(0));
        let mut elements = bytes.chunks_mut(row_size.max(1));
        sheet.each_row(self.start, |row| {
            if row.is_comment() {
                return Ok(true);
            }
            if row.record.len() <= last || row.cells().skip(*width).any(|cell| !cell.is_empty()) {
                let (number, cells) = (sheet.number_of(row), counted(row.record.len(), "cell"));
                let others = if row.record.len() == *width {
                    format!("the header has {}", last + 1)
                } else {
                    format!("the rows above have {width}")
                };
                return Err(Error::invalid(format!(
                    "row {number} has {cells}, but {others}{}",
                    self.advice(row, None)
                )));
            }
            let out = elements.next().unwrap_or_default();
            for (&column, &(offset, scalar)) in columns.iter().zip(&leaves) {
                sheet.style.store(row.record[column].trim(), scalar, &mut out[offset..]).map_err(|error| {
                    let (number, advice) = (sheet.number_of(row), self.advice(row, Some(column)));
                    Error::invalid(format!("row {number}, column {}: {error}{advice}", column + 1))
                })?;
            }
            Ok(true)
        })?;
        let array = Array::from_bytes(ty, shape, bytes)?;
        doubts.extend(self.doubts(&options.hints, &array, &leaves)?);
        Ok(array)
    }

    /// The option that leaves out a row or a column that is at fault, where that may be no data at all.
    fn advice(&self, row: &Row<'_>, column: Option<usize>) -> String {
        let is_number =
            |row: &Row<'_>, column: usize| row.cells().nth(column).is_some_and(|cell| self.sheet.style.is_number(cell));
        let has_no_numbers = |column: usize| {
            let mut has_none = true;
            let checked = self.sheet.each_row(self.start, |row| {
                has_none = row.is_comment() || !is_number(row, column);
                Ok(has_none)
            });
            checked.is_ok() && has_none
        };
        let (number, is_first) = (self.sheet.number_of(row), row.at == self.start && self.rows > 1);
        let has_number = self.columns.iter().any(|&column| is_number(row, column));
        match column {
            Some(column) if is_number(row, column) => String::new(),
            Some(column) if column > 0 && row.record[column].trim().is_empty() => String::new(),
            Some(column) if self.columns.len() > 1 && self.rows > 1 && has_no_numbers(column) => {
                "; the column has no numbers, so choose the others with columns".into()
            }
            Some(0) if is_first && self.headings.is_empty() && row.record[0].trim().is_empty() => {
                format!("; if it is a header above numbered rows, give skip = {number} and columns = \"2..\"")
            }
            Some(column) if is_first && (!has_number || (column == 0 && self.headings.is_empty())) => {
                format!("; if the row holds titles or units, give skip = {number}")
            }
            None | Some(0) if row.at == self.last && !doubts::has_figure(&row.record[0]) => {
                "; if the row is a total or a footnote, give skip_last = 1".into()
            }
            _ => String::new(),
        }
    }
}

/// Each from 0. `in_use` has those that are not empty, which is as far as an open run goes.
fn find_columns(chosen: &[Columns], headings: &[Vec<String>], in_use: &[usize]) -> Result<Vec<usize>> {
    let (mut columns, width) = (Vec::new(), in_use.last().map_or(0, |last| last + 1));
    for one in chosen {
        match one {
            Columns::Titled(title) => {
                let found = headings.iter().rev().find_map(|titles| by_name(std::slice::from_ref(title), titles));
                // A row of units may come after the titles.
                let distinct = |titles: &&Vec<String>| titles.iter().collect::<BTreeSet<_>>().len();
                let known = headings.iter().rev().max_by_key(distinct).into_iter().flatten();
                columns.extend(found.ok_or_else(|| Error::unknown("its header", "column", title, known))?);
            }
            Columns::Numbered(run) => {
                let end = if *run.end() == usize::MAX { width.max(*run.start()) } else { *run.end() };
                if end > width {
                    return Err(Error::invalid(format!("it has {}, and so no column {end}", counted(width, "column"))));
                }
                columns.extend(run.start() - 1..end);
            }
        }
    }
    Ok(columns)
}

/// Checks that `columns` can be taken as they come.
fn in_order(ty: &Type, names: &[String], columns: Vec<usize>, header: Option<&Vec<String>>) -> Result<Vec<usize>> {
    if ty.is_scalar() || columns.is_empty() {
        return Ok(columns);
    }
    if columns.len() != names.len() {
        let advice = if columns.len() > names.len() { "; choose among them with columns" } else { "" };
        let (columns, wanted) = (counted(columns.len(), "column"), names.len());
        return Err(Error::invalid(format!("it has {columns}, but {ty} has {wanted} numbers{advice}")));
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
