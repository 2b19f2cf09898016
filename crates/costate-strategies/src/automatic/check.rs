//! The check of a law during training, which decides whether to go on, and which attempt to keep.
//!
//! It is the verdict's own judge, on the whole controller and the true plant, but with other starts.

use std::ops::Range;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Tape};
use costate_controllers::closed_loop::ClosedLoop;
use costate_controllers::design::{Coordinate, Source};
use costate_controllers::observer;
use costate_judge::{Case, Depth, Findings, NearRest, Outcome, Ranges, Trial, never_rests, roams, suspects};
use costate_plants::Interval;

use super::setup::Setup;
use super::starts::Starts;
use super::{breaches, replay};
use crate::trainer::Start;

/// Far from those of the attempts.
const FIRST_STREAM: u64 = 1 << 32;
/// Blocks of runs at an effort of one, and in a small batch, such as the first, after which a hopeless law is given up.
const BLOCKS: f64 = 80.0;
const BATCH: usize = 4;
/// A law loses runs next to those that cost it most. This many batches climb from that many of the costliest.
const CLIMBS: usize = 8;
const CLIMBERS: usize = 8;
/// The share of the tolerances that a check allows, so that fresh starts pass too.
const STRICTNESS: f64 = 0.9;
/// A run that all but breaks a limit counts as this share of a failure.
const CLOSE_CALL: f64 = 0.002;
/// The share by which a mend may raise the cost. As small a share of lost runs hardly bears on that.
const SPOILT: f64 = 2e-3;
/// The most failures that training goes back to.
const MOST_REPLAYED: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Check {
    /// The share of runs that did not settle, or broke a limit.
    pub failures: f64,
    /// Whether the loop lacks its margins at rest.
    pub fragile: bool,
    /// A sample of the cases that this law failed, and of those that only earlier ones did.
    pub suspects: Vec<Case>,
    /// Where such runs began, where their references changed, and where they got stuck. None, if no run failed.
    pub hard_starts: Vec<Start>,
    /// The share of runs that did not settle.
    pub lost: f64,
    /// The share that passed a limit by far.
    pub overrun: f64,
    /// Whether any run broke a limit, or all but did.
    pub touches: bool,
    /// The mean cost of the runs from uniform starts that settled.
    pub cost: f64,
    /// Per coordinate, the size that all but a few runs stay within.
    pub envelope: Vec<f64>,
    /// Whether any run at all failed to settle.
    pub strays: bool,
}

/// How hard a law is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rigour {
    /// On the common starts alone, which is enough to choose between two laws.
    Sample,
    /// Also from harder starts. A law with jumps, or one mended on the common starts, may fail more rarely than they
    /// show, so from a round of one on it must pass many fresh starts too.
    Round(usize),
}

type Run = (Case, Outcome);

/// Draws cases, and has them judged.
struct Examiner<'a> {
    judge: costate_judge::Search<'a>,
    starts: &'a Starts,
    /// The limits, with a little room to spare.
    limits: Vec<Interval>,
}

impl Check {
    /// Runs a law from starts that are the same for every law, half of them at or toward the corners; and on the
    /// cases that `earlier` laws failed, since one mend may undo another.
    pub fn new(setup: &Setup<'_>, law: &Tape, rigour: Rigour, earlier: &[Case]) -> Self {
        let (design, problem) = (setup.design, setup.design.problem());
        // A law for sensors that have no estimator will never run, so there is nothing to choose by.
        let Ok(controller) = observer::complete(design, law) else { return Self::default() };
        let system = ClosedLoop::new(problem, design.sampled(), &controller).expect("it has the problem's own ports");
        let ranges = Ranges::new(design, setup.options.seed, false);
        let mut trial = Trial { depth: Depth::Brief, ..Trial::new(&ranges, &system) };
        trial.rule.goal.tolerance.iter_mut().for_each(|tolerance| *tolerance *= STRICTNESS);
        let judge = costate_judge::Search { trial: &trial, ranges: &ranges };
        let examiner = Examiner { judge, starts: &setup.starts, limits: design.checked_limits() };

        let blocks = blocks(setup);
        let (near_rest, (mut runs, lost)) =
            rayon::join(|| NearRest::new(&judge, &controller), || examiner.sample(blocks));
        let NearRest { stability, runs: rest_runs, .. } = near_rest.expect("it has the problem's own ports");
        let overrun =
            runs.iter().filter(|run| !breaches::deep(&trial, &run.1).is_empty()).count() as f64 / runs.len() as f64;
        let (cost, envelope) = examiner.typical(&runs);
        runs.extend(rest_runs.into_iter().filter(|(_, outcome)| outcome.unsettled.is_some()));
        runs.extend(examiner.run(ranges.nominal_if_uncertain(BATCH * LANES)));
        let repeated = examiner.run(earlier.to_vec());
        runs.extend_from_slice(&repeated);
        if let (true, Rigour::Round(round)) = (stability.stable, rigour) {
            examiner.press(&mut runs, blocks, round);
        }

        let blame: f64 = runs.iter().map(|run| examiner.blame(run)).sum();
        let failed: Vec<&Run> = runs.iter().filter(|run| examiner.blame(run) > 0.0).collect();
        let failed: Vec<&Run> = failed.iter().step_by(failed.len().div_ceil(MOST_REPLAYED).max(1)).copied().collect();
        let mended = repeated.iter().filter(|run| run.1.fault().is_none());
        let replayed: Vec<&Run> = failed.iter().copied().chain(mended.clone()).collect();
        Self {
            failures: (blame + f64::from(!stability.stable) * LANES as f64) / runs.len() as f64,
            fragile: stability.fragility.is_some(),
            suspects: [suspects(distinct_failures(&runs).into_iter()), suspects(mended.map(|run| &run.0))].concat(),
            hard_starts: if failed.is_empty() { Vec::new() } else { replay::hard_starts(&trial, &replayed) },
            lost,
            overrun,
            touches: failed.iter().any(|(_, outcome)| outcome.breach.is_some() || outcome.unsettled.is_none()),
            cost,
            envelope,
            strays: share_lost(&runs) > 0.0,
        }
    }

