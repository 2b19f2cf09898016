//! Bringing variables to a common size.

use costate_autodiff::Number;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::Interval;

/// A shift and a scale per variable, which bring it to a size of about one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// What is taken away.
    pub centres: Vec<f64>,
    /// What the rest is divided by.
    pub spreads: Vec<f64>,
}

impl Scaling {
    /// Maps each range onto [−1, 1].
    pub fn of_ranges(ranges: &[Interval]) -> Self {
        let (centres, spreads) = ranges.iter().map(|range| (range.middle(), range.scale())).unzip();
        Self { centres, spreads }
    }

    /// The mean and standard deviation of each row's entries. A constant gets a spread of one.
    pub fn of_rows(samples: &DMatrix<f64>) -> Self {
        let moments = samples.row_iter().map(|row| {
            let mean = row.mean();
            let spread = (row.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / row.len() as f64).sqrt();
            (mean, if spread > 1e-13 * mean.abs() { spread } else { 1.0 })
        });
        let (centres, spreads) = moments.unzip();
        Self { centres, spreads }
    }

    /// The scaled values of the first variables.
    pub fn scale<'a, N: Number>(&'a self, values: impl IntoIterator<Item = N> + 'a) -> impl Iterator<Item = N> + 'a {
        let scales = self.centres.iter().zip(&self.spreads);
        values.into_iter().zip(scales).map(|(value, (&centre, &spread))| (value - centre) * spread.recip())
    }

    pub(super) fn scale_rows(&self, mut samples: DMatrix<f64>) -> DMatrix<f64> {
        for (index, mut row) in samples.row_iter_mut().enumerate() {
            row.apply(|value| *value = (*value - self.centres[index]) / self.spreads[index]);
        }
        samples
    }
}
