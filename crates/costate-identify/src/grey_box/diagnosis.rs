//! What decides the method: whether the plant is unstable along the log, and whether errors are white.

use std::ops::Range;

use nalgebra::DVector;

use crate::Record;
use crate::shooting::{Estimate, Stage, System};
use crate::statistics::moments;

/// A window is no longer than the plant takes to amplify an error by this factor.
const MOST_GROWTH: f64 = 30.0;
/// The lags over which innovations must be uncorrelated to count as white.
const WHITE_LAGS: usize = 10;

/// The rows in which a system amplifies an error by [`MOST_GROWTH`], on average along the record.
pub(super) fn stable_rows(system: &System, record: &Record, estimate: &Estimate, spans: &[Range<usize>]) -> usize {
    let frozen = system.frozen(&estimate.parameters);
    let (mut filter, mut growth, mut rows) = (estimate.filter(&frozen), 0.0, 0.0);
    let spreads = DVector::from_fn(system.states, |state, _| estimate.belief.variance(state).sqrt());
    let mut error = DVector::from_fn(system.states, |state, _| spreads[state] / (1.0 + state as f64));
    for span in spans {
        filter.reset();
        for row in span.clone() {
            filter.pass(record, row..row + 1);
            let moved = filter.slopes() * &error;
            let size = moved.component_div(&spreads).norm();
            if size.is_normal() {
                (error, growth, rows) = (moved / size, growth + size.ln(), rows + 1.0);
            }
        }
    }
    if growth > 0.0 { (MOST_GROWTH.ln() * rows / growth) as usize } else { usize::MAX }
}

/// Whether each output's errors are uncorrelated with its earlier errors and with earlier inputs.
pub(super) fn is_white(record: &Record, stage: &Stage<'_>, system: &System) -> bool {
    let sizes = stage.errors.sizes();
    let (means, spreads) = moments(&record.inputs);
    let mut signals = vec![Vec::new(); sizes.len() + means.len()];
    stage.visit(|row, _, outputs| {
        let errors = (0..sizes.len()).map(|at| system.error(at, record.outputs.row(row)[at], outputs[at]) / sizes[at]);
        let inputs = (0..means.len()).map(|at| (record.inputs.row(row)[at] - means[at]) / spreads[at]);
        signals.iter_mut().zip(errors.chain(inputs)).for_each(|(signal, value)| signal.push(value));
    });
    let rows = signals[0].len() as f64;
    let uncorrelated = |later: &[f64], earlier: &[f64]| {
        let products = |lag: usize| later.iter().skip(lag).zip(earlier).map(|(a, b)| a * b).filter(|x| x.is_finite());
        let squares: f64 = (1..=WHITE_LAGS).map(|lag| (products(lag).sum::<f64>() / rows).powi(2)).sum();
        // Chance gives 1/rows for each lag. A constant gain on a curved plant leaves a little more.
        squares / (WHITE_LAGS as f64) < 6.0 / rows + 0.002
    };
    (0..sizes.len()).all(|output| {
        signals[sizes.len()..].iter().chain([&signals[output]]).all(|other| uncorrelated(&signals[output], other))
    })
}
