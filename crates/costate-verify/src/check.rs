//! The order in which a verdict is reached.

use costate_autodiff::Number;
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Mismatch};
use costate_controllers::design::Design;
use costate_plants::{Interval, Problem};

use crate::cases::{Case, Ranges};
use crate::motion::never_rests;
use crate::near_rest::NearRest;
use crate::performance::Figures;
use crate::search::{Findings, Search};
use crate::set_points::SetPoints;
use crate::settling::SETTLED;
use crate::statistics::mean_and_error;
use crate::trial::{Outcome, Trial};
use crate::verdict::{Approach, Evidence, Failure, Named, Optimum, OutsideData, Starts, Verdict};
use crate::{margins, performance, recover};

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
}

impl Default for Settings {
    fn default() -> Self {
        Self { seed: 0, starts: FEWEST_STARTS, plant_changed: false, baseline: None }
    }
}

/// Judges a controller on the design's plant. It runs in rayon's current pool, with the same result at any size.
pub fn check(design: &Design, controller: &Controller, settings: &Settings) -> Result<Verdict, Mismatch> {
    let (problem, &Settings { seed, plant_changed, .. }) = (design.problem(), settings);
    let system = ClosedLoop::new(problem, design.sampled(), controller)?;
    let ranges = Ranges::new(design, seed, plant_changed);
    let mut trial = Trial::new(&ranges, &system);
    let plant_differs = plant_changed || ranges.parameter_corners() > 1;
    if problem.offset_free && plant_differs {
        SetPoints::new(design).held().into_iter().for_each(|state| trial.rule.leeway[state] = SETTLED);
    }
    let (search, count) = (Search { trial: &trial, ranges: &ranges }, settings.starts.max(FEWEST_STARTS));

    // What decides the verdict, but for the ascent, which starts from what these find.
    let (near_rest, mut found) = rayon::join(|| NearRest::new(&search, controller), || search.sample(count));
    let NearRest { derivatives, stability, runs: rest_runs } = near_rest?;
    let sound = stability.stable && rest_runs.iter().all(|(_, outcome)| outcome.fault().is_none());
    let hopeful = sound && found.is_clean();

    let lqr = settings.baseline.clone().or_else(|| performance::lqr(design));
    let (mut climbed, mut margins) = Default::default();
    let mut optimum = Optimum::Skipped { reason: "the controller failed" };
    let Figures { comparison, tracking, kl_rate, lqr_kl_rate } = rayon::scope(|scope| {
        if hopeful {
            // The ascent is the longest piece that cannot be shared out, so it is the first to be taken up.
            scope.spawn(|_| climbed = search.ascend(&derivatives, &found));
            scope.spawn(|_| margins = margins::margins(&trial, &ranges, controller).ok());
            scope.spawn(|_| optimum = performance::optimum(&trial, &ranges));
        }
        Figures::new(&trial, controller, lqr.as_ref(), &found.runs[..found.fresh])
    })?;
    found.extend(climbed);
    let recoverable =
        if sound && !found.is_clean() { recover::suggest(&search, &derivatives, &found, count) } else { Vec::new() };

    let (offsets, largest_offset) = offsets(design, if never_rests(design) { &[] } else { &rest_runs });
    let outside_data = problem.novelty.is_some().then(|| outside_data(&found.runs[..found.fresh]));
    let limits = approaches(&trial, &found);
    found.runs.extend(rest_runs);
    let passed = stability.stable && found.is_clean();
    let passing = |(_, outcome): &(Case, Outcome)| outcome.fault().is_none().then_some(outcome.cost);
    Ok(Verdict {
        passed,
        stability,
        starts: count_starts(&found),
        failures: failures(problem, &found),
        recoverable,
        cost: mean_and_error(&found.runs[..found.fresh].iter().filter_map(passing).collect::<Vec<_>>()).0,
        lqr: comparison,
        optimum,
        offsets,
        limits,
        margins: margins.filter(|_| passed),
        tracking,
        kl_rate,
        lqr_kl_rate,
        outside_data,
        adaptation: Vec::new(),
        evidence: Evidence {
            starts: found.runs.iter().map(|run| (run.0.start.clone(), passing(run))).collect(),
            lqr,
            largest_offset,
            plant_differs: plant_differs && !problem.offset_free,
        },
    })
}

fn failures(problem: &Problem, found: &Findings) -> Vec<Failure> {
    let failure = |(case, outcome): &(Case, Outcome)| {
        outcome.fault().map(|fault| Failure { start: case.describe(problem), fault: fault.clone() })
    };
    found.runs.iter().filter_map(failure).take(MOST_FAILURES).collect()
}

fn count_starts(found: &Findings) -> Starts {
    let (fresh, searched) = found.runs.split_at(found.fresh);
    let failed = |runs: &[(Case, Outcome)]| runs.iter().filter(|(_, outcome)| outcome.fault().is_some()).count();
    Starts {
        fresh: fresh.len(),
        fresh_failed: failed(fresh),
        searched: searched.len(),
        searched_failed: failed(searched),
        nudged: found.nudged,
        // The share at which a sample without a failure would turn up one time in twenty.
        failing_share_below: found.is_clean().then(|| 1.0 - 0.05_f64.powf(1.0 / fresh.len() as f64)),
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

fn approaches(trial: &Trial<'_>, found: &Findings) -> Vec<Approach> {
    let settled = || found.runs.iter().filter(|(_, outcome)| outcome.unsettled.is_none());
    let approach = |(index, limit): (usize, Approach)| {
        let hull = |a: Interval, b: Interval| Interval::new(a.low.min(b.low), a.high.max(b.high));
        let reached = settled().map(|(_, outcome)| outcome.reached[index]).reduce(hull)?;
        (limit.limits != Interval::ALL).then_some(Approach { reached, ..limit })
    };
    trial.limits().into_iter().enumerate().filter_map(approach).collect()
}

fn outside_data(fresh: &[(Case, Outcome)]) -> OutsideData {
    let (shares, distances): (Vec<f64>, Vec<f64>) = fresh.iter().map(|(_, outcome)| outcome.novelty).unzip();
    OutsideData { share: mean_and_error(&shares).0, farthest: distances.into_iter().fold(0.0, f64::max) }
}
