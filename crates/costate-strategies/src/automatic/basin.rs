//! Measuring the neighbourhood of rest in which the LQR can be trusted.

use costate_autodiff::{LANES, random};
use nalgebra::{DMatrix, DVector};

use super::rollout::Ending;
use super::setup::Setup;
use crate::trainer::{Basin, Runs};

/// Levels are tried over this many factors of ten, below that of a state one scale from rest in each coordinate.
const DECADES: f64 = 4.0;
const BLOCKS: usize = 3;
/// The radius of a small basin, in typical sizes.
const SMALL: f64 = 0.04;

/// A small ball, if the LQR brings runs home from it whatever the references. An actor learns little so near rest.
pub(super) fn small(setup: &Setup<'_>) -> Option<Basin> {
    let (design, sizes) = (setup.design, DVector::from_column_slice(&setup.calibration.sizes) * SMALL);
    let (squeeze, stretch) = (DMatrix::from_diagonal(&sizes.map(f64::recip)), DMatrix::from_diagonal(&sizes));
    let basin = Basin { squeeze, stretch, level: 0.0, law: design.linear_law() };
    let ends = try_out(&basin, setup, |_| 1.0, Ending::new(2 * setup.calibration.horizon, 0.002));
    ends.iter().all(|&distance| distance < 0.005).then_some(basin)
}

/// A level set of the LQR's value, at `hand_over` times the lowest level from which the clipped LQR loses a run.
pub(super) fn largest(setup: &Setup<'_>, hand_over: f64) -> Basin {
    let design = setup.design;
    let size = design.layout().errors;
    let mut value = design.linearised().costate.columns(0, size) * 0.5;
    let top = value.trace().max(1e-9);
    value += DMatrix::identity(size, size) * (1e-6 * top);
    let factor = value.cholesky().map_or_else(|| DMatrix::identity(size, size), |factor| factor.l().transpose());
    let squeeze = factor / top.sqrt();
    let stretch = squeeze.clone().try_inverse().unwrap_or_else(|| squeeze.clone());
    let mut basin = Basin { squeeze, stretch, level: top, law: design.linear_law() };

    let radius = |run: usize| 10_f64.powf(-0.5 * DECADES * run as f64 / (BLOCKS * LANES) as f64);
    let ends = try_out(&basin, setup, radius, Ending::new(setup.calibration.horizon / 2, 0.02));
    let safe =
        ends.iter().rposition(|&distance| distance > setup.calibration.held).map_or(1.0, radius) * hand_over.sqrt();
    basin.squeeze /= safe;
    basin.stretch *= safe;
    basin.level *= safe * safe;
    basin
}

/// How far from rest the LQR leaves runs that start at the given radii.
fn try_out(basin: &Basin, setup: &Setup<'_>, radius: impl Fn(usize) -> f64, ending: Ending) -> Vec<f64> {
    let (mut rollout, mut runs) = (setup.rollout(&basin.law), Runs::new(setup.design.layout()));
    let (mut starts, mut rng) = (setup.starts.clone(), random::stream(setup.options.seed, 1));
    let run = |block: usize| {
        starts.draw(&mut runs, 0..LANES, 0.7, &mut rng);
        (0..LANES).for_each(|lane| basin.place(&mut runs, lane, radius(block * LANES + lane), &mut rng));
        rollout.run(&runs, ending, &mut rng, |_, _, _| {}).distance.0.map(f64::from)
    };
    (0..BLOCKS).flat_map(run).collect()
}
