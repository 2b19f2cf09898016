//! The trainer's own check of a law, which decides whether to go on, and which attempt to keep.

use costate_autodiff::{LANES, Machine, Pack, Tape, random};
use costate_controllers::design::Design;
use rayon::prelude::*;

use super::Batch;
use super::starts::{Runs, Start, Starts};
use super::trial::Trial;

/// Far from those of the attempts.
const FIRST_STREAM: u64 = 1 << 32;

#[derive(Clone, Debug)]
pub(super) struct Check {
    /// The starts that did not settle, or broke a limit.
    pub failures: Vec<Start>,
    /// The share of runs that did not settle.
    pub lost: f64,
    /// The mean cost of the runs that settled.
    pub cost: f64,
}

impl Check {
    /// Runs `blocks` times sixteen starts, the same for every law, half of them toward the corners.
    pub fn new(
        design: &Design,
        law: &Tape,
        (step, starts): (&Machine<Batch>, &Starts),
        blocks: usize,
        seed: u64,
    ) -> Self {
        let (trial, horizon) = (Trial::new(design, law, step.clone()), design.problem().horizon);
        let rests = design.rests() && design.layout().uncertain == 0;
        let (length, tolerated) = if rests { ((3 * horizon, 0.005), 0.01) } else { ((horizon, 0.0), 10.0) };
        let run = |block: usize| {
            let (mut runs, mut rng) = (Runs::new(design), random::stream(seed, FIRST_STREAM + block as u64));
            starts.clone().draw(&mut runs, 0..LANES, 0.5, &mut rng);
            let outcome = trial.clone().run(&runs, length, &mut rng, |_, _, _| {});
            let judged = |lane| {
                let settled = outcome.distance.lane(lane) < tolerated;
                let failed = !settled || outcome.breach.lane(lane) > 0.0;
                (settled.then(|| outcome.cost.lane(lane)), failed.then(|| runs.get(lane)))
            };
            (0..LANES).map(judged).collect::<Vec<_>>()
        };
        let (costs, failures): (Vec<_>, Vec<_>) = (0..blocks).into_par_iter().flat_map_iter(run).unzip();
        let (runs, costs) = (costs.len() as f64, costs.into_iter().flatten().collect::<Vec<f64>>());
        Self {
            failures: failures.into_iter().flatten().collect(),
            lost: 1.0 - costs.len() as f64 / runs,
            cost: costs.iter().sum::<f64>() / costs.len().max(1) as f64,
        }
    }

    /// Fewer failures are better, and then a lower cost.
    pub fn is_better_than(&self, other: &Self) -> bool {
        (self.failures.len(), self.cost) < (other.failures.len(), other.cost)
    }
}
