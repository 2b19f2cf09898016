//! The hunt for a start that fails: a fresh sample, the corners, and ascent along the costate.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::discounted_steps;

use crate::ascent::{Aim, Derivatives};
use crate::cases::{Case, Ranges};
use crate::trial::{Outcome, Trial};

/// Fresh starts tried first. If this many of them fail, the others could only say the same.
const FIRST: usize = 128;
const PLENTY: usize = 4;
/// The nudge that a start with an angle may get, as a share of each range.
const NUDGE: f64 = 1e-3;

/// Starts that were tried, with what became of them. The fresh ones come first.
#[derive(Default)]
pub struct Findings {
    pub runs: Vec<(Case, Outcome)>,
    pub fresh: usize,
    /// How many settled only when nudged.
    pub nudged: usize,
}

impl Findings {
    pub fn failures(&self) -> impl Iterator<Item = &(Case, Outcome)> {
        self.runs.iter().filter(|(_, outcome)| outcome.fault().is_some())
    }

    /// Adds starts that are not fresh ones.
    pub fn extend(&mut self, more: Self) {
        self.runs.extend(more.runs);
        self.nudged += more.nudged;
    }

    pub fn is_clean(&self) -> bool {
        self.failures().next().is_none()
    }
}

pub struct Search<'a> {
    pub trial: &'a Trial<'a>,
    pub ranges: &'a Ranges<'a>,
}

impl Search<'_> {
    /// Tries `count` fresh starts and the corners, unless many of the first already fail.
    pub fn sample(&self, count: usize) -> Findings {
        let mut found = Findings::default();
        self.add(&mut found, self.ranges.fresh(0, FIRST.min(count)));
        found.fresh = found.runs.len();
        if found.failures().count() < PLENTY {
            let (fresh, corners) = (self.ranges.fresh(found.fresh, count), self.ranges.corners());
            // Where parameters vary, only runs on the nominal plant have to end exactly at rest.
            let nominal = self.ranges.nominal(if self.ranges.parameter_corners() > 1 { FIRST } else { 0 });
            self.add(&mut found, [fresh, corners, nominal].concat());
            found.fresh = count;
        }
        found
    }

    /// Climbs from the costliest starts toward greater cost, and from those nearest a limit toward that limit.
    pub fn ascend(&self, derivatives: &Derivatives, found: &Findings) -> Findings {
        let problem = self.trial.design.problem();
        let climb = |aim: Aim| {
            let height = |(case, outcome): &(Case, Outcome)| match aim {
                Aim::Cost => outcome.cost - case.rest_cost * discounted_steps(problem),
                Aim::Limits => derivatives.nearness(outcome.reached.iter().copied()).0,
            };
            let mut runs: Vec<_> = found.runs.iter().map(|run| (height(run), &run.0)).collect();
            runs.sort_by(|a, b| b.0.total_cmp(&a.0));
            let highest = runs.iter().take(LANES).map(|&(_, case)| Case { thorough: false, ..case.clone() });
            derivatives.climb(highest.collect(), &self.ranges.states, aim)
        };
        let toward_limits = || if problem.all_limits().is_empty() { Vec::new() } else { climb(Aim::Limits) };
        let (costly, close) = rayon::join(|| climb(Aim::Cost), toward_limits);
        let mut climbed = Findings::default();
        self.add(&mut climbed, [costly, close].concat());
        climbed
    }

    fn add(&self, found: &mut Findings, cases: Vec<Case>) {
        let mut outcomes = self.trial.run(&cases);
        // No continuous law brings an angle home from everywhere. Noise nudges by itself, and a second try under it
        // would only excuse bad luck.
        if self.trial.design.problem().states.iter().any(|state| state.angle) && !self.trial.system.is_noisy() {
            let failed: Vec<usize> = (0..cases.len()).filter(|&index| outcomes[index].unsettled.is_some()).collect();
            let nudged: Vec<_> = failed.iter().map(|&index| self.ranges.nudged(&cases[index], NUDGE, index)).collect();
            for (index, outcome) in failed.into_iter().zip(self.trial.run(&nudged)) {
                if outcome.unsettled.is_none() {
                    outcomes[index] = Outcome { breach: outcomes[index].breach.take().or(outcome.breach), ..outcome };
                    found.nudged += 1;
                }
            }
        }
        found.runs.extend(cases.into_iter().zip(outcomes));
    }
}
