//! Tables of numbers as text: which rows are data, and where their columns go.

mod cell;

use std::io::Write;

use ::csv::{ReaderBuilder, StringRecord, WriterBuilder};
use cell::{Style, is_missing};

use super::{LoadOptions, io_error};
use crate::{
    data::{Array, Scalar, Shape, Type, lossy_text},
    error::{Error, Result, counted},
};

/// The first characters that make a spreadsheet take a cell for a formula.
const FORMULA: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
/// How far above the data a header is looked for.
const MOST_HEADINGS: usize = 16;

struct Sheet<'a> {
    text: &'a str,
    style: Style,
    delimiter: u8,
    /// Whether a first line such as `sep=;` has named the delimiter, as it does for Excel.
    is_declared: bool,
}

/// A row that is not blank: its cells without the spaces around them.
struct Row<'a> {
    record: &'a StringRecord,
    /// Where it starts in the text, or the blank lines above it do.
    at: usize,
}

impl Row<'_> {
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    fn is_comment(&self) -> bool {
        self.cells().next().is_some_and(|first| first.starts_with('#') && !is_missing(first))
    }

    fn titles(&self) -> Vec<String> {
        self.cells().map(|cell| cell.trim_start_matches(['#', ' ', '\'']).into()).collect()
    }
}

impl<'a> Sheet<'a> {
    fn new(text: &'a str) -> Self {
        let first = text.split(['\n', '\r']).next().unwrap_or_default();
        let declared = first.strip_prefix("sep=").and_then(|mark| mark.bytes().next()).filter(u8::is_ascii);
        // The last row is data; a title or header above it could hold any punctuation.
        let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !line.starts_with('#');
        let last = text.rsplit(['\n', '\r']).find(is_data).unwrap_or(first);
        let unquoted: String = last.split('"').step_by(2).collect();
        let found = b"\t;|,".iter().copied().find(|mark| unquoted.as_bytes().contains(mark));
        let delimiter = declared.or(found).unwrap_or(if unquoted.trim().contains(' ') { b' ' } else { b',' });
        Self { text, style: Style::new(delimiter), delimiter, is_declared: declared.is_some() }
    }

    /// Visits the rows from the one at `start`, for as long as `visit` says to go on.
    fn each_row(&self, start: usize, mut visit: impl FnMut(&Row<'_>) -> Result<bool>) -> Result<()> {
        let mut builder = ReaderBuilder::new();
        let mut reader = builder
            .delimiter(self.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(&self.text.as_bytes()[start..]);
        let mut record = StringRecord::new();
        while reader.read_record(&mut record).map_err(|error| Error::invalid(error.to_string()))? {
            let at = start + record.position().map_or(0, |position| position.byte() as usize);
            if self.delimiter == b' ' {
                record = record.iter().filter(|cell| !cell.is_empty()).collect();
            }
            let row = Row { record: &record, at };
            // How an empty cell is written where there is one column.
            let is_quoted = || record.len() == 1 && self.text.as_bytes()[at..].trim_ascii_start().starts_with(b"\"");
            if (row.filled().next().is_some() || is_quoted()) && !visit(&row)? {
                break;
            }
        }
        Ok(())
    }

    /// As an editor counts it.
    fn number_of(&self, row: &Row<'_>) -> usize {
        let (above, rest) = self.text.as_bytes().split_at(row.at);
        let above =
            &self.text.as_bytes()[..above.len() + rest.iter().take_while(|byte| b"\r\n".contains(byte)).count()];
        let ends = above.iter().filter(|byte| b"\r\n".contains(byte)).count();
        1 + ends - above.windows(2).filter(|pair| pair == b"\r\n").count()
    }

    /// Where the data starts, and the last rows above it. It starts after the last row of text above the first row of
    /// numbers, so that a title may have a number in it, and a faulty first row is not mistaken for a title.
    fn split(&self, names: &[String]) -> Result<(usize, Vec<Vec<String>>)> {
        let (mut start, mut headings, mut suspect, mut is_named) = (None, Vec::new(), None, false);
        self.each_row(0, |row| {
            let is_number = |cell: &str| self.style.is_number(cell);
            let is_header = !names.is_empty() && by_name(names, &row.titles()).is_some();
            let is_text =
                row.filled().next().is_some() && !row.filled().any(|cell| is_number(cell) || is_missing(cell));
            if !is_header && !is_text && !row.is_comment() {
                start.get_or_insert(suspect.filter(|_| row.record.len() == 1).unwrap_or(row.at));
                return Ok(!is_named && !row.filled().all(is_number));
            }
            if !row.is_comment() {
                // Below the header of a lone column, "about 5" is a faulty cell and not another title.
                let has_figure = row.record[0].split(' ').any(|word| word.starts_with(char::is_numeric));
                (start, suspect) =
                    (None, (has_figure && row.record.len() == 1 && !headings.is_empty()).then_some(row.at));
            }
            is_named |= is_header;
            if headings.len() == MOST_HEADINGS {
                headings.remove(0);
            }
            headings.push(row.titles());
            Ok(true)
        })?;
        if start.is_none() && headings.len() > 1 {
            return Err(Error::invalid("it has no row of numbers"));
        }
        Ok((start.unwrap_or(self.text.len()), headings))
    }
}

/// The column of each name, if the titles have them all.
fn by_name(names: &[String], titles: &[String]) -> Option<Vec<usize>> {
    let find = |name: &String| {
        titles
            .iter()
            .position(|title| title == name)
            .or_else(|| titles.iter().position(|title| title.eq_ignore_ascii_case(name)))
    };
    names.iter().map(find).collect()
}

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
    if sheet.delimiter == b','
        && !sheet.is_declared
        && width == 2
        && headings.last().is_some_and(|titles| titles.len() == 1)
    {
        check_for_decimal_commas(&sheet, start)?;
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

/// Under one title, rows such as `1,5` may be one column with decimal commas.
fn check_for_decimal_commas(sheet: &Sheet<'_>, start: usize) -> Result<()> {
    let (mut could_be, mut first) = (true, None);
    sheet.each_row(start, |row| {
        let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
        could_be = row.record.len() <= 2
            && row
                .record
                .iter()
                .enumerate()
                .all(|(index, cell)| is_digits(if index == 0 { cell.trim_start_matches('-') } else { cell }));
        first.get_or_insert_with(|| (sheet.number_of(row), row.cells().collect::<Vec<_>>().join(",")));
        Ok(could_be)
    })?;
    match first.filter(|_| could_be) {
        Some((number, text)) => Err(Error::invalid(format!("row {number}: \"{text}\" could be one number or two"))
            .with_note("a first line of sep=; makes it one, and sep=, makes it two")),
        None => Ok(()),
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
