//! The order in which a verdict is reached.

use costate_autodiff::{LANES, Number};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Mismatch};
use costate_controllers::design::Design;
use costate_judge::{
    Approach, Case, Change, Fault, Findings, Named, NearRest, Outcome, Ranges, Search, Trial, mean_and_error,
    never_rests,
};
use costate_plants::{Interval, Problem};

use crate::performance::Figures;
use crate::verdict::{Evidence, Failure, NewReferences, Optimum, OutsideData, Starts, Verdict};
use crate::{Prospect, cautions, margins, performance, recover, remedies};

/// The fewest fresh starts that a verdict rests on.
const FEWEST_STARTS: usize = 1_024;
const MOST_FAILURES: usize = 10;

/// How to check.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Seeds the starts and the noise.
    pub seed: u64,
    /// Fresh starts to try. Fewer than 1,024 count as 1,024.
    pub starts: usize,
    /// Whether the controller was made for other parameter values than the design's. It may then come to a
    /// standstill beside the rest point, unless the problem is offset-free.
    pub plant_changed: bool,
    /// What stands in for the clipped LQR in comparisons. For an ideal, give its randomised counterpart here.
    pub baseline: Option<Controller>,
    /// The chance that [`Starts::failing_share_below`] is too low. Whoever seeks several verdicts, to keep one that
    /// passes, shares the 5 % out among them.
    pub risk: f64,
    /// Cases to try besides, such as [those that an earlier controller failed](Verdict::suspects).
    pub suspects: Vec<Case>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { seed: 0, starts: FEWEST_STARTS, plant_changed: false, baseline: None, risk: 0.05, suspects: Vec::new() }
    }
}

/// Judges a controller on the design's plant. It runs in rayon's current pool, with the same result at any size.
pub fn check(design: &Design, controller: &Controller, settings: &Settings) -> Result<Verdict, Mismatch> {
    let (problem, &Settings { seed, plant_changed, .. }) = (design.problem(), settings);
    let system = ClosedLoop::new(problem, design.sampled(), controller)?;
    let ranges = Ranges::new(design, seed, plant_changed);
    let trial = Trial::new(&ranges, &system);
    let (search, count) = (Search { trial: &trial, ranges: &ranges }, settings.starts.max(FEWEST_STARTS));

    // What decides the verdict, but for the ascent, which starts from what these find.
    let (near_rest, mut found) = rayon::join(|| NearRest::new(&search, controller), || search.sample(count));
    let near_rest = near_rest?;
    search.add(&mut found, settings.suspects.clone());
    let (derivatives, sound) = (&near_rest.derivatives, near_rest.is_sound());
    let hopeful = sound && found.is_clean();

    let lqr = settings.baseline.clone().or_else(|| performance::lqr(design));
    let (mut climbed, mut margins) = Default::default();
    let mut optimum = Optimum::Skipped { reason: "the controller failed" };
    let Figures { comparison, tracking, kl_rate, lqr_kl_rate } = rayon::scope(|scope| {
        if hopeful {
            // The ascent is the longest piece that cannot be shared out, so it is the first to be taken up.
            scope.spawn(|_| climbed = search.ascend(derivatives, &found));
            scope.spawn(|_| margins = margins::margins(&trial, &ranges, controller, &near_rest).ok());
            scope.spawn(|_| optimum = performance::optimum(&trial, &ranges));
        }
        Figures::new(&trial, controller, lqr.as_ref(), &found.runs[..found.fresh])
    })?;
    found.extend(climbed);
    let starts_to_blame = sound && found.failures().any(|(case, _)| case.changes.is_empty());
    let recoverable = if starts_to_blame { recover::suggest(&search, derivatives, &found, count) } else { Vec::new() };

    let NearRest { stability, runs: rest_runs, .. } = near_rest;
    let (offsets, largest_offset) = offsets(design, if never_rests(design) { &[] } else { &rest_runs });
    let outside_data = problem.novelty.is_some().then(|| outside_data(&found.runs[..found.fresh]));
    let (limits, states) = (approaches(&trial, &found), visited(problem, &found));
    let cautions = cautions::cautions(&trial, &found, &offsets);
    found.runs.extend(rest_runs);
    let passed = stability.stable
        && stability.fragility.is_none()
        && found.is_clean()
        && !matches!(optimum, Optimum::FarAbove(_));
    // Commands that bring a plant to rest once say nothing of one that cannot stand still.
    let astray = |outcome: &Outcome| matches!(outcome.fault(), Some(Fault::Astray { .. }));
    let first_failure = found.failures().min_by_key(|(case, _)| case.changes.len()).filter(|(_, it)| !astray(it));
    let remedies = remedies::remedies(&ranges, &stability, &found);
    let passing = |(_, outcome): &(Case, Outcome)| outcome.fault().is_none().then_some(outcome.cost);
    Ok(Verdict {
        passed,
        cautions,
        stability,
        starts: count_starts(&found, settings.risk),
        failures: failures(problem, &found),
        prospect: first_failure.and_then(|(case, _)| Prospect::of_case(&trial, case)),
        recoverable,
        cost: mean_and_error(&found.runs[..found.fresh].iter().filter_map(passing).collect::<Vec<_>>()).0,
        lqr: comparison,
        optimum,
        offsets,
        limits,
        states,
        margins: margins.filter(|_| passed),
        price: None,
        tracking,
        kl_rate,
        lqr_kl_rate,
        outside_data,
        adaptation: Vec::new(),
        unmodelled: Vec::new(),
        evidence: Evidence {
            cases: found.runs.iter().map(|run| (run.0.clone(), passing(run))).collect(),
            lqr,
            largest_offset,
            remedies,
        },
    })
}

