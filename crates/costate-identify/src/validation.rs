//! Free runs on rows that a fit has not seen.

use std::ops::Range;

use crate::statistics::{Errors, moments};
use crate::{Record, Series, Structure};

/// How a model does on rows held back, when it is given only the inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Validation {
    /// The time from one row to the next.
    pub dt: f64,
    /// Whether the rows were held back. Those of a step test are not, as it has none to spare.
    pub held_back: bool,
    /// The rows of each free run.
    pub runs: Vec<Range<usize>>,
    /// The outputs as they were measured.
    pub measured: Series,
    /// The standard deviation of each output in the whole record.
    pub spreads: Vec<f64>,
    /// The model's free runs.
    pub model: FreeRun,
    /// The best linear model and its free runs, if one could be fitted.
    pub linear: Option<(Structure, FreeRun)>,
}

/// A model's outputs on the held-back rows.
#[derive(Clone, Debug, PartialEq)]
pub struct FreeRun {
    /// The outputs.
    pub outputs: Series,
    /// Per output, the root mean square of the error.
    pub errors: Vec<f64>,
}

impl Validation {
    /// `simulated` holds the outputs of all the windows, row after row. `angles` may be empty if there are none.
    pub(crate) fn new(record: &Record, windows: &[Range<usize>], simulated: Vec<f64>, angles: &[bool]) -> Self {
        let values = windows.iter().cloned().flatten().flat_map(|row| record.outputs.row(row)).copied().collect();
        let measured = Series::new(record.outputs.width(), values);
        let mut end = 0;
        let runs = windows.iter().map(|window| {
            end += window.len();
            end - window.len()..end
        });
        Self {
            dt: record.dt,
            held_back: true,
            runs: runs.collect(),
            model: FreeRun::new(&measured, simulated, angles),
            measured,
            spreads: moments(&record.outputs).1,
            linear: None,
        }
    }

    pub(crate) fn compare(&mut self, linear: Structure, simulated: Vec<f64>) {
        self.linear = Some((linear, FreeRun::new(&self.measured, simulated, &[])));
    }
}

impl FreeRun {
    pub(crate) fn new(measured: &Series, simulated: Vec<f64>, angles: &[bool]) -> Self {
        let mut errors = Errors::new(measured.width());
        for (row, found) in simulated.chunks_exact(measured.width()).enumerate() {
            errors.add(measured.row(row), found, angles);
        }
        Self { outputs: Series::new(measured.width(), simulated), errors: errors.sizes() }
    }
}
