//! Measured logs as they come: any usual separator, decimal mark, title, unit or date.

mod clock;
mod error;
mod number;
mod parse;
mod table;

use std::io::Read;
use std::path::Path;

pub use error::{LogError, LogFault, Repair};
pub(crate) use error::{Repairs, list};
use serde::{Deserialize, Serialize};

/// The largest log file.
pub const MAX_LOG_BYTES: u64 = 2 << 30;
/// The most rows, in one log and in all of them together at the model's sample time.
pub const MAX_ROWS: usize = 20_000_000;

/// A variable, and the headers that its column may have.
///
/// Letter case, spaces, punctuation and a unit in the log's header do not matter, unless they tell two columns apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// The variable's name.
    pub name: String,
    /// The headers to look for, in this order.
    pub headers: Vec<String>,
}

impl Column {
    /// A variable whose column has its name.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), headers: vec![name.to_owned()] }
    }
}

/// Where a log keeps its time.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TimeColumn {
    /// Nowhere: rows count as steps.
    #[default]
    Absent,
    /// In this column.
    Named(Column),
    /// Under this header if there is one, and else under a usual one such as `time`, `t` or `timestamp`.
    Likely(Option<String>),
}

/// What to read from a log. Its other columns may hold anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    /// The time.
    pub time: TimeColumn,
    /// Columns that must be there.
    pub required: Vec<Column>,
    /// Columns to read if they are there.
    pub optional: Vec<Column>,
}

/// The wanted columns of a log, row by row as recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// What messages call it.
    pub name: String,
    /// The header of its time column.
    pub time_header: String,
    /// The time of each row, never falling. Dates become seconds since the first row.
    pub time: Vec<f64>,
    /// The seconds in its unit of time, if it tells.
    pub time_unit: Option<f64>,
    /// The line of each row in the file.
    pub lines: Vec<usize>,
    /// The names of the required columns, and then of the optional ones that it has.
    pub names: Vec<String>,
    /// The values of each of those columns. An empty cell is NaN.
    pub values: Vec<Vec<f64>>,
    /// What was skipped or interpreted.
    pub repairs: Vec<Repair>,
}

impl Log {
    /// Reads a CSV file.
    pub fn read(path: &Path, wanted: &Columns) -> Result<Self, LogError> {
        let name = path.display().to_string();
        let load = || {
            let (file, mut text) = (std::fs::File::open(path)?, Vec::new());
            let size = file.metadata()?.len();
            if size > MAX_LOG_BYTES || file.take(MAX_LOG_BYTES + 1).read_to_end(&mut text)? as u64 > MAX_LOG_BYTES {
                return Err(LogFault::TooLarge(format!("{} GiB", MAX_LOG_BYTES >> 30)));
            }
            Ok(text)
        };
        Self::parse(&name, &load().map_err(|fault| LogError { log: name.clone(), fault })?, wanted)
    }

    /// Reads the text of a CSV file.
    pub fn parse(name: &str, text: &[u8], wanted: &Columns) -> Result<Self, LogError> {
        parse::parse(name, text, wanted).map_err(|fault| LogError { log: name.to_owned(), fault })
    }

    /// The values of a column, by its variable's name.
    pub fn column(&self, name: &str) -> Option<&[f64]> {
        self.names.iter().position(|known| known == name).map(|index| &self.values[index][..])
    }

    pub(crate) fn error(&self, fault: LogFault) -> LogError {
        LogError { log: self.name.clone(), fault }
    }
}
