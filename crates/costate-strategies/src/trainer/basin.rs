//! The neighbourhood of rest in which the LQR can be trusted, and in which the actor hands over to it.

use std::sync::Arc;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Layer, Number, Pack, Tape, Var};
use nalgebra::DMatrix;

use super::environment::Runs;

/// The errors `z` with `|W z| ≤ 1`. On an unstable plant with a weak actuator it is long and very thin.
#[derive(Clone, Debug)]
pub struct Basin {
    /// `W`.
    pub squeeze: DMatrix<f64>,
    /// Its inverse.
    pub stretch: DMatrix<f64>,
    /// The LQR's cost from its edge.
    pub level: f64,
    /// The LQR.
    pub law: Tape,
}

impl Basin {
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
