//! The columns that are wanted from a log.

/// A variable, and the headers that its column may have.
///
/// Letter case, spaces, punctuation and a unit in the log's header do not matter, unless they tell two columns apart.
#[derive(Clone, Debug, PartialEq)]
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
