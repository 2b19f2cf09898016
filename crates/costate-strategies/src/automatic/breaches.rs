//! Breaches of a limit that are more than a near miss.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::ClosedLoop;
use costate_controllers::design::Design;
use costate_judge::{Depth, Fault, Outcome, Ranges, Trial};

/// The share of a limit's size beyond which a breach is deep.
const DEEP: f64 = 0.03;

/// The limits that a run passes by far, each with whether at its upper end.
pub(super) fn deep(trial: &Trial<'_>, outcome: &Outcome) -> Vec<(usize, bool)> {
    let sizes = trial.design.limit_sizes().into_iter().enumerate().filter(|_| outcome.breach.is_some());
    let passed = |(index, size): (usize, f64)| {
        let (limits, reached) = (trial.limits[index].limits, outcome.reached[index]);
        let (below, above) = (limits.low - reached.low, reached.high - limits.high);
        let ends = [(below, false), (above, true)].into_iter();
        ends.filter(move |&(beyond, _)| beyond > DEEP * size).map(move |(_, upper)| (index, upper))
    };
    sizes.flat_map(passed).collect()
}

/// The design made wary of those limits that the LQR overruns although the filter guards them, if there are any. It has
/// shields if those save every run.
pub(super) fn wary(design: &Design, seed: u64) -> Option<Design> {
    let ends = overrun_among(design, &design.driven_limits(true), seed)?;
    Some(saved(design, &ends, seed).unwrap_or_else(|| design.wary_of(&ends, false)))
}

/// The design with shields for the limits that the LQR overruns and that are left to the law, if those save every run.
pub(super) fn shielded(design: &Design, seed: u64) -> Option<Design> {
    saved(design, &overrun_among(design, &design.driven_limits(false), seed)?, seed)
}

/// The design with shields for these `ends`, if the LQR then overruns none of them.
fn saved(design: &Design, ends: &[(usize, bool)], seed: u64) -> Option<Design> {
    let shielded = design.wary_of(ends, true);
    overrun(&shielded, seed)?.iter().all(|end| !ends.contains(end)).then_some(shielded)
}

/// Those of [`overrun`] that belong to `limits`, if there are any.
fn overrun_among(design: &Design, limits: &[usize], seed: u64) -> Option<Vec<(usize, bool)>> {
    let mut ends = if limits.is_empty() { Vec::new() } else { overrun(design, seed)? };
    ends.retain(|(limit, _)| limits.contains(limit));
    (!ends.is_empty()).then_some(ends)
}

/// The ends of limits that the LQR passes by far, in a few runs.
fn overrun(design: &Design, seed: u64) -> Option<Vec<(usize, bool)>> {
    let system = ClosedLoop::new(design.problem(), design.sampled(), &design.linear()).ok()?;
    let ranges = Ranges::new(design, seed, false);
    let trial = Trial { depth: Depth::Quick, ..Trial::new(&ranges, &system) };
    let outcomes = trial.run(&[ranges.nominal(LANES), ranges.changing(LANES)].concat());
    // A run that blows up passes both ends, and does not tell which came first.
    let mut ends: Vec<_> = outcomes
        .iter()
        .filter(|it| !matches!(it.unsettled, Some(Fault::RunsAway { .. } | Fault::NotANumber)))
        .flat_map(|outcome| deep(&trial, outcome))
        .collect();
    ends.sort_unstable();
    ends.dedup();
    Some(ends)
}
