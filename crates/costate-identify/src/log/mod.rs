//! Measured logs as they come: any usual separator, decimal mark, title, unit or date.

mod clock;
mod columns;
mod error;
mod parse;
mod readings;
mod table;

use std::io::Read;
use std::path::Path;

pub use columns::{Column, Columns, TimeColumn};
pub use error::{LogError, LogFault, Repair};
pub(crate) use error::{Repairs, list};
pub use readings::{Log, MAX_ROWS};

/// The largest log file.
pub const MAX_LOG_BYTES: u64 = 2 << 30;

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

    /// Like [`Log::read`]; but given `dt`, the rows of a file without a likely column for the time are that far apart.
    pub fn read_or_count(path: &Path, wanted: &Columns, dt: Option<f64>) -> Result<Self, LogError> {
        match (Self::read(path, wanted), dt) {
            (Err(LogError { fault: LogFault::NoTime(_), .. }), Some(dt)) => {
                let mut log = Self::read(path, &Columns { time: TimeColumn::Absent, ..wanted.clone() })?;
                log.time.iter_mut().for_each(|time| *time *= dt);
                let action = format!("found no column for the time, and took the rows to be {dt} apart");
                Repairs { log: &log.name, made: &mut log.repairs }.note(&action, None);
                Ok(log)
            }
            (read, _) => read,
        }
    }

    /// Reads the text of a CSV file.
    pub fn parse(name: &str, text: &[u8], wanted: &Columns) -> Result<Self, LogError> {
        parse::parse(name, text, wanted).map_err(|fault| LogError { log: name.to_owned(), fault })
    }
}
