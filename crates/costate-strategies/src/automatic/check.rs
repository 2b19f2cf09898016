//! The trainer's own check of a law, which decides whether to go on, and which attempt to keep.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Number, Pack, Tape};
use rayon::prelude::*;

use super::Batch;
use super::search::Search;
use super::starts::{Runs, Start, Starts};
use super::trial::{Ending, Trial};

/// Far from those of the attempts.
const FIRST_STREAM: u64 = 1 << 32;
/// Blocks of runs at an effort of one, and in a small batch, such as the first, after which a hopeless law is given up.
const BLOCKS: f64 = 80.0;
const BATCH: usize = 4;
/// A law loses runs next to those that cost it most. This many batches climb from that many of the costliest.
const CLIMBS: usize = 8;
const CLIMBERS: usize = 8;
/// In scales from rest: where a run may stop early, and where it must be by the end.
const ARRIVED: f64 = 0.002;
const SETTLED: f64 = 0.008;
/// A run that all but breaks a limit counts as this share of a failure.
const CLOSE_CALL: f64 = 0.002;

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
    /// Per coordinate, the size that all but a few of those runs stay within.
    pub envelope: Vec<f64>,
    /// Whether any run at all failed to settle.
    pub strays: bool,
}

/// One run of a check.
struct Run {
    /// Where it began, in the user's units.
    origin: Vec<f32>,
    settled: bool,
    blame: f64,
    cost: f64,
    peaks: Vec<f32>,
    hard_starts: Vec<Start>,
}

struct Examiner<'a> {
    search: &'a Search<'a>,
    trial: Trial,
}

impl Check {
    /// Runs a law from starts that are the same for every law, half of them at or toward the corners.
    ///
    /// A law with jumps, or one mended on some of these starts, may fail more rarely than they show. From a `round` of
    /// one on, it must pass many fresh starts too.
    pub fn new(search: &Search<'_>, law: &Tape, round: usize) -> Self {
        // Finely sampled runs are long, so there are fewer.
        let share = search.options.effort.clamp(0.25, 4.0) / (search.pilot.stride as f64).sqrt();
        let blocks = ((BLOCKS * share) as usize).max(BATCH);
        let examiner =
            Examiner { search, trial: Trial::new(search.design, law, search.step.clone(), search.pilot.held) };
        let drawn = |block: usize| {
            examiner.run(block, |starts, runs, rng| starts.draw(runs, 0..LANES, (block % 2) as f64, rng))
        };
        let lost = |runs: &[Run]| runs.iter().filter(|run| !run.settled).count() as f64 / runs.len() as f64;
        let is_clean = |runs: &[Run]| runs.iter().all(|run| run.blame == 0.0);

        let mut runs: Vec<Run> = (0..BATCH).into_par_iter().flat_map_iter(drawn).collect();
        if lost(&runs) < 0.25 {
            runs.par_extend((BATCH..blocks).into_par_iter().flat_map_iter(drawn));
        }
        let uniform = runs.chunks(LANES).step_by(2).flatten().filter(|run| run.settled);
        let peak = |index: usize| {
            let mut peaks: Vec<f32> = uniform.clone().map(|run| run.peaks[index]).collect();
            peaks.sort_by(f32::total_cmp);
            peaks.get(peaks.len() * 199 / 200).map_or(f64::INFINITY, |&peak| f64::from(peak).max(1e-9))
        };
        let envelope = (0..search.design.layout().errors).map(peak).collect();
        let cost = uniform.clone().map(|run| run.cost).sum::<f64>() / uniform.count().max(1) as f64;
        let (lost, fresh) = (lost(&runs), (round + 1) << 16);
        if round > 0 && is_clean(&runs) {
            runs.par_extend((fresh..fresh + 3 * blocks).into_par_iter().flat_map_iter(drawn));
        }
        for climb in 1..=CLIMBS.min(blocks / BATCH) {
            if !is_clean(&runs) {
                break;
            }
            // Corners come up again and again.
            runs.sort_by(|a, b| b.cost.total_cmp(&a.cost));
            let distinct = runs.chunk_by(|a, b| a.origin == b.origin).map(|same| same[0].origin.clone());
            let parents: Vec<Vec<f32>> = distinct.take(CLIMBERS).collect();
            let near = |block| {
                examiner.run(fresh - BATCH * climb + block, |starts, runs, rng| starts.vary(runs, &parents, rng))
            };
            runs.par_extend((0..BATCH).into_par_iter().flat_map_iter(near));
        }
        let failures = runs.iter().map(|run| run.blame).sum::<f64>() / runs.len() as f64;
        Self {
            failures,
            lost,
            cost,
            envelope,
            strays: runs.iter().any(|run| !run.settled),
            hard_starts: runs.into_iter().flat_map(|run| run.hard_starts).collect(),
        }
    }

    /// Fewer failures are better, and then a lower cost.
    pub fn is_better_than(&self, other: &Self) -> bool {
        (self.failures, self.cost) < (other.failures, other.cost)
    }
}

impl Examiner<'_> {
    /// Sixteen runs, with a random stream of their own, from where `begin` puts them.
    fn run(&self, stream: usize, begin: impl FnOnce(&mut Starts, &mut Runs, &mut Stream)) -> Vec<Run> {
        let (design, horizon) = (self.search.design, self.search.pilot.horizon);
        let (ending, tolerated) = match (design.rests(), design.layout().uncertain) {
            (true, 0) => (Ending::new(4 * horizon, ARRIVED), SETTLED),
            // These runs cost something for ever, so all must be equally long.
            (true, _) => (Ending::new(2 * horizon, 0.0), SETTLED),
            (false, _) => (Ending::new(horizon, 0.0), self.search.pilot.held),
        };
        let (mut starts, mut runs) = (self.search.starts.clone(), Runs::new(design));
        let mut rng = random::stream(self.search.options.seed, FIRST_STREAM + stream as u64);
        begin(&mut starts, &mut runs, &mut rng);
        let mut peaks = Runs::new(design).errors;
        let watch = |_, errors: &[Batch], _: &[Batch]| {
            peaks.iter_mut().zip(errors).for_each(|(peak, error)| *peak = peak.max(error.abs()))
        };
        let outcome = self.trial.clone().run(&runs, ending, &mut rng, watch);
        let judged = |lane| {
            let (distance, breach) = (outcome.distance.lane(lane), outcome.breach.lane(lane));
            let (settled, stuck) = (distance < tolerated, (tolerated..1.0).contains(&distance));
            let blame = if !settled || breach >= 1.0 { 1.0 } else { CLOSE_CALL * f64::from(breach > 0.0) };
            let hard = [(blame > 0.0, &runs), (stuck, &outcome.ends)].into_iter().filter(|(hard, _)| *hard);
            let hard_starts = hard.map(|(_, runs)| runs.lane(lane).collect()).collect();
            Run {
                origin: starts.origin(lane),
                settled,
                blame,
                cost: outcome.cost.lane(lane),
                peaks: peaks.iter().map(|peak| peak.0[lane]).collect(),
                hard_starts,
            }
        };
        (0..LANES).map(judged).collect()
    }
}
