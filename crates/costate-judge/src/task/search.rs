//! The hunt for a run that fails its task.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::{Conditions, Noise};

use super::{Case, Cases, Outcome, Trial};

/// Runs that start on the faces of the ranges, and that are made without noise on the nominal plant.
const ON_FACES: usize = 192;
const QUIET: usize = 64;
/// In each round, so many of the runs with least slack each have so many neighbours tried, at these distances.
const PARENTS: usize = 16;
const CHILDREN: usize = 8;
const DISTANCES: [f64; 4] = [0.3, 0.1, 0.03, 0.01];

/// Every run that was tried.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Those from uniform draws come first.
    pub runs: Vec<(Case, Outcome)>,
    /// How many those are.
    pub fresh: usize,
}

impl Findings {
    /// The runs that fail.
    pub fn failures(&self) -> impl Iterator<Item = &(Case, Outcome)> + Clone {
        self.runs.iter().filter(|(_, outcome)| outcome.miss.is_some())
    }

    /// Their cases, or a sample of them, for later trials to repeat.
    pub fn suspects(&self) -> Vec<Case> {
        crate::suspects(self.failures().map(|(case, _)| case))
    }

    /// Their share of all.
    pub fn failing_share(&self) -> f64 {
        self.failures().count() as f64 / self.runs.len() as f64
    }

    /// The outcomes of the fresh runs that pass.
    pub fn passing(&self) -> impl Iterator<Item = &Outcome> + Clone {
        self.runs[..self.fresh].iter().map(|(_, outcome)| outcome).filter(|outcome| outcome.miss.is_none())
    }

    /// The mean over those.
    pub fn mean(&self, of: impl Fn(&Outcome) -> f64) -> f64 {
        self.passing().map(of).sum::<f64>() / self.passing().count() as f64
    }

    /// The least of [`Outcome::slack`].
    pub fn slack(&self) -> f64 {
        self.runs.iter().map(|(_, outcome)| outcome.slack).fold(f64::INFINITY, f64::min)
    }

    fn add(&mut self, trial: &Trial<'_>, cases: Vec<Case>) {
        let outcomes = trial.run(&cases, self.runs.len() as u64);
        self.runs.extend(cases.into_iter().zip(outcomes));
    }
}

/// Tries `fresh` uniform draws, the corners, the faces and the `suspects`; follows the runs that drift most for much
/// longer, if they never end; and unless one fails, climbs from the runs with least slack.
pub fn search(trial: &Trial<'_>, fresh: usize, suspects: &[Case]) -> Findings {
    let (mut cases, mut findings) =
        (Cases::new(trial.design, trial.conditions.seed), Findings { runs: Vec::new(), fresh });
    findings
        .add(trial, [cases.draw(fresh, 0.0), cases.corners(), cases.draw(ON_FACES, 0.6), suspects.to_vec()].concat());
    if trial.design.regulator().is_some() {
        let mut quiet = trial.clone();
        quiet.conditions = Conditions { noise: Noise::Off, ..trial.conditions };
        findings.add(&quiet, cases.nominal(QUIET));
    }
    if !trial.design.task().ends() {
        let mut ranked: Vec<_> = findings.runs.iter().filter(|(_, outcome)| outcome.miss.is_none()).collect();
        ranked.sort_by(|a, b| a.0.paths.is_some().cmp(&b.0.paths.is_some()).then(b.1.drift.total_cmp(&a.1.drift)));
        let drifting = ranked.iter().take(LANES).map(|(case, _)| case.clone()).collect();
        findings.add(&trial.lengthened(), drifting);
    }
    for distance in DISTANCES {
        if findings.failures().next().is_some() || findings.slack().is_infinite() {
            break;
        }
        let mut ranked: Vec<_> = findings.runs.iter().collect();
        ranked.sort_by(|a, b| a.1.slack.total_cmp(&b.1.slack));
        let parents = ranked.iter().take(PARENTS).cycle().take(PARENTS * CHILDREN);
        let children = parents.map(|(case, _)| cases.near(case, distance)).collect();
        findings.add(trial, children);
    }
    findings
}
