//! A log as numbers.

use super::error::{LogError, LogFault, Repair};

/// The most rows, in one log and in all of them together at the model's sample time.
pub const MAX_ROWS: usize = 20_000_000;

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
    /// The values of a column, by its variable's name.
    pub fn column(&self, name: &str) -> Option<&[f64]> {
        self.names.iter().position(|known| known == name).map(|index| &self.values[index][..])
    }

    /// The values of a column, or none if it is not there.
    pub(crate) fn column_mut(&mut self, name: &str) -> &mut [f64] {
        self.names.iter().position(|known| known == name).map_or(&mut [], |index| &mut self.values[index])
    }

    pub(crate) fn error(&self, fault: LogFault) -> LogError {
        LogError { log: self.name.clone(), fault }
    }
}
