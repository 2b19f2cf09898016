//! Short runs of the clipped LQR, which give every scale that training needs, and show whether the LQR is a fair start.

use costate_autodiff::{LANES, Machine, Number, Pack, random};
use costate_controllers::design::{Coordinate, Design, Source};

use super::Batch;
use super::starts::{Runs, Starts};
use super::trial::Trial;

const BLOCKS: usize = 2;
/// Steps of a window at which the critic is consulted, and over one and a half of which sizes are measured.
const WINDOW: usize = 16;
/// At most about this many steps of each run are kept.
const KEPT: usize = 256;
/// A run this many scales from rest is no guide to sizes.
const ASTRAY: f64 = 30.0;

#[derive(Clone, Debug)]
pub(super) struct Pilot {
    /// The share of runs that the LQR does not bring near rest.
    pub lost: f64,
    /// Steps that count as one, where the plant is sampled much faster than it moves.
    pub stride: usize,
    /// The typical size of each coordinate, of each command, and of the cost of a step.
    pub sizes: Vec<f64>,
    pub commands: Vec<f64>,
    pub cost: f64,
}

/// The kept steps of sixteen runs, each with its errors, its commands and its cost.
struct Record {
    steps: Vec<Batch>,
    settled: [bool; LANES],
}

impl Pilot {
    pub fn new(design: &Design, step: &Machine<Batch>, starts: &mut Starts, seed: u64) -> Self {
        let (layout, horizon) = (design.layout(), design.problem().horizon);
        let (width, every) = (layout.errors + layout.controls + 1, horizon.div_ceil(KEPT));
        let (mut trial, mut runs) = (Trial::new(design, &design.linear_law(), step.clone()), Runs::new(design));
        let (rests, mut rng) = (design.rests(), random::stream(seed, 0));
        let judge = trial.judge.clone();
        let records = [(); BLOCKS].map(|()| {
            starts.draw(&mut runs, 0..LANES, 0.0, &mut rng);
            let mut steps = Vec::with_capacity(width * (KEPT + 1));
            let outcome =
                trial.run(&runs, (horizon, if rests { 0.05 } else { 0.0 }), &mut rng, |count, errors, outputs| {
                    if count % every == 0 {
                        let (far, unknown) = (judge.distance(errors), Batch::splat(f64::NAN));
                        let entries = errors.iter().chain(&outputs[layout.given()]).chain([&outputs[layout.cost()]]);
                        steps.extend(entries.map(|&entry| far.if_less(Batch::splat(ASTRAY), entry, unknown)));
                    }
                });
            Record { steps, settled: outcome.distance.0.map(|distance| distance < if rests { 0.5 } else { 10.0 }) }
        });

        let settled = records.iter().flat_map(|record| record.settled).filter(|&settled| settled).count();
        let lost = 1.0 - settled as f64 / (BLOCKS * LANES) as f64;
        // Runs that fall tell nothing about a controller that will not let them, unless nearly all do.
        let samples = |entry: usize, span: usize| {
            records.iter().flat_map(move |Record { steps, settled }| {
                let lanes = (0..LANES).filter(move |&lane| settled[lane] || lost > 0.5);
                let steps = steps.chunks_exact(width).take(span).enumerate();
                steps
                    .flat_map(move |(count, step)| lanes.clone().map(move |lane| (count, step[entry].lane(lane).abs())))
            })
        };
        let costs = samples(width - 1, usize::MAX)
            .filter(|(_, cost)| cost.is_finite())
            .fold((0.0, 0.0), |(timed, all), (count, cost)| (timed + count as f64 * cost, all + cost));
        let duration = if rests && layout.uncertain == 0 && lost <= 0.5 {
            every as f64 * costs.0 / costs.1
        } else {
            horizon as f64 / 12.0
        };
        // A window must outlast the longest delay, or no command would be seen to act.
        let delay = design.problem().controls.iter().map(|control| control.delay).max().unwrap_or(0);
        let stride = ((duration / WINDOW as f64) as usize)
            .clamp(1, horizon.div_ceil(WINDOW))
            .max((3 * delay).div_ceil(2 * WINDOW));

        let typical = |entry: usize, share: f64| {
            let sizes = samples(entry, (3 * WINDOW * stride / 2).div_ceil(every)).map(|(_, size)| size);
            let mut sizes: Vec<f64> = sizes.filter(|size| size.is_finite()).collect();
            let rank = (share * sizes.len() as f64) as usize;
            let size = if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(rank, f64::total_cmp).1 };
            let largest = sizes.into_iter().fold(0.0, f64::max);
            // A state that dies away at once is still as large as its start for a step.
            if largest > 1e-12 {
                size.max(if lost > 0.5 { 0.0 } else { 0.1 * largest }).max(1e-6 * largest)
            } else {
                1.0
            }
        };
        let commands: Vec<f64> = (layout.errors..width - 1).map(|entry| typical(entry, 0.9)).collect();
        let size = |(entry, coordinate): (usize, &Coordinate)| match coordinate.source {
            Source::State(_) => typical(entry, 0.8),
            Source::Command { control, .. } => commands[control],
        };
        let sizes = design.coordinates().iter().enumerate().map(size).collect();
        Self { lost, stride, sizes, commands, cost: typical(width - 1, 0.7) }
    }
}
