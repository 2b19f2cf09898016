//! The size against which each state's errors are judged.

use costate_autodiff::{Number, random};
use costate_plants::{Problem, State};
use nalgebra::DMatrix;

use super::enlarged::Enlarged;
use super::{Coordinate, Linearised, RestPoint, Source};

/// Runs of the LQR in which swings are measured.
const STARTS: usize = 16;

/// Half the start range, but at least a tenth of the way to rest.
pub(super) fn first(problem: &Problem, rest: &RestPoint) -> Vec<f64> {
    let scale = |(state, resting): (&State, &f64)| {
        let way = state.wrapped(state.start.middle() - resting);
        let scale = state.start.radius().max(0.1 * way.abs());
        if scale.is_normal() { scale } else { state.start.scale() }
    };
    problem.states.iter().zip(&rest.state).map(scale).collect()
}

/// Gives each state that starts at one point the size of its largest swing under the LQR.
pub(super) fn refine(plant: &Enlarged, linearised: &Linearised, scales: &mut [f64]) {
    let state_of = |coordinate: &Coordinate| match coordinate.source {
        Source::State(index) if !coordinate.free => Some(index),
        _ => None,
    };
    let states: Vec<Option<usize>> = plant.frame.coordinates.iter().map(state_of).collect();
    let is_point = |state: usize| plant.problem.states[state].start.radius() == 0.0;
    if !states.iter().flatten().any(|&state| is_point(state)) {
        return;
    }
    let mut rng = random::stream(0, 4);
    let starts = (0..STARTS).map(|_| {
        let reference: Vec<f64> = plant.problem.references.iter().map(|it| it.range.draw(&mut rng)).collect();
        let rest = plant.frame.rest.evaluate(&reference);
        let error = |(state, coordinate): (&Option<usize>, &Coordinate)| {
            let error = state.map_or(0.0, |state| plant.problem.states[state].start.draw(&mut rng) - rest[state]);
            if coordinate.angle { error.wrap() } else { error / coordinate.unit }
        };
        states.iter().zip(&plant.frame.coordinates).map(error).collect::<Vec<_>>()
    });
    let starts = DMatrix::from_vec(states.len(), STARTS, starts.flatten().collect());
    let (mut power, mut peaks) = (linearised.closed_loop.clone(), starts.abs());
    for _ in 0..=plant.problem.horizon.ilog2() {
        (peaks, power) = (peaks.sup(&(&power * &starts).abs()), &power * &power);
    }
    for (index, state) in states.iter().enumerate().filter_map(|(index, state)| Some((index, (*state)?))) {
        let swing = peaks.row(index).max() * plant.frame.coordinates[index].unit;
        if is_point(state) && swing > 1e-9 * scales[state] {
            scales[state] = swing;
        }
    }
}

/// Each scale, or half the way that its state's rest point travels over the references' ranges if that is more.
pub(super) fn spans(plant: &Enlarged, scales: &[f64]) -> Vec<f64> {
    let rests: Vec<_> = plant.problem.outer_references().iter().map(|it| plant.frame.rest.evaluate(it)).collect();
    let span = |(index, &scale): (usize, &f64)| {
        let values = rests.iter().map(|rest| rest[index]);
        scale.max(0.5 * (values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)))
    };
    scales.iter().enumerate().map(span).collect()
}
