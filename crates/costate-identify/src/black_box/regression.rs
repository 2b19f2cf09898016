//! Least squares on stretches of a record, which the first guesses at a model share.

use std::ops::Range;

use costate_plants::learned::Scaling;
use nalgebra::DMatrix;

use crate::Record;

/// The ridge of a regression on scaled signals, per row.
pub(super) const RIDGE: f64 = 1e-9;

/// Stretches of a record in scaled units, with missing outputs interpolated. A column per row: outputs, then inputs.
pub(super) struct Scaled {
    pub stretches: Vec<(Range<usize>, DMatrix<f64>)>,
    pub scaling: Scaling,
    pub outputs: usize,
}

/// The least-squares map from the first `given` signals to the others, from the sums of products of all of them.
pub(super) fn regress(products: &DMatrix<f64>, given: &[usize], wanted: &[usize], ridge: f64) -> Option<DMatrix<f64>> {
    let mut square = products.select_rows(given).select_columns(given);
    let size = square.trace() / given.len() as f64;
    (0..given.len()).for_each(|index| square[(index, index)] += ridge * size);
    Some(square.cholesky()?.solve(&products.select_rows(given).select_columns(wanted)).transpose())
}

impl Scaled {
    pub fn new(record: &Record, spans: &[Range<usize>], scaling: &Scaling) -> Self {
        let (outputs, size) = (record.outputs.width(), scaling.centres.len());
        let stretch = |span: &Range<usize>| {
            let plain = |row| record.outputs.row(row).iter().chain(record.inputs.row(row)).copied();
            let values = span.clone().flat_map(|row| scaling.scale(plain(row)));
            let mut columns = DMatrix::from_iterator(size, span.len(), values);
            for mut signal in columns.row_iter_mut().take(outputs) {
                let known: Vec<usize> = (0..span.len()).filter(|&row| !signal[row].is_nan()).collect();
                for row in 0..span.len() {
                    let after = known.partition_point(|&known| known < row);
                    let ends = known.get(after.saturating_sub(1)).zip(known.get(after).or(known.last()));
                    signal[row] = ends.map_or(0.0, |(&left, &right)| {
                        let share = if left == right { 0.0 } else { (row - left) as f64 / (right - left) as f64 };
                        signal[left] + share * (signal[right] - signal[left])
                    });
                }
            }
            (span.clone(), columns)
        };
        Self { stretches: spans.iter().map(stretch).collect(), scaling: scaling.clone(), outputs }
    }

    pub fn size(&self) -> usize {
        self.scaling.centres.len()
    }

    /// How far back a regression may look, when it takes so many signals per lag.
    pub fn reach(&self, per_lag: usize) -> usize {
        let lengths = self.stretches.iter().map(|(rows, _)| rows.len());
        (lengths.clone().max().unwrap_or(0) / 6).min(lengths.sum::<usize>() / (5 * per_lag)).max(1)
    }
}
