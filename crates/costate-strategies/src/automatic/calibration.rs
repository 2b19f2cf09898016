//! Short runs of the clipped LQR, which give every scale that training needs, and show whether the LQR is a fair start.

use costate_autodiff::{LANES, Machine, Number, Pack, random};
use costate_controllers::design::{Coordinate, Design, Source};
use costate_critics::riccati;

use super::rollout::{Ending, Rollout};
use super::starts::Starts;
use crate::trainer::{Batch, Runs};

const BLOCKS: usize = 2;
/// Steps of a window at which the critic is consulted, and over one and a half of which sizes are measured.
const WINDOW: usize = 16;
/// At most about this many steps of each run are kept.
const KEPT: usize = 256;
/// A run this many spans from rest is no guide to sizes.
const ASTRAY: f64 = 30.0;
/// In scales from rest, the least and the most within which a run counts as held.
const HELD: (f64, f64) = (0.3, 10.0);
/// A share of lost runs.
const MANY: f64 = 0.25;
/// A horizon up to this is taken at its word.
const PLAUSIBLE_HORIZON: usize = 1500;
/// What a window may keep of the plant's steps: 16 MB.
const MOST_PACKS: usize = 250_000;

#[derive(Clone, Debug)]
pub(super) struct Calibration {
    /// The share of runs that the LQR does not bring near rest.
    pub lost: f64,
    /// In scales: a run further from rest has not been caught. Noise, moving references and uncertainty widen it.
    pub held: f64,
    /// The steps in which runs can be expected to settle.
    pub horizon: usize,
    /// Steps that count as one, where the plant is sampled much faster than it moves.
    pub stride: usize,
    /// The typical size of each coordinate, of each command, and of the cost of a step.
    pub sizes: Vec<f64>,
    pub commands: Vec<f64>,
    pub cost: f64,
}

/// The kept steps of the calibration runs, each with its errors, its commands and its cost.
struct Samples {
    /// Per block, its steps and which of its runs settled.
    blocks: [(Vec<Batch>, [bool; LANES]); BLOCKS],
    /// Entries in a step, and steps from one that is kept to the next.
    width: usize,
    every: usize,
    lost: f64,
}

impl Calibration {
    pub fn new(design: &Design, step: &Machine<Batch>, starts: &mut Starts, seed: u64) -> Self {
        let (layout, horizon) = (design.layout(), useful_horizon(design));
        let mut rollout = Rollout::new(design, &design.linear_law(), step.clone(), HELD.0);
        if !design.rests() || layout.uncertain > 0 {
            rollout.held = stirring(design, horizon, &mut rollout, starts.clone(), seed);
        }
        let (held, kept) = (rollout.held, Samples::new(design, horizon, rollout, starts, seed));
        let (lost, cost) = (kept.lost, kept.width - 1);

        let costs = kept.sizes(cost, horizon);
        let (timed, all) =
            costs.fold((0.0, 0.0), |(timed, all), (time, cost)| (timed + time as f64 * cost, all + cost));
        let dies_away = design.rests() && layout.uncertain == 0 && lost <= MANY;
        let duration = if dies_away { timed / all } else { horizon as f64 / 12.0 };
        // Runs that linger, as in another well, are no reason to overlook how fast the plant moves.
        let duration =
            if duration < 2.0 * WINDOW as f64 { duration } else { duration.min(4.0 * linear_duration(design)) };
        // A window must outlast the longest delay, or no command would be seen to act.
        let delay = design.problem().controls.iter().map(|control| control.delay).max().unwrap_or(0) - design.lead();
        let longest = (MOST_PACKS / (WINDOW * step.outputs().len().max(128))).max(1);
        let stride = ((duration / WINDOW as f64) as usize).max((3 * delay).div_ceil(2 * WINDOW)).clamp(1, longest);

        let typical = |entry: usize, share: f64| kept.typical(entry, share, 3 * WINDOW * stride / 2);
        let commands: Vec<f64> = (layout.errors..cost).map(|entry| typical(entry, 0.9)).collect();
        let size = |(entry, coordinate): (usize, &Coordinate)| match coordinate.source {
            Source::State(_) => typical(entry, 0.8),
            Source::Command { control, .. } => commands[control],
        };
        let sizes = design.coordinates().iter().enumerate().map(size).collect();
        Self { lost, held, horizon, stride, sizes, commands, cost: typical(cost, 0.7) }
    }

    /// The same, counted in steps that are `hold` times as long.
    pub fn coarsened(self, hold: usize) -> Self {
        Self { horizon: self.horizon.div_ceil(hold), stride: self.stride / hold, cost: self.cost * hold as f64, ..self }
    }
}

