//! Regressions of signals on their past, which is averaged over blocks that grow with their age.

use std::ops::Range;

use costate_plants::learned::Scaling;
use nalgebra::{DMatrix, DVector};

use super::regression::{RIDGE, Scaled, regress};
use crate::data::Data;

/// A gain in log-likelihood that chance does not give, even at the best of a hundred delays.
pub(super) const SIGNIFICANT: f64 = 15.0;
/// The regressors of all signals together, beyond which the blocks grow faster.
const MOST_REGRESSORS: usize = 64;

/// Running sums of the scaled signals, for the rows of some spans and for their past.
pub(super) struct History {
    /// Per span: the sums before each row, a column per row; and the rows that are predicted.
    stretches: Vec<(DMatrix<f64>, Range<usize>)>,
    /// The ages at which blocks begin and end.
    edges: Vec<usize>,
    pub rows: usize,
}

impl History {
    pub fn new(Data { record, summary, spans }: Data<'_>, scaling: &Scaling, most: usize) -> Self {
        let (size, total) = (scaling.centres.len(), spans.iter().map(Range::len).sum::<usize>());
        let (reach, count) = ((2 * summary.pace[1]).max(12), (MOST_REGRESSORS.min(total / 8) / size).max(2));
        let grown = |growth: usize| -> Vec<usize> {
            let next = |&edge: &usize| (edge < reach).then_some(edge + 1 + edge * growth / 4);
            std::iter::successors(Some(0), next).collect()
        };
        let mut edges = (1..=8).map(grown).find(|edges| edges.len() <= count.min(12) + 1).unwrap_or_else(|| grown(8));
        edges.truncate(count + 1);
        let past = most + edges[edges.len() - 1];
        let spans: Vec<_> = spans.iter().filter(|span| span.len() >= 8).collect();
        let whole =
            spans.iter().map(|span| span.start.saturating_sub(past).max(record.run_of(span.start).start)..span.end);
        let scaled = Scaled::new(record, &whole.collect::<Vec<_>>(), scaling);
        let stretch = |((rows, columns), span): ((Range<usize>, DMatrix<f64>), &Range<usize>)| {
            // Before a run, its first row stands for all.
            let mut sums = columns.insert_columns(0, past + 1, 0.0);
            let first = sums.column(past + 1).into_owned();
            (1..=past).for_each(|column| sums.set_column(column, &first));
            (size..sums.len()).for_each(|at| sums[at] += sums[at - size]);
            (sums, past + (span.start - rows.start).max(4)..past + rows.len())
        };
        let stretches: Vec<_> = scaled.stretches.into_iter().zip(spans).map(stretch).collect();
        Self { rows: stretches.iter().map(|(_, rows)| rows.len()).sum(), stretches, edges }
    }

    /// A column per predicted row, of `height` values that `value(sums, row, index)` gives.
    fn table(&self, height: usize, value: impl Fn(&DMatrix<f64>, usize, usize) -> f64) -> DMatrix<f64> {
        let mut values = Vec::with_capacity(height * self.rows);
        for (sums, rows) in &self.stretches {
            rows.clone().for_each(|row| values.extend((0..height).map(|index| value(sums, row, index))));
        }
        DMatrix::from_vec(height, self.rows, values)
    }

    pub fn present(&self, signals: Range<usize>) -> DMatrix<f64> {
        self.table(signals.len(), |sums, row, at| sums[(signals.start + at, row + 1)] - sums[(signals.start + at, row)])
    }

    /// The means of a signal's blocks, which begin this many rows before the last one.
    pub fn past(&self, signal: usize, delay: isize) -> DMatrix<f64> {
        self.table(self.edges.len() - 1, |sums, row, block| {
            let (end, [young, old]) = (row.saturating_add_signed(-delay), [self.edges[block], self.edges[block + 1]]);
            (sums[(signal, end - young)] - sums[(signal, end - old)]) / (old - young) as f64
        })
    }
}

pub(super) fn stacked(parts: &[&DMatrix<f64>]) -> DMatrix<f64> {
    let (height, width) = (parts.iter().map(|part| part.nrows()).sum(), parts[0].ncols());
    let column =
        |column: usize| parts.iter().flat_map(move |part| &part.as_slice()[column * part.nrows()..][..part.nrows()]);
    DMatrix::from_iterator(height, width, (0..width).flat_map(column).copied())
}

/// Some signals regressed on others and a constant, to which more regressors can be added cheaply.
pub(super) struct Regression {
    /// A row per sample: the wanted signals, and then the regressors.
    signals: DMatrix<f64>,
    products: DMatrix<f64>,
    wanted: usize,
}

impl Regression {
    pub fn new(given: &[&DMatrix<f64>], wanted: DMatrix<f64>) -> Self {
        let ones = DMatrix::repeat(1, wanted.ncols(), 1.0);
        let columns = stacked(&[&[&wanted, &ones][..], given].concat());
        let signals = columns.transpose();
        Self { products: columns * &signals, signals, wanted: wanted.nrows() }
    }

    /// The sum of the logarithms of the errors' variances, with these regressors too.
    pub fn misfit(&self, more: &DMatrix<f64>) -> f64 {
        let (old, added, across) = (self.products.nrows(), more.nrows(), more * &self.signals);
        let mut products = self.products.clone().resize(old + added, old + added, 0.0);
        products.view_mut((old, 0), (added, old)).copy_from(&across);
        products.view_mut((old, old), (added, added)).copy_from(&(more * more.transpose()));
        products.fill_upper_triangle_with_lower_triangle();
        let (wanted, given): (Vec<usize>, Vec<usize>) = (0..old + added).partition(|&at| at < self.wanted);
        let Some(map) = regress(&products, &given, &wanted, RIDGE) else { return f64::INFINITY };
        let explained = map * products.select_rows(&given).select_columns(&wanted);
        let left = DVector::from_fn(self.wanted, |at, _| (products[(at, at)] - explained[(at, at)]).max(0.0));
        left.map(|squares| (squares / self.signals.nrows() as f64 + RIDGE).ln()).sum()
    }
}
