//! Rows and columns that are read or skipped by the usual rules, though the file's author may have meant otherwise.

use super::{Table, sheet::Row};
use crate::{
    data::{Array, Scalar},
    error::Result,
    formats::{Doubts, Hints},
};

/// What spreadsheets call a row that sums up those above it.
const TOTALS: [&str; 9] = ["total", "totals", "subtotal", "sum", "mean", "average", "summe", "gesamt", "somme"];

/// Whether it begins as a number does, perhaps after a sign, a bracket or a currency.
pub fn has_figure(cell: &str) -> bool {
    cell.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(|c: char| c.is_ascii_digit())
}

/// The first row of some kind, and how many there are.
#[derive(Default)]
struct Sighting(Option<(usize, usize)>);

impl Sighting {
    fn add(&mut self, number: impl FnOnce() -> usize) {
        self.0.get_or_insert_with(|| (number(), 0)).1 += 1;
    }

    fn subject(&self) -> Option<String> {
        self.0.map(|(first, count)| match count {
            1 => format!("row {first}"),
            _ => format!("row {first} (and {} more)", count - 1),
        })
    }
}

impl Table<'_> {
    /// `leaves` has the place and scalar in a row of `array` for each column.
    pub(super) fn doubts(&self, hints: &Hints, array: &Array, leaves: &[(usize, Scalar)]) -> Result<Doubts> {
        let (sheet, mut doubts) = (&self.sheet, Doubts::new());
        let (mut comments, mut headings) = (Sighting::default(), Sighting::default());
        let (mut first_number, mut last_row, has_comments) = (None, None, sheet.has_comments());
        sheet.each_row(0, |row| {
            if row.is_comment() {
                if hints.comments.is_none() && self.is_data_in_comment(row) {
                    comments.add(|| sheet.number_of(row));
                }
            } else if row.at >= self.start {
                first_number.get_or_insert_with(|| sheet.number_of(row));
            } else if hints.skip.is_none() && self.has_figures(row) {
                headings.add(|| sheet.number_of(row));
            } else if self.cells(row).is_some_and(|cells| cells.iter().all(|cell| !cell.is_empty())) {
                // What comes before a row of titles is no data.
                headings = Sighting::default();
            }
            Ok(first_number.is_none() || has_comments)
        })?;
        doubts.extend(comments.subject().map(|row| {
            format!("{row} looks like data, and is skipped for its #; comments = false reads it, and comments = true does not")
        }));
        doubts.extend(headings.subject().map(|row| {
            let skip = first_number.map_or(0, |number| number - 1);
            format!("{row} has figures that are not plain numbers, and is skipped as a title; if it is one, give skip = {skip}")
        }));

        sheet.each_row(self.last, |row| {
            last_row = Some((sheet.number_of(row), self.labels(row).any(is_total_word), self.labels(row).count() > 0));
            Ok(false)
        })?;
        let row_size = array.bytes().len() / self.rows.max(1);
        let column = |(offset, scalar): (usize, Scalar)| {
            array.bytes().chunks(row_size.max(1)).map(move |row| scalar.get_f64(&row[offset..]))
        };
        if let Some((number, says_so, has_label)) = last_row.filter(|_| hints.skip_last.is_none() && self.rows > 1) {
            let adds_up = |&leaf: &(usize, Scalar)| {
                let (total, sum) = (column(leaf).next_back().unwrap_or(0.0), column(leaf).rev().skip(1).sum::<f64>());
                total != 0.0 && (total - sum).abs() <= 1e-6 * total.abs()
            };
            // A few small numbers add up by chance.
            let is_telling = if has_label { self.rows > 2 } else { self.rows > 4 && leaves.len() > 1 };
            if says_so || (is_telling && leaves.iter().all(adds_up)) {
                doubts.push(format!(
                    "row {number} looks like a total, and is read as data; skip_last = 1 leaves it out, and skip_last = 0 does not"
                ));
            }
        }
        let is_untitled = hints.columns.is_none() && self.columns.len() > 1 && self.has_untitled_first_column();
        if is_untitled && column(leaves[0]).zip(0u32..).all(|(value, index)| value == f64::from(index)) {
            doubts.push(
                r#"column 1 has no title and counts the rows, and is read as data; columns = "2.." leaves it out"#
                    .into(),
            );
        }
        Ok(doubts)
    }

    fn cells<'a>(&self, row: &'a Row<'_>) -> Option<Vec<&'a str>> {
        self.columns.iter().map(|&column| row.record.get(column).map(str::trim)).collect()
    }

    /// The cells of a row that are not read.
    fn labels<'a>(&'a self, row: &'a Row<'_>) -> impl Iterator<Item = &'a str> {
        let others = row.cells().enumerate().filter(|(column, _)| !self.columns.contains(column));
        others.map(|(_, cell)| cell).filter(|cell| !cell.is_empty())
    }

    fn has_figures(&self, row: &Row<'_>) -> bool {
        self.cells(row).is_some_and(|cells| cells.into_iter().any(has_figure))
    }

    fn is_data_in_comment(&self, row: &Row<'_>) -> bool {
        let is_number = |cell: &&str| self.sheet.style.is_number(cell.trim_start_matches(['#', ' ']));
        // The cell with the mark may be a label such as "#2 door".
        let marked = usize::from(self.columns.len() > 1 && self.columns[0] == 0);
        let cells = self.cells(row).filter(|_| row.record.len() == self.width);
        cells.is_some_and(|cells| !cells.is_empty() && cells[marked..].iter().all(is_number))
    }

    fn has_untitled_first_column(&self) -> bool {
        let titles = self.headings.last().filter(|titles| titles.len() > 1 && !titles[1].is_empty());
        self.columns[0] == 0 && titles.is_some_and(|titles| titles[0].is_empty())
    }
}

fn is_total_word(cell: &str) -> bool {
    let mut words = cell.split(|c: char| !c.is_alphabetic());
    words.any(|word| TOTALS.iter().any(|total| word.eq_ignore_ascii_case(total)))
}
