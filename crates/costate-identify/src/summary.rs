//! The scales and the pace of a record.

use std::ops::Range;

use crate::statistics::moments;
use crate::{FitError, Record};

/// An error below this share of an output's spread is as good as none.
const NEGLIGIBLE: f64 = 3e-4;
/// The spreads of signals whose squares and products neither overflow nor vanish.
pub(crate) const COMPUTABLE: Range<f64> = 1e-100..1e100;

/// The sizes and the pace of a record's outputs.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub means: Vec<f64>,
    pub spreads: Vec<f64>,
    /// The rows in which an output loses half its correlation with itself: for the fastest one and the slowest.
    pub pace: [usize; 2],
    /// The share of an output's spread below which an error is as good as none.
    pub negligible: f64,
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
            } else if !COMPUTABLE.contains(&spreads[index]) {
                return Err(FitError::ExtremeValues(name.clone()));
            }
        }
        let lags: Vec<usize> = spreads.iter().enumerate().map(|(index, &spread)| pace(record, index, spread)).collect();
        let pace = [lags.iter().min(), lags.iter().max()].map(|lag| lag.copied().unwrap_or(1));
        Ok(Self { means, spreads, pace, negligible: NEGLIGIBLE })
    }

    /// The same for errors of predicting one row ahead, which count beside what an output moves in a row.
    pub fn for_predictions(&self) -> Self {
        Self { negligible: NEGLIGIBLE / self.pace[0] as f64, ..self.clone() }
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
            errors.iter().zip(&self.spreads).map(|(error, spread)| (error / spread).hypot(self.negligible).ln());
        let misfit = (logarithms.sum::<f64>() / errors.len() as f64).exp();
        if misfit.is_nan() { f64::INFINITY } else { misfit }
    }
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
