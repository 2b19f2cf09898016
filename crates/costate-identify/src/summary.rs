//! The scales of a record, the rows to hold back, and running statistics.

use std::ops::Range;

use costate_autodiff::Number;
use nalgebra::{DMatrix, DVector};

use crate::{FitError, Record, Series};

/// The share of each run that is held back.
const HELD_BACK: f64 = 0.25;
/// An error below this share of an output's spread is as good as none.
pub(crate) const NEGLIGIBLE: f64 = 3e-4;

/// The sizes and the pace of a record's outputs.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub means: Vec<f64>,
    pub spreads: Vec<f64>,
    /// The rows in which an output loses half its correlation with itself: for the fastest one and the slowest.
    pub pace: [usize; 2],
}

impl Summary {
    /// Refuses outputs that are empty or constant.
    pub fn new(record: &Record) -> Result<Self, FitError> {
        let (means, spreads) = moments(&record.outputs);
        for (index, name) in record.output_names.iter().enumerate() {
            if means[index].is_nan() {
                return Err(FitError::EmptyOutput(name.clone()));
            } else if spreads[index] == 0.0 {
                return Err(FitError::ConstantOutput(name.clone()));
            } else if !(1e-100..1e100).contains(&spreads[index]) {
                return Err(FitError::ExtremeValues(name.clone()));
            }
        }
        let lags: Vec<usize> = spreads.iter().enumerate().map(|(index, &spread)| pace(record, index, spread)).collect();
        let pace = [lags.iter().min(), lags.iter().max()].map(|lag| lag.copied().unwrap_or(1));
        Ok(Self { means, spreads, pace })
    }

    /// The rows in a free run that is long enough to judge a model by.
    pub fn horizon(&self) -> usize {
        (20 * self.pace[1]).max(200)
    }

    /// The rows before a free run that tell its starting state.
    pub fn memory(&self) -> usize {
        self.horizon() / 5
    }

    /// The geometric mean of the outputs' errors, each as a share of its spread. Infinite if any is not finite.
    pub fn misfit(&self, errors: &[f64]) -> f64 {
        let logarithms =
            errors.iter().zip(&self.spreads).map(|(error, spread)| (error / spread).hypot(NEGLIGIBLE).ln());
        let misfit = (logarithms.sum::<f64>() / errors.len() as f64).exp();
        if misfit.is_nan() { f64::INFINITY } else { misfit }
    }
}

/// The mean and the standard deviation of each column's values. That of a constant is exactly zero.
pub(crate) fn moments(series: &Series) -> (Vec<f64>, Vec<f64>) {
    let one = |column: usize| {
        let values = series.column(column).filter(|value| !value.is_nan());
        let (count, first) = (values.clone().count() as f64, values.clone().next().unwrap_or(f64::NAN));
        let mean = first + values.clone().map(|value| value - first).sum::<f64>() / count;
        (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
    };
    (0..series.width()).map(one).unzip()
}

fn pace(record: &Record, output: usize, spread: f64) -> usize {
    let stride = record.rows() / 20_000 + 1;
    let apart = |lag: usize| {
        let rows = record.runs.iter().flat_map(|run| (run.start + lag..run.end).step_by(stride));
        let gaps = rows.map(|row| record.outputs.row(row)[output] - record.outputs.row(row - lag)[output]);
        let (count, sum) =
            gaps.filter(|gap| !gap.is_nan()).fold((0.0, 0.0), |(n, sum), gap| (n + 1.0, sum + gap * gap));
        sum / count / (2.0 * spread * spread)
    };
    let longest = record.runs.iter().map(Range::len).max().unwrap_or(0) / 4;
    let lags = std::iter::successors(Some(1), |lag| Some(lag + 1 + lag / 4)).take_while(|&lag| lag < longest);
    // What separates the nearest rows is noise, which says nothing about the plant's pace.
    let mut distances = lags.map(|lag| (lag, apart(lag))).filter(|(_, distance)| !distance.is_nan());
    let noise = distances.next().map_or(0.0, |(_, distance)| distance);
    distances.find(|(_, distance)| *distance > (1.0 + noise.min(0.8)) / 2.0).map_or(longest.max(1), |(lag, _)| lag)
}

/// Cuts each span into equal windows of about this length.
pub(crate) fn split(spans: &[Range<usize>], length: usize) -> Vec<Range<usize>> {
    let cut = |span: &Range<usize>| {
        let (start, rows, count) = (span.start, span.len(), ((span.len() + length / 2) / length).max(1));
        (0..count).map(move |index| start + rows * index / count..start + rows * (index + 1) / count)
    };
    spans.iter().filter(|span| span.len() > 1).flat_map(cut).collect()
}

/// The rows to fit, and the end of each span, which is held back. Only rows with a measurement count.
pub(crate) fn hold_back(record: &Record, spans: &[Range<usize>]) -> [Vec<Range<usize>>; 2] {
    let cut = |span: &Range<usize>| {
        let measured = span.clone().filter(|&row| record.outputs.row(row).iter().any(|value| !value.is_nan()));
        let held = (measured.clone().count() as f64 * HELD_BACK) as usize;
        let cut = measured.rev().take(held).last().unwrap_or(span.end);
        (span.start..cut, cut..span.end)
    };
    spans.iter().map(cut).unzip().into()
}

/// About `budget` rows of the spans, in stretches of about `length` from all over them.
pub(crate) fn excerpt(spans: &[Range<usize>], length: usize, budget: usize) -> Vec<Range<usize>> {
    let rows: usize = spans.iter().map(Range::len).sum();
    if rows <= budget {
        return spans.to_vec();
    }
    let stretches = split(spans, length.min(budget));
    let kept = (stretches.len() * budget).div_ceil(rows);
    (0..kept).map(|index| stretches[(2 * index + 1) * stretches.len() / (2 * kept)].clone()).collect()
}

/// Sums over the errors of each output.
#[derive(Clone, Debug)]
pub(crate) struct Errors(Vec<Sums>);

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    count: f64,
    squares: f64,
    squared_changes: f64,
    last: f64,
}

