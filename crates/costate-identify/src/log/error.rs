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
    #[error("line {0}: a quote opens and takes in the rows below; close it, or remove it")]
    OpenQuote(usize),
    #[error("it has more than {0}; split it, or log less often")]
    TooLarge(String),
    #[error("it is not UTF-8 text; save it as CSV in UTF-8")]
    NotText,
    #[error("it has no rows of data")]
    Empty,
    #[error("no column is called `{wanted}`; its header has {}. Choose one with `--column {name}=HEADER`", list(.found))]
    NoColumn { name: String, wanted: String, found: Vec<String> },
    #[error(
        "it has {columns} columns and no header that names `{name}`; choose columns by number, as in `--time 1 \
         --column {name}=2`"
    )]
    NoHeader { name: String, columns: usize },
    #[error(
        "no column looks like the time; its header has {}. Choose one with `--time`, or give the sample time with `--dt`",
        list(.0)
    )]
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
    #[error(
        "line {line}: the time in column `{column}` falls back by an hour, as at the end of daylight saving; write the \
         stamps in UTC, or with their offset"
    )]
    ClockPutBack { line: usize, column: String },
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
    /// The next few such lines.
    pub later: Vec<usize>,
    /// On how many lines it was done.
    pub count: usize,
}

impl fmt::Display for Repair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.log, self.action)?;
        let Some(first) = self.line else { return Ok(()) };
        write!(formatter, " (line{} {first}", if self.later.is_empty() { "" } else { "s" })?;
        self.later.iter().try_for_each(|line| write!(formatter, ", {line}"))?;
        match self.count.saturating_sub(1 + self.later.len()) {
            0 => write!(formatter, ")"),
            more => write!(formatter, " and {more} more)"),
        }
    }
}

/// The lines that a repair names beside its first.
const LATER_LINES: usize = 7;

/// Collects a log's repairs, one entry for each kind.
pub(crate) struct Repairs<'a> {
    pub log: &'a str,
    pub made: &'a mut Vec<Repair>,
}

impl Repairs<'_> {
    pub fn note(&mut self, action: &str, line: Option<usize>) {
        match self.made.iter_mut().find(|repair| repair.action == action && repair.log == self.log) {
            Some(repair) => {
                repair.later.extend(line.filter(|_| repair.later.len() < LATER_LINES));
                repair.count += 1;
            }
            None => {
                let (log, action) = (self.log.to_owned(), action.to_owned());
                self.made.push(Repair { log, action, line, later: Vec::new(), count: 1 });
            }
        }
    }
}
