//! A problem's fixed starts, and the best cost known from each.

use anyhow::{Result, ensure};
use costate::autodiff::{LANES, random};
use costate::controllers::closed_loop::{ClosedLoop, Conditions, Optimiser, Start};
use costate::controllers::design::Design;
use costate::plants::Objective;
use costate::{Controller, Interval, Problem};
use serde::{Deserialize, Serialize};

const STARTS: usize = 32;
/// Under noise, the cost of a start is the mean of this many runs.
const NOISY_RUNS: usize = 64;

/// What a cost is measured against. It is stored, so that no change to the trainer or the verdict moves it.
#[derive(Clone, Deserialize, Serialize)]
pub struct Benchmark {
    /// The states, and then the references.
    starts: Vec<Vec<f32>>,
    best: Vec<f32>,
}

impl Benchmark {
    /// Draws starts, with no cost known from any.
    pub fn new(problem: &Problem) -> Self {
        let mut rng = random::stream(0, 0);
        let ranges = &problem.start_ranges()[..problem.states.len() + problem.references.len()];
        let mut draw = |range: &Interval| abridged(random::uniform(&mut rng, range.low, range.high));
        let starts = (0..STARTS).map(|_| ranges.iter().map(&mut draw).collect()).collect();
        Self { starts, best: vec![f32::INFINITY; STARTS] }
    }

    /// Lowers the best costs to the controllers', and to what trajectory optimisation makes of the cheapest one's runs.
    pub fn improve(&mut self, design: &Design, controllers: &[&Controller]) -> Result<()> {
        let (problem, mut cheapest) = (design.problem(), (f64::INFINITY, None));
        for &controller in controllers {
            let costs = self.costs(design, controller)?;
            self.lower(&costs);
            if costs.iter().sum::<f64>() < cheapest.0 {
                cheapest = (costs.iter().sum(), Some(controller));
            }
        }
        // The optimiser leaves the noise out, so under noise its costs are out of any controller's reach.
        if !is_noisy(problem)
            && let (Ok(optimiser), Some(controller)) = (Optimiser::new(design), cheapest.1)
        {
            let (system, starts) = (ClosedLoop::new(problem, design.sampled(), controller)?, self.starts(design)?);
            let runs = starts.chunks(LANES).flat_map(|starts| optimiser.improve(&system, starts));
            self.lower(&runs.map(|run| run.after).collect::<Vec<_>>());
        }
        Ok(())
    }

    /// The summed cost above the best known, as a share of that.
    pub fn excess(&self, design: &Design, controller: &Controller) -> Result<f64> {
        let best: f64 = self.best.iter().copied().map(f64::from).sum();
        Ok((self.costs(design, controller)?.iter().sum::<f64>() - best) / best.abs())
    }

    fn lower(&mut self, costs: &[f64]) {
        self.best.iter_mut().zip(costs).for_each(|(best, &cost)| *best = best.min(cost as f32));
    }

    fn starts(&self, design: &Design) -> Result<Vec<Start>> {
        let problem = design.problem();
        let start = |row: &Vec<f32>| {
            ensure!(
                row.len() == problem.states.len() + problem.references.len(),
                "the stored starts no longer fit; delete the problem's lines in `xtask/data`, and run with `--record`"
            );
            let row: Vec<f64> = row.iter().copied().map(f64::from).collect();
            let (state, reference) = row.split_at(problem.states.len());
            Ok(Start::new(problem, state, reference, &design.rest(reference).control))
        };
        self.starts.iter().map(start).collect()
    }

    /// From each start, over the horizon, on the nominal plant and always with the same noise.
    fn costs(&self, design: &Design, controller: &Controller) -> Result<Vec<f64>> {
        let problem = design.problem();
        let runs = if is_noisy(problem) { NOISY_RUNS } else { 1 };
        let starts: Vec<_> = self.starts(design)?.into_iter().flat_map(|start| vec![start; runs]).collect();
        let system = ClosedLoop::new(problem, design.sampled(), controller)?;
        let costs = system.costs(&starts, problem.horizon, &Conditions::default());
        Ok(costs.chunks(runs).map(|costs| costs.iter().sum::<f64>() / runs as f64).collect())
    }
}

fn is_noisy(problem: &Problem) -> bool {
    problem.noise.is_some()
        || problem.measurements.iter().any(|sensor| sensor.noise > 0.0)
        || matches!(problem.objective, Objective::Ideal(_))
}

/// To four significant digits, which keeps the files small.
pub fn abridged(value: f64) -> f32 {
    format!("{value:.3e}").parse().expect("a printed number parses")
}