impl Errors {
    pub fn new(outputs: usize) -> Self {
        Self(vec![Sums::default(); outputs])
    }

    /// Adds a row. `angles` says which outputs are angles, and may be empty if none is.
    pub fn add(&mut self, measured: &[f64], simulated: &[f64], angles: &[bool]) {
        for (index, sums) in self.0.iter_mut().enumerate().filter(|(index, _)| !measured[*index].is_nan()) {
            let error = measured[index] - simulated[index];
            let error = if angles.get(index) == Some(&true) { error.wrap() } else { error };
            sums.count += 1.0;
            sums.squares += error * error;
            sums.squared_changes += (error - sums.last).powi(2);
            sums.last = error;
        }
    }

    /// The root mean square of each output's error.
    pub fn sizes(&self) -> Vec<f64> {
        self.0.iter().map(|sums| (sums.squares / sums.count.max(1.0)).sqrt()).collect()
    }

    /// How many rows tell as much as one independent error would, if each error fades like a first-order lag.
    pub fn repeats(&self) -> f64 {
        let each = self.0.iter().map(|sums| (4.0 * sums.squares / sums.squared_changes - 1.0).max(1.0).min(sums.count));
        each.fold(1.0, f64::max)
    }

    /// The size of the part of each error that changes from row to row, as a sensor's noise does.
    pub fn white(&self) -> Vec<f64> {
        self.0.iter().map(|sums| (sums.squared_changes / (2.0 * sums.count.max(1.0))).sqrt()).collect()
    }
}

/// The mean and covariance of vectors.
pub(crate) struct Moments {
    count: f64,
    mean: DVector<f64>,
    scatter: DMatrix<f64>,
    offset: DVector<f64>,
}

impl Moments {
    pub fn new(size: usize) -> Self {
        Self {
            count: 0.0,
            mean: DVector::zeros(size),
            scatter: DMatrix::zeros(size, size),
            offset: DVector::zeros(size),
        }
    }

    /// Welford's update.
    pub fn add(&mut self, values: &[f64]) {
        self.count += 1.0;
        self.offset.copy_from_slice(values);
        self.offset -= &self.mean;
        self.mean.axpy(1.0 / self.count, &self.offset, 1.0);
        self.scatter.syger(1.0 - 1.0 / self.count, &self.offset, &self.offset, 1.0);
    }

    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    pub fn covariance(&self) -> DMatrix<f64> {
        let mut covariance = &self.scatter / self.count;
        covariance.fill_upper_triangle_with_lower_triangle();
        covariance
    }
}
