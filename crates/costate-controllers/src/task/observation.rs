//! What the networks see of a belief: numbers of order one.

use std::f64::consts::PI;

use costate_autodiff::{Number, Tape, Var};
use costate_plants::{Interval, StateKind};

use super::TaskDesign;
use super::belief::Belief;

/// No input of a network is larger.
const CUT_OFF: Interval = Interval::new(-8.0, 8.0);
/// The waves that are shown of an angle that a table is looked up by, as a track's curvature is.
const HARMONICS: usize = 10;
/// A longer preview, or a longer line of commands in flight, is shown as so many means.
const MOST_TAPS: usize = 12;
/// The last steps of a fixed duration, over which the best gains change fastest.
const LAST_STEPS: f64 = 4.0;

impl TaskDesign {
    /// `timed` says whether the steps that are left are shown.
    pub(super) fn observation<'g>(&self, belief: &Belief<'g>, timed: bool) -> Vec<Var<'g>> {
        let (problem, ranges, mut seen) = (&self.problem, &self.scales.ranges, Vec::new());
        for index in self.relevant_states() {
            let (state, value) = (&problem.states[index], belief.state[index]);
            if state.angle && ranges[index].radius() > PI / 2.0 {
                let in_table = problem.domains.iter().any(|domain| domain.value.depends_on([0], index));
                let waves = (1..=if in_table { HARMONICS } else { 1 }).map(|harmonic| value * harmonic as f64);
                seen.extend(waves.flat_map(|phase| [phase.sin(), phase.cos()]));
            } else if state.kind != StateKind::Clock || !timed {
                seen.push(state.wrapped(value - ranges[index].middle()) / ranges[index].scale());
            }
        }
        for place in self.present_references() {
            let (range, now) = (ranges[problem.states.len() + place], belief.reference[place]);
            let coming = taps(&belief.reference[place + 1..][..problem.references[place].preview]);
            seen.extend([range.scaled(now)].into_iter().chain(coming.map(|value| (value - now) / range.scale())));
        }
        for (index, (control, line)) in problem.controls.iter().zip(&belief.past).enumerate() {
            let remembers = problem.remembers(index) || control.dwell > 1 || problem.late_steps() > 0;
            let scaled = |command: Var<'g>| (command - control.limits.middle()) / self.scales.reach[index];
            seen.extend(taps(&line[..(line.len() - 1).max(usize::from(remembers))]).map(scaled));
            seen.extend((control.dwell > 1).then(|| belief.wait[index] * (2.0 / control.dwell as f64)));
        }
        if timed {
            let left = (-belief.elapsed + problem.horizon as f64).max(belief.elapsed.constant(0.0));
            seen.extend([left * (2.0 / problem.horizon as f64) - 1.0, left.constant(LAST_STEPS) / (left + LAST_STEPS)]);
        }
        // The law must be as fine as the bounds near them, and may be coarse far away.
        for (error, bound) in self.at_end(belief, &[]).0.into_iter().zip(&self.scales.bounds) {
            seen.push(asinh(error) * (2.0 / (2.0 * bound.distance).asinh()));
        }
        seen.extend(seen.is_empty().then(|| belief.elapsed.constant(0.0)));
        seen.into_iter().map(|value| CUT_OFF.clip(value)).collect()
    }

    /// The states that bear on a cost, a limit or a bound, now or later. A distance travelled may not.
    pub(super) fn relevant_states(&self) -> Vec<usize> {
        let (states, bounded) = (self.problem.states.len(), self.limits.iter().chain(&self.task.bounds));
        let tapes: Vec<&Tape> = bounded.map(|it| &it.value).chain([&self.cost]).chain(&self.task.final_cost).collect();
        let mut relevant: Vec<_> =
            (0..states).filter(|&it| tapes.iter().any(|tape| tape.depends_on([0], it))).collect();
        loop {
            let drives = |&state: &usize| self.problem.dynamics.equations.depends_on(relevant.iter().copied(), state);
            let wider: Vec<_> = (0..states).filter(|state| relevant.contains(state) || drives(state)).collect();
            if wider == relevant {
                return relevant;
            }
            relevant = wider;
        }
    }
}

fn taps<'g>(line: &[Var<'g>]) -> impl Iterator<Item = Var<'g>> {
    let mean = |values: &[Var<'g>]| values[0].graph().sum(values.iter().copied()) / values.len() as f64;
    line.chunks(line.len().div_ceil(MOST_TAPS).max(1)).map(mean)
}

fn asinh<N: Number>(value: N) -> N {
    let side = value.if_less(value.constant(0.0), value.constant(-1.0), value.constant(1.0));
    (value * side + (value.square() + 1.0).sqrt()).ln() * side
}
