//! A contest between two adaptive controllers on changed plants.

use costate_autodiff::{LANES, Number, random};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use rayon::prelude::*;

use super::drift::Drift;

const RUNS: usize = 128;
/// No run counts for more than this logarithm of a ratio of costs; a lost one counts so much.
const LARGEST_GAIN: f64 = 1.0;

/// The mean logarithm of the first controller's cost over the second's, in a second run on each changed plant.
pub(super) fn gain(design: &Design, drift: &Drift, controllers: [&Controller; 2], seed: u64) -> f64 {
    let (problem, mut rng) = (&drift.problem, random::stream(seed, 8));
    let draw = |run: usize| {
        let mut change = vec![0.0; drift.drifting.len()];
        change[run % drift.drifting.len()] = random::uniform(&mut rng, -1.5, 1.5);
        let state: Vec<f64> = problem.states.iter().map(|state| state.start.draw(&mut rng)).collect();
        let reference: Vec<f64> = problem.references.iter().map(|reference| reference.range.draw(&mut rng)).collect();
        let rest_control = design.rest_map().evaluate(&reference).split_off(state.len());
        Start { state, reference, parameter: drift.parameters(&change), rest_control }
    };
    let starts: Vec<Start> = (0..RUNS).map(draw).collect();
    let [first, second] = controllers.map(|controller| {
        let system = ClosedLoop::varying(problem, &drift.sampled, controller, |_| true).expect("made for this problem");
        let costs = |(stream, starts): (usize, &[Start])| {
            let mut block = system.block(starts, &Conditions { seed, ..Conditions::default() }, stream as u64);
            block.advance(problem.horizon / 2);
            block.restart(starts);
            block.advance(problem.horizon);
            block.total_cost().0.map(|cost| cost.finite_or(1e300))
        };
        starts.par_chunks(LANES).enumerate().flat_map_iter(costs).collect::<Vec<f64>>()
    });
    // This is the logarithm of the ratio where that is near one, and also serves for costs below zero.
    let gain = |(a, b): (&f64, &f64)| {
        (2.0 * (a - b) / (a.abs() + b.abs() + f64::MIN_POSITIVE)).clamp(-LARGEST_GAIN, LARGEST_GAIN)
    };
    first.iter().zip(&second).map(gain).sum::<f64>() / RUNS as f64
}
