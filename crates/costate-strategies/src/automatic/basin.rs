//! The neighbourhood of rest in which the LQR can be trusted, and in which the actor hands over to it.

use std::sync::Arc;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Layer, Number, Pack, Tape, Var};
use nalgebra::{DMatrix, DVector};

use super::search::Search;
use super::starts::Runs;
use super::trial::{Ending, Trial};

/// Levels are tried over this many factors of ten, below that of a state one scale from rest in each coordinate.
const DECADES: f64 = 4.0;
const BLOCKS: usize = 3;
/// The radius of a small basin, in typical sizes.
const SMALL: f64 = 0.04;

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
    /// A small ball, if the LQR brings runs home from it whatever the references. An actor learns little so near rest.
    pub fn small(search: &Search<'_>) -> Option<Self> {
        let (design, sizes) = (search.design, DVector::from_column_slice(&search.pilot.sizes) * SMALL);
        let (squeeze, stretch) = (DMatrix::from_diagonal(&sizes.map(f64::recip)), DMatrix::from_diagonal(&sizes));
        let basin = Self { squeeze, stretch, level: 0.0, law: design.linear_law() };
        let ends = basin.try_out(search, |_| 1.0, Ending::new(2 * search.pilot.horizon, 0.002));
        ends.iter().all(|&distance| distance < 0.005).then_some(basin)
    }

    /// A level set of the LQR's value, at `hand_over` times the lowest level from which the clipped LQR loses a run.
    pub fn largest(search: &Search<'_>, hand_over: f64) -> Self {
        let design = search.design;
        let size = design.layout().errors;
        let mut value = design.linearised().costate.columns(0, size) * 0.5;
        let top = value.trace().max(1e-9);
        value += DMatrix::identity(size, size) * (1e-6 * top);
        let factor = value.cholesky().map_or_else(|| DMatrix::identity(size, size), |factor| factor.l().transpose());
        let squeeze = factor / top.sqrt();
        let stretch = squeeze.clone().try_inverse().unwrap_or_else(|| squeeze.clone());
        let mut basin = Self { squeeze, stretch, level: top, law: design.linear_law() };

        let radius = |run: usize| 10_f64.powf(-0.5 * DECADES * run as f64 / (BLOCKS * LANES) as f64);
        let ends = basin.try_out(search, radius, Ending::new(search.pilot.horizon / 2, 0.02));
        let safe =
            ends.iter().rposition(|&distance| distance > search.pilot.held).map_or(1.0, radius) * hand_over.sqrt();
        basin.squeeze /= safe;
        basin.stretch *= safe;
        basin.level *= safe * safe;
        basin
    }

    /// How far from rest the LQR leaves runs that start at the given radii.
    fn try_out(&self, search: &Search<'_>, radius: impl Fn(usize) -> f64, ending: Ending) -> Vec<f64> {
        let (mut trial, mut runs) =
            (Trial::new(search.design, &self.law, search.step.clone(), search.pilot.held), Runs::new(search.design));
        let (mut starts, mut rng) = (search.starts.clone(), random::stream(search.options.seed, 1));
        let run = |block: usize| {
            starts.draw(&mut runs, 0..LANES, 0.7, &mut rng);
            (0..LANES).for_each(|lane| self.place(&mut runs, lane, radius(block * LANES + lane), &mut rng));
            trial.run(&runs, ending, &mut rng, |_, _, _| {}).distance.0.map(f64::from)
        };
        (0..BLOCKS).flat_map(run).collect()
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
