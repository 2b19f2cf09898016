//! Statistics of signals and errors.

use costate_autodiff::Number;
use nalgebra::{DMatrix, DVector};

use crate::Series;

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

/// The value below which this share of the values lie. Zero if there are none.
pub(crate) fn quantile(values: &[f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.to_vec().select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}