    /// Whether a mend led here from `before` at a cost that neither a stricter limit nor the runs that it saved explain.
    pub fn spoils(&self, before: &Self) -> bool {
        let dearer = self.cost > before.cost + SPOILT * before.cost.abs();
        dearer && !before.touches && (before.lost <= SPOILT || self.lost > before.lost)
    }

    /// Fewer failures are better, then having the margins, and then a lower cost.
    pub fn is_better_than(&self, other: &Self) -> bool {
        (self.failures, self.fragile, self.cost) < (other.failures, other.fragile, other.cost)
    }
}

/// The blocks of runs in a check's sample. Long runs are dear, so there are fewer of them.
fn blocks(Setup { design, calibration, hold, options, .. }: &Setup<'_>) -> usize {
    let [stride, horizon] = [calibration.stride, calibration.horizon].map(|steps| (steps * hold) as f64);
    // Where nothing rests each run has a twin, and beside a roaming state the two are followed to the end.
    let twins = if roams(design) {
        4.0
    } else if never_rests(design) {
        2.0
    } else {
        1.0
    };
    let length = twins * stride.sqrt() * design.problem().horizon as f64 / horizon;
    ((BLOCKS * options.effort.clamp(0.25, 4.0) / length) as usize).max(BATCH)
}

/// The cases that failed, each once: corners come up again and again.
fn distinct_failures(runs: &[Run]) -> Vec<&Case> {
    let mut distinct: Vec<&Case> = Vec::new();
    for (case, _) in runs.iter().filter(|run| run.1.fault().is_some()) {
        if !distinct.iter().any(|it| (&it.start, &it.changes, it.quiet) == (&case.start, &case.changes, case.quiet)) {
            distinct.push(case);
        }
    }
    distinct
}

fn share_lost(runs: &[Run]) -> f64 {
    runs.iter().filter(|(_, outcome)| outcome.unsettled.is_some()).count() as f64 / runs.len() as f64
}

