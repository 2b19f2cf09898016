//! A free run over a log, after a warm-up.

use std::ops::Range;

use costate_autodiff::{Machine, Number};

use crate::shooting::{Estimate, System};
use crate::{FitError, Log, Record, Repair, Series};

/// The rows of a warm-up, unless the user chooses.
pub const WARMUP: usize = 5;

/// The outputs of a model at each row of a log.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The outputs' names.
    pub names: Vec<String>,
    /// A row for each row of the log. Those of the warm-up are estimates that have seen the outputs so far.
    pub outputs: Series,
    /// What was done to the log.
    pub repairs: Vec<Repair>,
}

/// Filters through the warm-up, and simulates from there. `places` are those of the log's rows in the record.
pub(crate) fn predict(
    system: &System,
    estimate: &Estimate,
    (log, record, places): (&Log, Record, &[f64]),
    warmup: usize,
) -> Result<Prediction, FitError> {
    if warmup > places.len() {
        return Err(FitError::LongWarmup { warmup, rows: places.len() });
    }
    let (outputs, rows) = (system.outputs(), record.rows());
    let unseen = |output: &usize| warmup > 0 && record.outputs.column(*output).all(f64::is_nan);
    if (0..outputs).all(|output| unseen(&output)) {
        return Err(FitError::NoWarmup { output: record.output_names[0].clone(), warmup });
    }
    let seen =
        (0..rows).rfind(|&row| record.outputs.row(row).iter().any(|value| !value.is_nan())).map_or(0, |last| last + 1);
    let path = simulate(system, estimate, &record, 0..rows, seen);
    let (path, mut values) = (Series::new(outputs, path), Vec::with_capacity(places.len() * outputs));
    for (&place, &line) in places.iter().zip(&log.lines) {
        let [before, after] = [place.floor(), place.ceil()].map(|row| path.row(Ord::min(row as usize, rows - 1)));
        for (output, (before, after)) in before.iter().zip(after).enumerate() {
            let change = if system.angles[output] { (after - before).wrap() } else { after - before };
            values.push(before + place.fract() * change);
        }
        if values[values.len() - outputs..].iter().any(|value| !value.is_finite()) {
            return Err(FitError::Diverged { log: log.name.clone(), line });
        }
    }
    Ok(Prediction { names: record.output_names, outputs: Series::new(outputs, values), repairs: record.repairs })
}

/// The outputs, row after row, of a run that is filtered through its first `seen` rows and then given only the inputs.
pub(crate) fn simulate(
    system: &System,
    estimate: &Estimate,
    record: &Record,
    rows: Range<usize>,
    seen: usize,
) -> Vec<f64> {
    let (outputs, free) = (system.outputs(), rows.end.min(rows.start + seen));
    let (mut filter, mut path) = (estimate.filter(system), Vec::with_capacity(rows.len() * outputs));
    for row in rows.start..free {
        filter.observe(record, row);
        path.extend_from_slice(filter.advance(record, row));
    }
    let (mut state, mut machine) = (filter.state.as_slice().to_vec(), Machine::<f64>::new(&system.tape));
    for row in free..rows.end {
        let results = machine.run(&[&state, record.inputs.row(row)]);
        path.extend_from_slice(&results[..outputs]);
        state.copy_from_slice(&results[outputs..]);
    }
    path
}