/// Whether [`check`] would find no run to fail and the margins kept. It stops at the first sign that it would not.
pub fn passes(design: &Design, controller: &Controller, settings: &Settings) -> Result<bool, Mismatch> {
    let system = ClosedLoop::new(design.problem(), design.sampled(), controller)?;
    let ranges = Ranges::new(design, settings.seed, settings.plant_changed);
    let search = Search { trial: &Trial::new(&ranges, &system), ranges: &ranges };
    if !search.trial.all_pass(&ranges.fresh(0, LANES)) {
        return Ok(false);
    }
    let near_rest = NearRest::new(&search, controller)?;
    Ok(near_rest.is_sound() && near_rest.stability.fragility.is_none() && {
        let found = search.sample(settings.starts.max(FEWEST_STARTS));
        found.is_clean() && search.ascend(&near_rest.derivatives, &found).is_clean()
    })
}

fn changes(problem: &Problem, case: &Case) -> Vec<NewReferences> {
    let before = [&case.start.reference].into_iter().chain(case.changes.iter().map(|change| &change.reference));
    let describe = |(change, before): (&Change, &Vec<f64>)| {
        let moved = (0..before.len()).filter(|&index| change.reference[index] != before[index]);
        let references = moved.map(|index| Named::new(&problem.references[index].name, change.reference[index]));
        NewReferences { time: change.step as f64 * problem.dt, references: references.collect() }
    };
    case.changes.iter().zip(before).map(describe).filter(|change| !change.references.is_empty()).collect()
}

/// The first few, of those with the fewest changes of reference.
fn failures(problem: &Problem, found: &Findings) -> Vec<Failure> {
    let failure = |(case, outcome): &(Case, Outcome)| {
        let fault = outcome.fault()?.clone();
        Some(Failure { start: case.describe(problem), changes: changes(problem, case), fault })
    };
    let mut failed: Vec<_> = found.failures().collect();
    failed.sort_by_key(|(case, _)| case.changes.len());
    failed.into_iter().filter_map(failure).take(MOST_FAILURES).collect()
}

fn count_starts(found: &Findings, risk: f64) -> Starts {
    let (fresh, searched) = found.runs.split_at(found.fresh);
    let failed = |runs: &[(Case, Outcome)]| runs.iter().filter(|(_, outcome)| outcome.fault().is_some()).count();
    Starts {
        fresh: fresh.len(),
        fresh_failed: failed(fresh),
        searched: searched.len(),
        searched_failed: failed(searched),
        nudged: found.nudged,
        // The share at which a sample without a failure would turn up with that chance.
        failing_share_below: found.is_clean().then(|| 1.0 - risk.powf(1.0 / fresh.len() as f64)),
    }
}

/// The worst offset of each state that rests, and which of them is largest for its scale.
fn offsets(design: &Design, runs: &[(Case, Outcome)]) -> (Vec<Named<f64>>, Option<usize>) {
    let states = &design.problem().states;
    let worst = |index: usize| {
        let offsets = runs.iter().map(|(_, outcome)| outcome.offsets[index].finite_or(f64::INFINITY));
        offsets.max_by(|a, b| a.abs().total_cmp(&b.abs())).map(|offset| (index, offset))
    };
    let worst: Vec<_> = (0..states.len()).filter(|&index| !states[index].free).filter_map(worst).collect();
    let size = |at: usize| worst[at].1.abs() / design.scales()[worst[at].0];
    let largest = (0..worst.len()).rev().max_by(|&a, &b| size(a).total_cmp(&size(b)));
    (worst.iter().map(|&(index, offset)| Named::new(&states[index].name, offset)).collect(), largest)
}

/// What something ranged over in all runs that settled, if any did.
fn hull(found: &Findings, range: impl Fn(&Outcome) -> Interval) -> Option<Interval> {
    let settled = found.runs.iter().filter(|(_, outcome)| outcome.unsettled.is_none());
    settled.map(|(_, outcome)| range(outcome)).reduce(|a, b| Interval::new(a.low.min(b.low), a.high.max(b.high)))
}

fn approaches(trial: &Trial<'_>, found: &Findings) -> Vec<Approach> {
    let approach = |(index, limit): (usize, &Approach)| {
        Some(Approach { reached: hull(found, |outcome| outcome.reached[index])?, ..limit.clone() })
    };
    trial.limits.iter().enumerate().filter(|(_, limit)| limit.limits != Interval::ALL).filter_map(approach).collect()
}

fn visited(problem: &Problem, found: &Findings) -> Vec<Named<Interval>> {
    let range = |index: usize| Some(Named::new(&problem.states[index].name, hull(found, |it| it.visited[index])?));
    (0..problem.states.len()).filter_map(range).collect()
}

fn outside_data(fresh: &[(Case, Outcome)]) -> OutsideData {
    let (shares, distances): (Vec<f64>, Vec<f64>) = fresh.iter().map(|(_, outcome)| outcome.novelty).unzip();
    OutsideData { share: mean_and_error(&shares).0, farthest: distances.into_iter().fold(0.0, f64::max) }
}
