//! Puts the states that a file implies into its problem.

use costate_autodiff::{Tape, Var, random};
use costate_plants::{Interval, Measurement, Problem, StateKind, Time};

use super::Reader;
use crate::expression::Unnamed;

/// Points at which a delayed signal's range is surveyed.
const SAMPLES: usize = 64;

impl<'g> Reader<'_, 'g> {
    /// Adds them after the others, with their equations. The controller sees only what the file has named.
    pub fn add_unnamed_states(&self, problem: &mut Problem) {
        let (unnamed, first, graph) = (self.scope.unnamed.borrow(), problem.states.len(), self.scope.graph);
        if unnamed.is_empty() {
            return;
        }
        let (time, dt, zero) = (problem.dynamics.time, problem.dt, graph.constant(0.0));
        let equation = |&Unnamed { ref state, var, equation }: &Unnamed<'g>| match (state.kind, time) {
            (StateKind::Bias, Time::Continuous) => zero,
            (StateKind::Delayed, Time::Continuous) => (equation - var) / dt,
            (StateKind::Clock, Time::Continuous) => zero + 1.0,
            (StateKind::Clock, Time::Discrete) => var + dt,
            _ => equation,
        };
        let spliced = |tape: &Tape, added: Vec<Var<'g>>| {
            let mut results = graph.call(tape, &[&self.scope.inputs.borrow()]);
            results.splice(first..first, added);
            graph.finish(&results)
        };
        problem.dynamics.equations = spliced(&problem.dynamics.equations, unnamed.iter().map(equation).collect());
        problem.noise = problem.noise.as_ref().map(|noise| spliced(noise, vec![zero; unnamed.len()]));
        problem.states.extend(unnamed.iter().map(|it| it.state.clone()));
        for (index, line) in (first..).zip(unnamed.iter()).filter(|(_, it)| it.state.kind == StateKind::Delayed) {
            let signal = graph.finish(&[line.equation]);
            problem.states[index].start = range_of(&signal, problem);
            problem.states[index].free |= (0..index).any(|it| problem.states[it].free && signal.depends_on([0], it));
        }
        let hides = unnamed.iter().any(|it| it.state.kind != StateKind::Clock);
        if hides && problem.measurements.is_empty() && self.is_strict() {
            let names = self.states.iter().chain(&self.outputs).map(|entry| entry.key);
            let sensor = |name| Some(Measurement::new(name, graph.finish(&[self.scope.get(name)?.var]), 0.0));
            problem.measurements = names.filter_map(sensor).collect();
        }
    }
}

/// What a signal ranges over at the start of a run, from random points of which most lie at the ends of their ranges.
fn range_of(signal: &Tape, problem: &Problem) -> Interval {
    let (ranges, mut rng) = (problem.ranges(), random::stream(0, 0));
    let mut toward_ends = |range: &Interval| range.bounded().nearest(3.0 * range.draw(&mut rng) - 2.0 * range.middle());
    let values = (0..SAMPLES).map(|_| signal.evaluate(&ranges.iter().map(&mut toward_ends).collect::<Vec<_>>())[0]);
    let points = values.filter(|value| value.is_finite()).map(|value| Interval::new(value, value));
    points.reduce(|a, b| Interval::new(a.low.min(b.low), a.high.max(b.high))).unwrap_or(Interval::new(0.0, 0.0))
}