impl Examiner<'_> {
    /// So many blocks of runs, unless many of the first are lost; and the share that is.
    fn sample(&self, blocks: usize) -> (Vec<Run>, f64) {
        let mut runs = self.drawn(0..BATCH);
        if share_lost(&runs) < 0.25 {
            runs.extend(self.drawn(BATCH..blocks));
        }
        let lost = share_lost(&runs);
        (runs, lost)
    }

    /// While no run fails: tries fresh starts, and then those near the costliest.
    fn press(&self, runs: &mut Vec<Run>, blocks: usize, round: usize) {
        let (is_clean, fresh) = (|runs: &[Run]| runs.iter().all(|run| self.blame(run) == 0.0), (round + 1) << 16);
        // The errors in the actuators add so many axes that chance seldom finds the worst corner.
        if self.judge.trial.design.problem().has_stated_margins() {
            runs.extend(self.run(self.judge.ranges.corners()));
        }
        if round > 0 && is_clean(runs) {
            runs.extend(self.drawn(fresh..fresh + 3 * blocks));
        }
        if is_clean(runs) {
            runs.extend(self.judge.provoke(runs).runs);
        }
        let parameters = &self.judge.trial.design.problem().parameters;
        for climb in 1..=CLIMBS.min(blocks / BATCH) {
            if !is_clean(runs) {
                break;
            }
            let mut plain: Vec<&Run> = runs.iter().filter(|(case, _)| case.changes.is_empty()).collect();
            plain.sort_by(|a, b| b.1.cost.total_cmp(&a.1.cost));
            // Corners come up again and again.
            plain.dedup_by(|a, b| a.0.start == b.0.start);
            let values = |(Case { start, .. }, _): &&Run| {
                let uncertain = parameters.iter().zip(&start.parameter).filter(|(it, _)| it.range.is_some());
                start.state.iter().chain(&start.reference).chain(uncertain.map(|(_, value)| value)).copied().collect()
            };
            let parents: Vec<Vec<f64>> = plain.iter().take(CLIMBERS).map(values).collect();
            let first = fresh - BATCH * climb;
            let near = |block| self.block(block, |lane, rng| self.starts.vary(&parents[lane % parents.len()], rng));
            runs.extend(self.run((first..first + BATCH).flat_map(near).collect()));
        }
    }

    /// Blocks come in pairs, from uniform starts and from the edges. In every other pair the references change, if
    /// they may; and every third is run without noise.
    fn drawn(&self, blocks: Range<usize>) -> Vec<Run> {
        let (mut starts, costate_judge::Search { trial, ranges }) = (self.starts.clone(), self.judge);
        let block = |block: usize| {
            let (pair, cases) = (block / 2, self.block(block, |_, rng| starts.values((block % 2) as f64, rng)));
            let changing = pair % 2 == 1 && trial.design.problem().has_changing_references();
            let cases = cases.into_iter().map(move |case| Case { quiet: trial.rule.noisy && pair % 3 == 2, ..case });
            cases.map(move |case| if changing { ranges.with_changes(case, pair % 4 == 1) } else { case })
        };
        self.run(blocks.flat_map(block).collect())
    }

    /// Sixteen cases, with a random stream of their own.
    fn block(&self, number: usize, mut values: impl FnMut(usize, &mut Stream) -> Vec<f64>) -> Vec<Case> {
        let (ranges, first) = (self.judge.ranges, FIRST_STREAM + (number * LANES) as u64);
        let mut rng = random::stream(ranges.seed, first);
        (0..LANES).map(|lane| ranges.given(&values(lane, &mut rng), first + lane as u64)).collect()
    }

    fn run(&self, cases: Vec<Case>) -> Vec<Run> {
        let mut found = Findings::default();
        self.judge.add(&mut found, cases);
        found.runs
    }

    fn blame(&self, (_, outcome): &Run) -> f64 {
        let close = |(limits, reached): (&Interval, &Interval)| {
            let give = 1e-6 * reached.low.abs().max(reached.high.abs());
            reached.low < limits.low - give || reached.high > limits.high + give
        };
        if outcome.fault().is_some() {
            1.0
        } else {
            CLOSE_CALL * f64::from(self.limits.iter().zip(&outcome.reached).any(close))
        }
    }

    /// [`Check::cost`] and [`Check::envelope`], from the runs of [`Examiner::sample`].
    fn typical(&self, runs: &[Run]) -> (f64, Vec<f64>) {
        let uniform = || runs.chunks(LANES).step_by(2).flatten().filter(|(_, outcome)| outcome.unsettled.is_none());
        let costs: Vec<f64> =
            uniform().filter(|(case, _)| case.changes.is_empty() && !case.quiet).map(|run| run.1.cost).collect();
        let peak = |coordinate: &Coordinate| {
            let (Source::State(state), false) = (coordinate.source, coordinate.free) else { return f64::INFINITY };
            let peak = |(case, outcome): &Run| {
                (outcome.visited[state].high - case.rest[state]).max(case.rest[state] - outcome.visited[state].low)
            };
            let mut peaks: Vec<f64> = uniform().map(peak).collect();
            peaks.sort_by(f64::total_cmp);
            peaks.get(peaks.len() * 199 / 200).map_or(f64::INFINITY, |peak| (peak / coordinate.unit).max(1e-9))
        };
        let cost = costs.iter().sum::<f64>() / costs.len().max(1) as f64;
        (cost, self.judge.trial.design.coordinates().iter().map(peak).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mend_spoils_a_law_only_if_nothing_explains_its_cost() {
        let check = |lost: f64, touches: bool, cost: f64| Check { lost, touches, cost, ..Check::default() };
        let dearer = check(0.0, false, 10.1);
        assert!(dearer.spoils(&check(0.001, false, 10.0)));
        assert!(!dearer.spoils(&check(0.001, false, 10.09)), "the rise is slight");
        assert!(!dearer.spoils(&check(0.001, true, 10.0)), "a limit became stricter");
        assert!(!dearer.spoils(&check(0.05, false, 10.0)), "dear runs were saved");
        assert!(check(0.08, false, 10.1).spoils(&check(0.05, false, 10.0)));
    }
}
