//! Signals side by side, row after row.

/// Rows of equal width.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub(super) width: usize,
    pub(super) values: Vec<f64>,
}

impl Series {
    /// Rows of this width, one after another.
    pub fn new(width: usize, values: Vec<f64>) -> Self {
        assert!(values.len().is_multiple_of(width), "the last row is incomplete");
        Self { width, values }
    }

    /// How many values a row has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// One column, from the first row to the last.
    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().skip(column).step_by(self.width).copied()
    }

    /// The series with these columns.
    pub(crate) fn of_columns(columns: &[Vec<f64>]) -> Self {
        let mut series = Self::new(columns.len(), Vec::new());
        series.append(columns);
        series
    }

    /// Adds rows that are given by columns.
    pub(crate) fn append(&mut self, columns: &[Vec<f64>]) {
        let rows = columns.first().map_or(0, Vec::len);
        self.values.extend((0..rows).flat_map(|row| columns.iter().map(move |column| column[row])));
    }
}