/// How far from rest a plant that does not stay there may be, judging by runs that begin there.
fn stirring(design: &Design, horizon: usize, rollout: &mut Rollout, mut starts: Starts, seed: u64) -> f64 {
    let (mut runs, mut rng, metric) = (Runs::new(design.layout()), random::stream(seed, 3), rollout.metric.clone());
    starts.draw(&mut runs, 0..LANES, 0.0, &mut rng);
    let resting = runs.errors.iter_mut().zip(design.coordinates()).filter(|(_, coordinate)| !coordinate.free);
    resting.for_each(|(error, _)| *error = Batch::splat(0.0));
    let mut furthest = Batch::splat(0.0);
    rollout.run(&runs, Ending::new(horizon, 0.0), &mut rng, |_, inputs, _| {
        furthest = furthest.max(metric.distance(inputs))
    });
    (2.0 * f64::from(furthest.0.into_iter().fold(0.0, f32::max))).clamp(HELD.0, HELD.1)
}

/// The problem's horizon, unless that is so generous that it says nothing about the plant.
fn useful_horizon(design: &Design) -> usize {
    match design.problem().horizon {
        horizon if horizon <= PLAUSIBLE_HORIZON => horizon,
        horizon => horizon.min(PLAUSIBLE_HORIZON.max((200.0 * linear_duration(design)) as usize)),
    }
}

/// The mean number of steps before the LQR's cost falls due, near rest.
fn linear_duration(design: &Design) -> f64 {
    let (linear, errors) = (design.linearised(), design.layout().errors);
    let value = linear.costate.columns(0, errors).into_owned();
    riccati::lyapunov(&linear.closed_loop, value.clone()).map_or(f64::INFINITY, |sum| sum.trace() / value.trace())
}

impl Samples {
    fn new(design: &Design, horizon: usize, mut rollout: Rollout, starts: &mut Starts, seed: u64) -> Self {
        let (layout, metric, mut runs, mut rng) =
            (design.layout(), rollout.metric.clone(), Runs::new(design.layout()), random::stream(seed, 0));
        let (width, every) = (layout.errors + layout.controls + 1, horizon.div_ceil(KEPT));
        let (near, tolerated) = if design.rests() { (0.05, 0.15) } else { (0.0, rollout.held) };
        let blocks = [(); BLOCKS].map(|()| {
            starts.draw(&mut runs, 0..LANES, 0.0, &mut rng);
            let mut steps = Vec::with_capacity(width * (KEPT + 1));
            let outcome = rollout.run(&runs, Ending::new(horizon, near), &mut rng, |count, inputs, outputs| {
                if count % every == 0 {
                    let errors = &inputs[..layout.errors];
                    let (far, unknown) =
                        (metric.distance(errors).max(metric.distance(outputs)), Batch::splat(f64::NAN));
                    let entries = errors.iter().chain(&outputs[layout.given()]).chain([&outputs[layout.cost()]]);
                    steps.extend(entries.map(|&entry| far.if_less(Batch::splat(ASTRAY * metric.span), entry, unknown)));
                }
            });
            (steps, outcome.distance.0.map(|distance| f64::from(distance) < tolerated))
        });
        let settled = blocks.iter().flat_map(|(_, settled)| settled).filter(|&&settled| settled).count();
        Self { blocks, width, every, lost: 1.0 - settled as f64 / (BLOCKS * LANES) as f64 }
    }

    /// The sizes of an entry in the first `span` steps, each with its time.
    fn sizes(&self, entry: usize, span: usize) -> impl Iterator<Item = (usize, f64)> {
        let sizes = self.blocks.iter().flat_map(move |(steps, settled)| {
            // Runs that fall tell nothing about a controller that will not let them, unless so many do that the
            // others are only the easy ones.
            let lanes = (0..LANES).filter(move |&lane| settled[lane] || self.lost > MANY);
            let steps = (0..span).step_by(self.every).zip(steps.chunks_exact(self.width));
            steps.flat_map(move |(time, step)| lanes.clone().map(move |lane| (time, step[entry].lane(lane).abs())))
        });
        sizes.filter(|(_, size)| size.is_finite())
    }

    /// The size that a `share` of those stay within; or one, if the entry never moves.
    fn typical(&self, entry: usize, share: f64, span: usize) -> f64 {
        let mut sizes: Vec<f64> = self.sizes(entry, span).map(|(_, size)| size).collect();
        let (largest, rank) = (sizes.iter().copied().fold(0.0, f64::max), (share * sizes.len() as f64) as usize);
        if largest < 1e-12 {
            return 1.0;
        }
        // A state that dies away at once is still as large as its start for a step.
        sizes.select_nth_unstable_by(rank, f64::total_cmp).1.max(largest * if self.lost > MANY { 1e-6 } else { 0.1 })
    }
}
