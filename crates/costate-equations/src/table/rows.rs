//! The rows of a table's file, with any usual separator and decimal mark.

use std::ops::Range;

use costate_sheets::{Decimal, Rows, SEPARATORS};

use super::MAX_TABLE_VALUES;
use crate::error::{ErrorKind, Fault, Result, excerpt};

pub(super) struct Row {
    pub cells: Vec<String>,
    decimal: Decimal,
    /// A comment has no numbers, but may be the header.
    pub comment: bool,
    swallows_rows: bool,
    span: Range<usize>,
}

impl Row {
    pub fn number(&self, column: usize) -> Option<f64> {
        self.decimal.parse(self.cells.get(column)?).filter(|number| number.is_finite() && !self.comment)
    }

    pub fn numbers(&self, columns: &[usize]) -> Result<Vec<f64>> {
        let number = |&column: &usize| {
            let found = || excerpt(self.cells.get(column).map_or("", String::as_str));
            self.number(column)
                .ok_or_else(|| self.fault(format!("column {} is `{}`, not a number", column + 1, found())))
        };
        columns.iter().map(number).collect()
    }

    /// Whether it has two numbers, under either decimal mark.
    pub fn is_data(&self) -> bool {
        let is_number = |cell: &&String| Decimal::is_number(cell);
        !self.comment && self.cells.iter().filter(is_number).nth(1).is_some()
    }

    /// Whether it has several cells, of which one has digits and no letters.
    pub fn has_figures(&self) -> bool {
        let is_figure = |cell: &String| cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
        self.cells.len() > 1 && self.cells.iter().any(is_figure)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        ErrorKind::Invalid.at(self.span.clone(), message)
    }
}

/// The rows that hold anything. At least one holds data.
pub(super) fn rows(text: &str) -> Result<Vec<Row>> {
    if ['\n', '\r'].iter().any(|&end| text.matches(end).count() > MAX_TABLE_VALUES) {
        return Err(ErrorKind::TooLarge.at(None, format!("the file has more than {MAX_TABLE_VALUES} lines")));
    }
    // Commas may be decimal, so they separate only where no other mark does. Spaces may follow commas.
    let mut splits = SEPARATORS.map(|separator| (separator, split(text, separator)));
    splits[..SEPARATORS.len() - 1].rotate_left(1);
    let data = |rows: &[Row]| rows.iter().filter(|row| row.is_data()).count();
    let most = splits.iter().map(|(_, rows)| data(rows)).max().unwrap_or(0);
    let Some((separator, mut rows)) = splits.into_iter().find(|(_, rows)| most > 0 && 2 * data(rows) > most) else {
        let fault = ErrorKind::Invalid.at(None, "the file has no row of two or more numbers");
        return Err(fault.help("save it as UTF-8 CSV, with a column per axis and then the value"));
    };
    if let Some(row) = rows.iter().find(|row| row.swallows_rows) {
        return Err(row.fault("a quote opens here and takes in the rows below").help("close it, or remove it"));
    }
    let decimal = decimal(&rows, separator)?;
    rows.iter_mut().for_each(|row| row.decimal = decimal);
    // A number under the other mark must not pass for a remark.
    for row in rows.iter().filter(|row| row.is_data()) {
        row.numbers(&(0..row.cells.len()).filter(|&at| Decimal::is_number(&row.cells[at])).collect::<Vec<_>>())?;
    }
    Ok(rows)
}

/// The decimal mark that the cells show. Between semicolons a comma is one, unless they show otherwise.
fn decimal(rows: &[Row], separator: u8) -> Result<Decimal> {
    let cells = || rows.iter().filter(|row| row.is_data()).flat_map(|row| row.cells.iter().map(move |it| (row, it)));
    let shows = |mark: Decimal| cells().any(|(_, cell)| Decimal::shown_by(cell) == Some(mark));
    let Some((row, cell)) = cells().find(|(_, cell)| cell.contains(',') && Decimal::Comma.parse(cell).is_some()) else {
        return Ok(Decimal::Point);
    };
    let lone_point = cells().any(|(_, cell)| cell.contains('.') && cell.parse::<f64>().is_ok());
    match (shows(Decimal::Point), shows(Decimal::Comma)) {
        (true, false) => Ok(Decimal::Point),
        (false, shown) if !lone_point && (shown || separator == b';') => Ok(Decimal::Comma),
        _ => {
            let fault = row.fault(format!("the comma in `{}` may mark decimals or thousands", excerpt(cell)));
            Err(fault.help("write all numbers with a decimal point, and with no mark for thousands"))
        }
    }
}

fn split(text: &str, separator: u8) -> Vec<Row> {
    let (mut rows, mut found) = (Rows::new(text.as_bytes(), separator), Vec::new());
    while rows.advance() {
        if rows.filled() > 0 && !rows.is_rule() {
            let (comment, swallows_rows) = (rows.is_comment(), rows.swallows_rows());
            let mut cells = rows.headers();
            if !comment {
                cells.resize(rows.fields(), String::new());
            }
            found.push(Row { cells, decimal: Decimal::Point, comment, swallows_rows, span: rows.span() });
        }
    }
    found
}
