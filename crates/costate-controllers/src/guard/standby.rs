//! The set-point to hold until a good one has been told: the one at which the plant is already.

use costate_autodiff::{Number, Tape};
use nalgebra::DMatrix;

use crate::design::Design;

/// Rest points tried along each reference's range.
const POINTS: usize = 9;
/// A reading that moves by less than this share of its size over all rest points tells nothing of the references.
const STILL: f64 = 1e-5;
/// Keeps readings that move nearly together from being played against each other.
const RIDGE: f64 = 1e-4;

/// From the readings to the references whose rest point reads most like them, for
/// [`Controller::standby`](crate::Controller::standby). Nothing, if the problem has no references.
///
/// It is the ridge regression of the references on the readings at rest. So a reference that no reading follows, as a
/// measured load, is at the middle of its range.
pub fn standby(design: &Design) -> Option<Tape> {
    let (problem, middle) = (design.problem(), design.problem().middle_references());
    if middle.is_empty() {
        return None;
    }
    let sensors = problem.sensors();
    let readings_at = |reference: &[f64]| {
        let (state, control) = design.mapped_rest(0.0, reference);
        if problem.measurements.is_empty() {
            state
        } else {
            sensors.evaluate(&problem.point(&state, &control, reference))
        }
    };
    let moves = DMatrix::from_fn(POINTS * middle.len(), middle.len(), |row, axis| {
        let share = 2.0 * (row % POINTS) as f64 / (POINTS - 1) as f64 - 1.0;
        if row / POINTS == axis { share * problem.references[axis].range.radius() } else { 0.0 }
    });
    let read = |row: usize| readings_at(&moves.row(row).iter().zip(&middle).map(|(a, b)| a + b).collect::<Vec<_>>());
    let rows: Vec<_> = (0..moves.nrows()).map(read).collect();
    let mut readings = DMatrix::from_fn(rows.len(), rows[0].len(), |row, sensor| rows[row][sensor]);

    let (mut means, mut weights) = (Vec::new(), Vec::new());
    for (sensor, mut column) in readings.column_iter_mut().enumerate() {
        let mean = column.mean();
        column.add_scalar_mut(-mean);
        let scale = if problem.measurements.is_empty() { design.scales()[sensor] } else { 0.0 };
        let telling = column.amax() > STILL * mean.abs().max(scale).max(STILL) && column.norm().is_finite();
        let weight = if telling { column.norm().recip() } else { 0.0 };
        column.apply(|entry| *entry = (*entry * weight).finite_or(0.0));
        means.push(mean);
        weights.push(weight);
    }
    let normal = readings.tr_mul(&readings) + DMatrix::identity(means.len(), means.len()) * RIDGE;
    let slopes = normal.cholesky()?.solve(&readings.tr_mul(&moves));

    Some(Tape::trace(means.len(), |graph, seen| {
        let term = |sensor: usize, axis: usize| {
            let off = seen[sensor] - means[sensor];
            let off = if problem.measurements.is_empty() { problem.states[sensor].wrapped(off) } else { off };
            off * (weights[sensor] * slopes[(sensor, axis)])
        };
        let reference = |axis: usize| graph.sum((0..seen.len()).map(|sensor| term(sensor, axis))) + middle[axis];
        (0..middle.len()).map(reference).collect()
    }))
}
