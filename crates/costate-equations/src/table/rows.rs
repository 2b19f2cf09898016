//! The rows of a CSV file, with any usual separator and decimal mark.

use std::ops::Range;

use super::MAX_TABLE_VALUES;
use crate::error::{ErrorKind, Fault, Result, excerpt};

pub(super) struct Row {
    pub cells: csv::StringRecord,
    span: Range<usize>,
}

impl Row {
    pub fn number(&self, column: usize) -> Option<f64> {
        let number: f64 = self.cells.get(column)?.replace(',', ".").replace('−', "-").parse().ok()?;
        number.is_finite().then_some(number)
    }

    pub fn numbers(&self, columns: &[usize]) -> Result<Vec<f64>> {
        let number = |&column: &usize| {
            let found = || excerpt(self.cells.get(column).unwrap_or_default());
            self.number(column)
                .ok_or_else(|| self.fault(format!("column {} is `{}`, not a number", column + 1, found())))
        };
        columns.iter().map(number).collect()
    }

    pub fn is_data(&self) -> bool {
        (0..self.cells.len()).filter_map(|column| self.number(column)).nth(1).is_some()
    }

    /// Whether it has several cells, of which one has digits and no letters.
    pub fn has_figures(&self) -> bool {
        let is_figure = |cell: &str| cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
        self.cells.len() > 1 && self.cells.iter().any(is_figure)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        ErrorKind::Invalid.at(self.span.clone(), message)
    }
}

/// The rows that hold anything but a comment. At least one holds data.
pub(super) fn rows(text: &str) -> Result<Vec<Row>> {
    if ['\n', '\r'].iter().any(|&end| text.matches(end).count() > MAX_TABLE_VALUES) {
        return Err(ErrorKind::TooLarge.at(None, format!("the file has more than {MAX_TABLE_VALUES} lines")));
    }
    // Commas may be decimal, so they separate only where nothing else does.
    let mut splits = [b';', b'\t', b','].into_iter().map(|separator| (separator, split(text, separator)));
    let Some((separator, rows)) = splits.find(|(_, rows)| rows.iter().any(Row::is_data)) else {
        let fault = ErrorKind::Invalid.at(None, "the file has no row of two or more numbers");
        return Err(fault.help("save it as UTF-8 CSV, with a column per axis and then the value"));
    };

    let marked = |mark: char| {
        let cells = rows.iter().flat_map(|row| (0..row.cells.len()).map(move |column| (row, column)));
        cells.filter(move |&(row, column)| row.cells[column].contains(mark) && row.number(column).is_some())
    };
    let may_group =
        |cell: &str| !cell.starts_with('0') && cell.split(',').next_back().is_some_and(|end| end.len() == 3);
    if let Some((row, column)) = marked(',').next()
        && (marked('.').next().is_some() || separator != b';' && marked(',').all(|(row, at)| may_group(&row.cells[at])))
    {
        let fault = row.fault(format!("the comma in `{}` may mark decimals or thousands", excerpt(&row.cells[column])));
        return Err(fault.help("write all numbers with a decimal point, and with no mark for thousands"));
    }
    Ok(rows)
}

fn split(text: &str, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let row = |cells: csv::StringRecord| {
        cells.iter().find(|cell| !cell.is_empty()).filter(|_| !cells[0].starts_with('#'))?;
        let line = text.get(cells.position()?.byte() as usize..)?.trim_start_matches(['\r', '\n']);
        let start = text.len() - line.len();
        Some(Row { cells, span: start..start + line.find(['\r', '\n']).unwrap_or(line.len()) })
    };
    builder.from_reader(text.as_bytes()).into_records().flatten().filter_map(row).collect()
}
