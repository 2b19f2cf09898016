//! The trainer's own check of a law, which decides whether to go on, and which attempt to keep.

use costate_autodiff::{LANES, Pack, Tape, random};
use rayon::prelude::*;

use super::search::Search;
use super::starts::{Runs, Start};
use super::trial::Trial;

/// Far from those of the attempts.
const FIRST_STREAM: u64 = 1 << 32;
/// Blocks of runs at an effort of one, and in the first batch, after which a hopeless law is given up.
const BLOCKS: f64 = 96.0;
const FIRST_BLOCKS: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Check {
    /// The share of runs that did not settle, or broke a limit.
    pub failures: f64,
    /// Where those began, and where they got stuck.
    pub hard_starts: Vec<Start>,
    /// The share of runs that did not settle.
    pub lost: f64,
    /// The mean cost of the runs from uniform starts that settled.
    pub cost: f64,
}

/// One run of a check.
struct Run {
    settled: bool,
    cost: Option<f64>,
    hard_starts: Vec<Start>,
}

impl Check {
    /// Runs a law from starts that are the same for every law, half of them at or toward the corners.
    ///
    /// A law with jumps, or one mended on some of these starts, may fail more rarely than they show. From a `round` of
    /// one on, it must pass many fresh starts too.
    pub fn new(search: &Search<'_>, law: &Tape, round: usize) -> Self {
        // Finely sampled runs are long, so there are fewer.
        let share = search.options.effort.clamp(0.25, 4.0) / (search.pilot.stride as f64).sqrt();
        let (design, blocks) = (search.design, ((BLOCKS * share) as usize).max(FIRST_BLOCKS));
        let (trial, horizon) = (Trial::new(design, law, search.step.clone()), design.problem().horizon);
        let rests = design.rests() && design.layout().uncertain == 0;
        let (length, tolerated) = if rests { ((3 * horizon, 0.002), 0.008) } else { ((horizon, 0.0), 10.0) };
        let run = |block: usize| {
            let (mut runs, mut rng) =
                (Runs::new(design), random::stream(search.options.seed, FIRST_STREAM + block as u64));
            search.starts.clone().draw(&mut runs, 0..LANES, (block % 2) as f64, &mut rng);
            let outcome = trial.clone().run(&runs, length, &mut rng, |_, _, _| {});
            let judged = |lane| {
                let (distance, breached) = (outcome.distance.lane(lane), outcome.breach.lane(lane) > 0.0);
                let (settled, stuck) = (distance < tolerated, (tolerated..1.0).contains(&distance));
                let hard =
                    [(!settled || breached, &runs), (stuck, &outcome.ends)].into_iter().filter(|(hard, _)| *hard);
                let cost = (settled && block.is_multiple_of(2)).then(|| outcome.cost.lane(lane));
                Run { settled, cost, hard_starts: hard.map(|(_, runs)| runs.lane(lane).collect()).collect() }
            };
            (0..LANES).map(judged).collect::<Vec<_>>()
        };
        let mut runs: Vec<Run> = (0..FIRST_BLOCKS).flat_map(run).collect();
        let lost = |runs: &[Run]| runs.iter().filter(|run| !run.settled).count() as f64 / runs.len() as f64;
        if lost(&runs) < 0.25 {
            runs.par_extend((FIRST_BLOCKS..blocks).into_par_iter().flat_map_iter(run));
        }
        let costs: Vec<f64> = runs.iter().filter_map(|run| run.cost).collect();
        if round > 0 && runs.iter().all(|run| run.hard_starts.is_empty()) {
            runs.par_extend((3 * round * blocks..3 * (round + 1) * blocks).into_par_iter().flat_map_iter(run));
        }
        Self {
            failures: runs.iter().filter(|run| !run.hard_starts.is_empty()).count() as f64 / runs.len() as f64,
            lost: lost(&runs),
            cost: costs.iter().sum::<f64>() / costs.len().max(1) as f64,
            hard_starts: runs.into_iter().flat_map(|run| run.hard_starts).collect(),
        }
    }

    /// Fewer failures are better, and then a lower cost.
    pub fn is_better_than(&self, other: &Self) -> bool {
        (self.failures, self.cost) < (other.failures, other.cost)
    }
}
