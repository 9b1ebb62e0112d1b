//! CSV text as rows: what separates its cells, and where its data starts.

use ::csv::{ReaderBuilder, StringRecord};

use super::{
    cell::{Style, is_missing},
    doubts::has_figure,
};
use crate::{
    error::{Error, Result},
    formats::{Hints, hints::Columns},
};

/// How far above the data a header is looked for.
const MOST_HEADINGS: usize = 16;
const SEPARATORS: &[u8] = b"\t;|,";

pub struct Sheet<'a> {
    text: &'a str,
    pub style: Style,
    delimiter: u8,
    /// Whether an option has named the delimiter, or a first line such as `sep=;`, as it does for Excel.
    is_declared: bool,
    hints: &'a Hints,
}

/// A row that is not blank: its cells without the spaces around them.
pub struct Row<'a> {
    pub record: &'a StringRecord,
    /// Where it starts in the text, or the blank lines above it do.
    pub at: usize,
    can_be_comment: bool,
}

impl Row<'_> {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    pub fn is_comment(&self) -> bool {
        self.can_be_comment && self.cells().next().is_some_and(|first| first.starts_with('#') && !is_missing(first))
    }

    fn titles(&self) -> Vec<String> {
        self.cells().map(|cell| cell.trim_start_matches(['#', ' ', '\'']).into()).collect()
    }
}

impl<'a> Sheet<'a> {
    pub fn new(mut text: &'a str, hints: &'a Hints) -> Self {
        for _ in 0..hints.skip_last.unwrap_or(0).min(text.len()) {
            let filled = text.trim_end_matches(|c: char| c.is_whitespace() || ",;|".contains(c));
            text = &filled[..filled.rfind(['\n', '\r']).unwrap_or(0)];
        }
        let first = text.split(['\n', '\r']).next().unwrap_or_default();
        let in_file = first.strip_prefix("sep=").and_then(|mark| mark.bytes().next()).filter(u8::is_ascii);
        let declared = hints.separator.or(in_file);
        // The last row is data; a title or header above it could hold any punctuation.
        let is_comment = |line: &str| line.starts_with('#') && hints.comments != Some(false);
        let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !is_comment(line);
        let last = text.rsplit(['\n', '\r']).find(is_data).unwrap_or(first);
        let unquoted: String = last.split('"').step_by(2).collect();
        let found = SEPARATORS.iter().copied().find(|mark| unquoted.as_bytes().contains(mark));
        let delimiter = declared.or(found).unwrap_or(if unquoted.trim().contains(' ') { b' ' } else { b',' });
        Self { text, style: Style::new(delimiter), delimiter, is_declared: declared.is_some(), hints }
    }

    pub fn has_comments(&self) -> bool {
        self.text.contains('#')
    }

    /// For a file that cannot be read: the error, if the separator that its last row suggests is the cause.
    pub fn blame_separator(&self) -> Option<Error> {
        let splits_evenly = |delimiter: u8| {
            let (mut width, mut is_even) = (None, true);
            let checked = Self { delimiter, ..*self }.each_row(0, |row| {
                // A title may have any number of cells.
                if !row.is_comment() && (width.is_some() || row.cells().any(has_figure)) {
                    is_even = *width.get_or_insert(row.record.len()) == row.record.len();
                }
                Ok(is_even)
            });
            checked.is_ok() && is_even && width.is_some_and(|width| width > 1)
        };
        let others = SEPARATORS.iter().copied().filter(|_| !self.is_declared && !splits_evenly(self.delimiter));
        let other = others.into_iter().find(|&other| splits_evenly(other))?;
        let [taken, other] = [self.delimiter, other].map(|mark| match mark {
            b'\t' => "tab".into(),
            b' ' => "space".into(),
            mark => char::from(mark).to_string(),
        });
        Some(Error::invalid(format!(
            "its last row has the separator \"{taken}\", but its rows are alike only with \"{other}\"; give separator = \"{other}\""
        )))
    }

    /// Visits the rows from the one at `start`, for as long as `visit` says to go on.
    pub fn each_row(&self, start: usize, mut visit: impl FnMut(&Row<'_>) -> Result<bool>) -> Result<()> {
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
            let row = Row { record: &record, at, can_be_comment: self.hints.comments != Some(false) };
            // How an empty cell is written where there is one column.
            let is_quoted = || record.len() == 1 && self.text.as_bytes()[at..].trim_ascii_start().starts_with(b"\"");
            if (row.filled().next().is_some() || is_quoted()) && !visit(&row)? {
                break;
            }
        }
        Ok(())
    }

