//! The few ways in which the true plant may differ from a model that matter most to a controller.
//!
//! What matters is the relative error of the frequency response. The largest such error gives the first deviation, the
//! largest that is independent of it the second, and so on: a pivoted Cholesky factor of their covariance.

use nalgebra::{Complex, DMatrix, DVector};

use super::candidate::Candidate;
use super::modes::{complex, resolvent};
use crate::model::Deviation;
use crate::summary::Summary;

/// The standard errors that a controller must allow for.
const CONFIDENCE: f64 = 3.0;
/// The most deviations, and the relative error below which one is left to the margins of the loop.
const MOST_DEVIATIONS: usize = 3;
const HARMLESS: f64 = 0.1;
/// The frequencies, in radians per pace of the log. The first few are those at which the plant does most.
const FREQUENCIES: [f64; 12] = [0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 14.0, 25.0, 50.0];
const MAIN: usize = 6;
/// A response below this share of the main one is too weak for a loop to rest on.
const WEAK: f64 = 0.05;

/// The deviations at full size; and per input, the relative error of its effect where that is known best.
pub(super) fn rivals(
    candidate: &Candidate,
    summary: &Summary,
    deviations: &[Deviation],
) -> Option<(Vec<Deviation>, Vec<f64>)> {
    let ((a, b), outputs, spreads) = (candidate.linearised(), candidate.outputs(), candidate.input_spreads());
    let (states, inputs, pace) = (a.nrows(), b.ncols(), summary.pace[1] as f64);
    let scaled = |response: DMatrix<Complex<f64>>| {
        DMatrix::from_fn(outputs, inputs, |output, input| {
            response[(output, input)] * spreads[input] / summary.spreads[output]
        })
    };
    let at = |frequency: f64| resolvent(&a, Complex::new(frequency.cos(), frequency.sin()));
    let main = scaled(at(1.0 / pace)? * complex(&b)).norm();

    let (mut rows, mut main_rows, mut vagueness) = (Vec::new(), 0, vec![f64::INFINITY; inputs]);
    for (index, frequency) in FREQUENCIES.into_iter().map(|it| it / pace).enumerate().filter(|(_, it)| *it < 2.5) {
        let resolvent = at(frequency)?;
        let motion = &resolvent * complex(&b);
        let response = scaled(motion.clone());
        let change = |Deviation { direct, delays }: &Deviation| {
            let part = |first: usize, count: usize| complex(&direct.columns(first, count).into_owned());
            let late = response.map_with_location(|_, input, it| it * Complex::new(0.0, -frequency * delays[input]));
            scaled(resolvent.rows(0, outputs) * (part(0, states) * &motion + part(states, inputs))) + late
        };
        let changes: Vec<_> = deviations.iter().map(change).collect();
        for (input, vagueness) in vagueness.iter_mut().enumerate() {
            let weight = CONFIDENCE / (response.column(input).norm() + WEAK * main);
            let variance: f64 = changes.iter().map(|change| change.column(input).norm_squared()).sum();
            let effect = response.column(input).norm() + WEAK * response.norm();
            *vagueness = vagueness.min(CONFIDENCE * variance.sqrt() / effect);
            for (output, part) in (0..outputs).flat_map(|output| [(output, 0), (output, 1)]) {
                let entry =
                    |change: &DMatrix<Complex<f64>>| [change[(output, input)].re, change[(output, input)].im][part];
                rows.push(DVector::from_iterator(changes.len(), changes.iter().map(|it| weight * entry(it))));
            }
        }
        main_rows = if index < MAIN { rows.len() } else { main_rows };
    }

    let mut found = Vec::new();
    for count in 0..MOST_DEVIATIONS {
        let largest = |rows: &[DVector<f64>]| {
            rows.iter()
                .max_by(|a, b| a.norm().total_cmp(&b.norm()))
                .filter(|row| row.norm() > HARMLESS)
                .map(DVector::normalize)
        };
        // Errors at high frequencies are the larger, and must not crowd out that of the gain.
        let Some(direction) = largest(&rows[..if count == 0 { main_rows } else { 0 }]).or_else(|| largest(&rows))
        else {
            break;
        };
        rows.iter_mut().for_each(|row| row.axpy(-row.dot(&direction), &direction, 1.0));
        let mut sum = Deviation::zero(states, inputs);
        for (deviation, share) in deviations.iter().zip(&direction) {
            sum.direct += &deviation.direct * (CONFIDENCE * share);
            sum.delays += &deviation.delays * (CONFIDENCE * share);
        }
        found.push(sum);
    }
    Some((found, vagueness))
}
