//! The neighbourhood of rest in which the LQR can be trusted: a level set of its own value.

use std::sync::Arc;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Layer, Machine, Number, Pack, Tape, Var};
use costate_controllers::design::Design;
use nalgebra::DMatrix;

use super::Batch;
use super::starts::{Runs, Starts};
use super::trial::Trial;

/// Levels are tried over this many factors of ten, below that of a state one scale from rest in each coordinate.
const DECADES: f64 = 4.0;
const BLOCKS: usize = 3;

/// The errors `z` with `|W z| ≤ 1`. On an unstable plant with a weak actuator it is long and very thin.
#[derive(Clone, Debug)]
pub(super) struct Basin {
    /// `W`, and its inverse.
    squeeze: DMatrix<f64>,
    stretch: DMatrix<f64>,
    /// The LQR's cost from its edge.
    pub level: f64,
    /// The LQR.
    pub law: Tape,
}

impl Basin {
    /// Finds the lowest level from which the clipped LQR loses a run, and puts the edge at `hand_over` times that.
    pub fn new(design: &Design, step: &Machine<Batch>, starts: &mut Starts, seed: u64, hand_over: f64) -> Self {
        let size = design.layout().errors;
        let mut value = design.linearised().costate.columns(0, size) * 0.5;
        let top = value.trace().max(1e-9);
        value += DMatrix::identity(size, size) * (1e-6 * top);
        let factor = value.cholesky().map_or_else(|| DMatrix::identity(size, size), |factor| factor.l().transpose());
        let squeeze = factor / top.sqrt();
        let stretch = squeeze.clone().try_inverse().unwrap_or_else(|| squeeze.clone());
        let mut basin = Self { squeeze, stretch, level: top, law: design.linear_law() };

        let (mut trial, mut runs) = (Trial::new(design, &basin.law, step.clone()), Runs::new(design));
        let radius = |run: usize| 10_f64.powf(-0.5 * DECADES * run as f64 / (BLOCKS * LANES) as f64);
        let (mut rng, mut safe) = (random::stream(seed, 1), 1.0);
        for first in (0..BLOCKS).map(|block| block * LANES) {
            starts.draw(&mut runs, 0..LANES, 0.0, &mut rng);
            (0..LANES).for_each(|lane| basin.place(&mut runs, lane, radius(first + lane), &mut rng));
            let ends = trial.run(&runs, (design.problem().horizon / 2, 0.02), &mut rng, |_, _, _| {}).distance;
            let tolerated = if design.rests() { 0.3 } else { 10.0 };
            safe = (0..LANES).rfind(|&lane| ends.lane(lane) > tolerated).map_or(safe, |lane| radius(first + lane));
        }
        safe *= hand_over.sqrt();
        basin.squeeze /= safe;
        basin.stretch *= safe;
        basin.level *= safe * safe;
        basin
    }

    /// Moves one run to a random point at `|W z| = radius`.
    pub fn place(&self, runs: &mut Runs, lane: usize, radius: f64, rng: &mut Stream) {
        let mut length = 0.0;
        runs.errors.iter_mut().for_each(|error| error.set_lane(lane, 0.0));
        for axis in self.stretch.column_iter() {
            let draw = random::normal(rng);
            length += draw * draw;
            runs.errors.iter_mut().zip(&axis).for_each(|(error, along)| error.0[lane] += (draw * along) as f32);
        }
        runs.errors.iter_mut().for_each(|error| error.0[lane] *= (radius / length.sqrt()) as f32);
    }

    /// `|W z|²`.
    pub fn depth<'g>(&self, errors: &[Var<'g>]) -> Var<'g> {
        let layer = Arc::new(Layer::linear(self.squeeze.shape(), |row, column| self.squeeze[(row, column)]));
        errors[0].graph().sum(Var::dense(&layer, errors).into_iter().map(Var::square))
    }
}