    /// As an editor counts it.
    pub fn number_of(&self, row: &Row<'_>) -> usize {
        let (above, rest) = self.text.as_bytes().split_at(row.at);
        let above =
            &self.text.as_bytes()[..above.len() + rest.iter().take_while(|byte| b"\r\n".contains(byte)).count()];
        let ends = above.iter().filter(|byte| b"\r\n".contains(byte)).count();
        1 + ends - above.windows(2).filter(|pair| pair == b"\r\n").count()
    }

    /// Whether a column, from 0, is among those that are chosen by number. With none chosen so, all are.
    fn is_chosen(&self, column: usize) -> bool {
        self.hints.columns.as_ref().is_none_or(|all| {
            all.iter()
                .any(|chosen| if let Columns::Numbered(run) = chosen { run.contains(&(column + 1)) } else { true })
        })
    }

    /// As `split`, where the data starts after so many rows. One more may be a header, if it has no figure.
    fn split_after(&self, skipped: usize) -> Result<(usize, Vec<Vec<String>>)> {
        let lines = self.text.split_inclusive(if self.text.contains('\n') { '\n' } else { '\r' });
        // A row's place may be that of the blank lines above it.
        let end = self.text[..lines.take(skipped).map(str::len).sum()].trim_end().len();
        let (mut start, mut headings, mut has_header) = (self.text.len(), Vec::new(), false);
        self.each_row(0, |row| {
            let is_words = !row.filled().any(|cell| has_figure(cell) || self.style.is_number(cell) || is_missing(cell));
            if row.at >= end && !row.is_comment() && (!is_words || std::mem::replace(&mut has_header, true)) {
                start = row.at;
                return Ok(false);
            }
            headings.drain(..headings.len().saturating_sub(MOST_HEADINGS - 1));
            headings.push(row.titles());
            Ok(true)
        })?;
        Ok((start, headings))
    }

    /// Where the data starts, and the last rows above it. It starts after the last row of text above the first row of
    /// numbers, so that a title may have a number in it, and a faulty first row is not mistaken for a title.
    pub fn split(&self, names: &[String]) -> Result<(usize, Vec<Vec<String>>)> {
        if let Some(skipped) = self.hints.skip {
            return self.split_after(skipped);
        }
        let (mut start, mut headings, mut suspect, mut is_named) = (None, Vec::new(), None, false);
        self.each_row(0, |row| {
            let is_number = |cell: &str| self.style.is_number(cell);
            let is_header = !names.is_empty() && by_name(names, &row.titles()).is_some();
            let filled = || {
                let chosen = row.cells().enumerate().filter(|(column, _)| self.is_chosen(*column));
                chosen.map(|(_, cell)| cell).filter(|cell| !cell.is_empty())
            };
            let is_text = row.filled().next().is_some() && !filled().any(|cell| is_number(cell) || is_missing(cell));
            if !is_header && !is_text && !row.is_comment() {
                start.get_or_insert(suspect.filter(|_| row.record.len() == 1).unwrap_or(row.at));
                return Ok(!is_named && !filled().all(is_number));
            }
            if !row.is_comment() {
                // Below the header of a lone column, "about 5" is a faulty cell and not another title.
                let has_number = row.record[0].split(' ').any(|word| word.starts_with(char::is_numeric));
                (start, suspect) =
                    (None, (has_number && row.record.len() == 1 && !headings.is_empty()).then_some(row.at));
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

    /// Rows such as `1,5` may be one column with decimal commas. A lone title suggests so, and so does a row like `1,05`.
    pub fn check_for_decimal_commas(&self, start: usize, has_one_title: bool) -> Result<()> {
        let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
        let (mut could_be, mut telling) = (self.delimiter == b',' && !self.is_declared, None);
        self.each_row(start, |row| {
            let (whole, fraction) = (&row.record[0], row.record.get(1).unwrap_or("0"));
            could_be &= is_digits(whole.trim_start_matches('-')) && is_digits(fraction);
            if has_one_title || (fraction.len() > 1 && fraction.starts_with('0')) {
                telling.get_or_insert_with(|| format!("row {}: \"{whole},{fraction}\"", self.number_of(row)));
            }
            Ok(could_be)
        })?;
        telling.filter(|_| could_be).map_or(Ok(()), |row| {
            let error = Error::invalid(format!("{row} could be one number or two"));
            Err(error.with_note(
                "separator = \";\" makes it one, and separator = \",\" two; so does a first line such as sep=;",
            ))
        })
    }
}

/// The column of each name, if the titles have them all.
pub fn by_name(names: &[String], titles: &[String]) -> Option<Vec<usize>> {
    let find = |name: &String| {
        titles
            .iter()
            .position(|title| title == name)
            .or_else(|| titles.iter().position(|title| title.eq_ignore_ascii_case(name)))
    };
    names.iter().map(find).collect()
}
