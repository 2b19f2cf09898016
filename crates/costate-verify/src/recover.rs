//! A start range that a controller does recover from, where it fails on the whole.

use costate_autodiff::LANES;
use costate_judge::{Case, Derivatives, Findings, Named, Ranges, Search};
use costate_plants::Interval;

use crate::margins::last;

/// Shares of the way from rest to the ends of the ranges.
const SHARES: [f64; 8] = [0.0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9];
/// Up to this many states, each is given back its whole range if it is not to blame.
const FEW_STATES: usize = 6;
const ATTEMPTS: usize = 3;

/// Narrows the ranges toward rest until the starts that failed lie outside, and pass when moved with the ranges;
/// then searches what is left in full.
///
/// Returns the states that had to be narrowed, or nothing if no such ranges were found.
pub fn suggest(search: &Search<'_>, derivatives: &Derivatives, found: &Findings, count: usize) -> Vec<Named<Interval>> {
    let (ranges, states) = (search.ranges, &search.ranges.design.problem().states);
    let rest = ranges.at_rest(1).swap_remove(0).rest;
    let centre = |(index, range): (usize, &Interval)| {
        let way = rest[index] - range.middle();
        range.nearest(range.middle() + states[index].wrapped(way))
    };
    let centres: Vec<f64> = ranges.states.iter().enumerate().map(centre).collect();
    let moved = |index: usize, value: f64, share: f64| centres[index] + (value - centres[index]) * share;
    let scaled = |case: &Case, share: &dyn Fn(usize) -> f64| {
        let state = case.start.state.iter().enumerate().map(|(index, &value)| moved(index, value, share(index)));
        Case { thorough: false, ..case.moved_to(state.collect()) }
    };

    let narrowed = |shares: &[f64]| -> Vec<Interval> {
        let ends = |(index, range): (usize, &Interval)| {
            Interval::new(moved(index, range.low, shares[index]), moved(index, range.high, shares[index]))
        };
        ranges.states.iter().enumerate().map(ends).collect()
    };

    let mut failed: Vec<Vec<f64>> = found.failures().map(|(case, _)| case.start.state.clone()).collect();
    let corners = ranges.corners();
    let spread = corners.iter().step_by(corners.len().div_ceil(LANES) | 1);
    let mut probes: Vec<Case> = found.failures().map(|run| &run.0).take(LANES).chain(spread).cloned().collect();
    let mut ladder = &SHARES[..];
    for _ in 0..ATTEMPTS {
        let holds = |shares: &[f64]| {
            let narrow = narrowed(shares);
            let outside = |state: &Vec<f64>| narrow.iter().zip(state).any(|(range, &value)| !range.contains(value));
            let probes: Vec<Case> = probes.iter().map(|case| scaled(case, &|index| shares[index])).collect();
            failed.iter().all(outside) && search.trial.all_pass(&probes)
        };
        let share = last(ladder, |share| holds(&vec![share; states.len()]));
        if share == 0.0 {
            break;
        }
        let mut shares = vec![share; states.len()];
        for index in (0..states.len()).filter(|_| (2..=FEW_STATES).contains(&states.len())) {
            shares[index] = 1.0;
            if shares.iter().all(|&share| share == 1.0) || !holds(&shares) {
                shares[index] = share;
            }
        }

        let narrow = Ranges { states: narrowed(&shares), ..*ranges };
        let search = Search { ranges: &narrow, ..*search };
        let mut found = search.sample(count);
        if found.is_clean() {
            found = search.ascend(derivatives, &found);
        }
        if found.is_clean() {
            let changed = (0..states.len()).filter(|&index| shares[index] < 1.0 && states[index].start.radius() > 0.0);
            return changed.map(|index| Named::new(&states[index].name, narrow.states[index])).collect();
        }
        failed.extend(found.failures().map(|(case, _)| case.start.state.clone()));
        probes.extend(found.failures().take(LANES).map(|run| scaled(&run.0, &|index| 1.0 / shares[index])));
        ladder = &ladder[..ladder.partition_point(|&rung| rung < share)];
    }
    Vec::new()
}
