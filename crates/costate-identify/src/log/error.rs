//! Why a log is refused, and what was repaired in one that is not.

use std::fmt;

/// Why a log cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{log}: {fault}")]
pub struct LogError {
    /// The log's name.
    pub log: String,
    /// What is wrong with it.
    pub fault: LogFault,
}

/// What is wrong with a log. Lines count from one, as in an editor.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum LogFault {
    #[error("cannot read it: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it is not valid CSV: {0}")]
    Malformed(#[from] csv::Error),
    #[error("it has more than {0}; split it, or log less often")]
    TooLarge(String),
    #[error("it is not UTF-8 text; save it as CSV in UTF-8")]
    NotText,
    #[error("it has no rows of data")]
    Empty,
    #[error("no column is called `{wanted}`; its header has {}. Choose one with `--column {name}=HEADER`", list(.found))]
    NoColumn { name: String, wanted: String, found: Vec<String> },
    #[error("no column looks like the time; its header has {}. Choose one with `--time`", list(.0))]
    NoTime(Vec<String>),
    #[error("`{name}` fits more than one column: {}. Give each its own header, and name one in full", list(.found))]
    SeveralColumns { name: String, found: Vec<String> },
    #[error("the column `{0}` is asked for twice")]
    ColumnTwice(String),
    #[error(
        "line {line} has {found} fields, but the header has {expected}; numbers with a comma in them need quotes or \
         semicolons between the fields"
    )]
    ExtraFields { line: usize, found: usize, expected: usize },
    #[error(
        "line {line}: `{text}` in column `{column}` is not a number like the others; correct it, or empty the cell"
    )]
    NotANumber { line: usize, column: String, text: String },
    #[error(
        "line {line}: the comma of `{text}` in column `{column}` may mark decimals or thousands; save the log with \
         decimal points and no thousands separators"
    )]
    AmbiguousComma { line: usize, column: String, text: String },
    #[error("line {line}: `{text}` in column `{column}` is not a time like the others, as 12.5 or 2024-01-31 10:00:00")]
    NotATime { line: usize, column: String, text: String },
    #[error("the dates in column `{0}` may have the day or the month first; write them as 2024-01-31")]
    AmbiguousDates(String),
    #[error(
        "line {line}: the time in column `{column}` runs backwards; sort the rows, or give each run a file of its own"
    )]
    TimeBackwards { line: usize, column: String },
    #[error("the time in column `{0}` never advances; at least two rows with different times are needed")]
    TimeStill(String),
    #[error("the column `{0}` holds no numbers")]
    EmptyColumn(String),
    #[error(
        "its sample time is {found}, too far from the {expected} that is expected; is its time in another unit? If \
         so, convert it, or name the units in the headers, as in `time (ms)`"
    )]
    OtherTimeScale { found: f64, expected: f64 },
}

/// The first few names, quoted.
pub(crate) fn list(names: &[String]) -> String {
    const SHOWN: usize = 20;
    let quoted: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{}`", excerpt(name))).collect();
    quoted.join(", ") + if names.len() > SHOWN { " and more" } else { "" }
}

/// Enough of a cell to recognise it, on one line.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(60).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// Something that had to be skipped, filled in or interpreted in a log.
#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    /// The log's name.
    pub log: String,
    /// What was done.
    pub action: String,
    /// The first line that it was done on, unless it concerns the whole log.
    pub line: Option<usize>,
    /// On how many lines it was done.
    pub count: usize,
}

impl fmt::Display for Repair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.log, self.action)?;
        match (self.line, self.count) {
            (None, _) => Ok(()),
            (Some(line), 1) => write!(formatter, " (line {line})"),
            (Some(line), count) => write!(formatter, " (line {line} and {} more)", count - 1),
        }
    }
}

/// Collects a log's repairs, one entry for each kind.
pub(crate) struct Repairs<'a> {
    pub log: &'a str,
    pub made: &'a mut Vec<Repair>,
}

impl Repairs<'_> {
    pub fn note(&mut self, action: &str, line: Option<usize>) {
        match self.made.iter_mut().find(|repair| repair.action == action && repair.log == self.log) {
            Some(repair) => repair.count += 1,
            None => self.made.push(Repair { log: self.log.to_owned(), action: action.to_owned(), line, count: 1 }),
        }
    }
}
