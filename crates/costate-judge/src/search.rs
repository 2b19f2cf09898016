//! The hunt for a start that fails: a fresh sample, the corners, changing references, and ascent along the costate.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::discounted_steps;

use crate::ascent::{Aim, Derivatives};
use crate::cases::{Case, Ranges};
use crate::provocation::provoked;
use crate::trial::{Outcome, Trial};

/// Fresh starts tried first. If this many of them fail, the others could only say the same.
const FIRST: usize = 128;
const PLENTY: usize = 4;
/// Runs whose references change, and the interval at which a noisy loop's hard blocks are also run without it.
const CHANGING: usize = 512;
const QUIET_EVERY: usize = 3;
/// The nudge that a start with an angle may get, as a share of each range.
const NUDGE: f64 = 1e-3;

/// Starts that were tried, with what became of them. The fresh ones come first.
#[derive(Debug, Default)]
pub struct Findings {
    /// Each case, and its outcome.
    pub runs: Vec<(Case, Outcome)>,
    /// How many were drawn uniformly.
    pub fresh: usize,
    /// How many settled only when nudged.
    pub nudged: usize,
}

impl Findings {
    /// The runs that failed.
    pub fn failures(&self) -> impl Iterator<Item = &(Case, Outcome)> {
        self.runs.iter().filter(|(_, outcome)| outcome.fault().is_some())
    }

    /// Adds starts that are not fresh ones.
    pub fn extend(&mut self, more: Self) {
        self.runs.extend(more.runs);
        self.nudged += more.nudged;
    }

    /// Whether none did.
    pub fn is_clean(&self) -> bool {
        self.failures().next().is_none()
    }
}

/// A trial, and the ranges that its cases come from.
#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    /// Runs and judges the cases.
    pub trial: &'a Trial<'a>,
    /// Draws them.
    pub ranges: &'a Ranges<'a>,
}

impl Search<'_> {
    /// Tries `count` fresh starts and the hard ones, unless many of the first already fail.
    pub fn sample(&self, count: usize) -> Findings {
        let mut found = Findings::default();
        self.add(&mut found, self.ranges.fresh(0, FIRST.min(count)));
        found.fresh = found.runs.len();
        if found.failures().count() < PLENTY {
            let (fresh, corners) = (self.ranges.fresh(found.fresh, count), self.ranges.corners());
            let mut hard = [corners, self.ranges.nominal_if_uncertain(FIRST), self.ranges.changing(CHANGING)].concat();
            if self.trial.rule.noisy {
                // Noise hides a small offset or cycle.
                let some = hard.chunks(LANES).step_by(QUIET_EVERY).flatten().cloned();
                let quiet = self.ranges.nominal(FIRST).into_iter().chain(some).map(|it| Case { quiet: true, ..it });
                hard.extend(quiet.collect::<Vec<_>>());
            }
            self.add(&mut found, [fresh, hard].concat());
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
            let plain = found.runs.iter().filter(|(case, _)| case.changes.is_empty());
            let mut runs: Vec<_> = plain.map(|run| (height(run), &run.0)).collect();
            runs.sort_by(|a, b| b.0.total_cmp(&a.0));
            let highest =
                runs.iter().take(LANES).map(|&(_, case)| Case { thorough: false, quiet: false, ..case.clone() });
            derivatives.climb(highest.collect(), &self.ranges.states, aim)
        };
        let toward_limits = || if problem.all_limits().is_empty() { Vec::new() } else { climb(Aim::Limits) };
        let (costly, close) = rayon::join(|| climb(Aim::Cost), toward_limits);
        let mut climbed = Findings::default();
        let admitted = |case: &Case| problem.admits(&case.start.state, &case.start.reference);
        self.add(&mut climbed, costly.into_iter().chain(close).filter(admitted).collect());
        climbed.extend(self.provoke(&found.runs));
        climbed
    }

    /// Alters the changes of reference that came nearest to a limit, for as long as that brings them nearer.
    pub fn provoke(&self, runs: &[(Case, Outcome)]) -> Findings {
        let mut found = Findings::default();
        self.add(&mut found, provoked(self.trial, self.ranges, runs));
        found
    }

    /// Tries more cases.
    pub fn add(&self, found: &mut Findings, cases: Vec<Case>) {
        let mut outcomes = self.trial.run(&cases);
        // No continuous law brings an angle home from everywhere. Noise nudges by itself, and a second try under it
        // would only excuse bad luck.
        if self.trial.design.problem().states.iter().any(|state| state.angle) {
            let hangs =
                |&index: &usize| outcomes[index].unsettled.is_some() && (cases[index].quiet || !self.trial.rule.noisy);
            let failed: Vec<usize> = (0..cases.len()).filter(hangs).collect();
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
