//! The rest point: the steady state of least cost, within the limits.

mod program;

use std::f64::consts::PI;

use costate_autodiff::{Number, Tape, random};
use nalgebra::DVector;
use program::{Program, Solution};

use crate::{Interval, Limit, Local, Problem, State, Time};

/// Starting guesses tried when the first answer may be only a local minimum.
const GUESSES: usize = 24;
/// Costs this close, as a share of their spread over the ranges, tie.
const TIE: f64 = 1e-7;
/// Rest points this many scales apart are different ones, unless they differ only by whole turns.
const APART: f64 = 0.05;

/// Where a plant stays.
#[derive(Clone, Debug, PartialEq)]
pub struct RestPoint {
    /// The states. A free state has the middle of its start range.
    pub state: Vec<f64>,
    /// The commands that hold it there.
    pub control: Vec<f64>,
    /// The cost of each step there.
    pub cost: f64,
}

/// Why there is no rest point.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RestError {
    /// No steady state was found within the limits.
    #[error(
        "no command within the limits holds `{0}` still; if it need not come to rest, mark it `free = true`, or state a task with `[goal]`, `[final]` or `rests = false`"
    )]
    Drifts(String),
    /// Every steady state breaks a limit.
    #[error("every steady state breaks the limits of `{0}`")]
    BreaksLimit(String),
    /// The cost falls for ever among the steady states.
    #[error(
        "the cost has no minimum: it keeps falling as `{0}` grows; add a term that charges for it, or a limit, or end the runs with `final_cost`"
    )]
    Unbounded(String),
}

/// Finds a problem's rest points, with its nominal parameters.
#[derive(Clone, Debug)]
pub struct RestSolver {
    program: Program,
    /// The states that must rest. The unknowns are these, then the controls.
    resting: Vec<usize>,
    /// How far from a guess to look for other wells, per resting state: a whole turn for an angle.
    reaches: Vec<f64>,
    /// The name behind each constraint: the unknowns', and then the limits'.
    names: Vec<String>,
    middle: RestPoint,
}

impl RestSolver {
    /// A solver that keeps to the control limits and to `limits`.
    pub fn new(problem: &Problem, limits: &[Limit]) -> Self {
        let resting: Vec<usize> = (0..problem.states.len()).filter(|&state| !problem.states[state].free).collect();
        let middle = RestPoint {
            state: problem.states.iter().map(|state| state.start.middle()).collect(),
            control: problem.controls.iter().map(|control| control.limits.middle()).collect(),
            cost: 0.0,
        };
        let states = resting.iter().map(|&state| (&problem.states[state].name, problem.states[state].start));
        let controls = problem.controls.iter().map(|control| (&control.name, control.limits));
        let (mut names, ranges): (Vec<String>, Vec<Interval>) =
            states.chain(controls).map(|(name, range)| (name.clone(), range)).unzip();
        names.extend(limits.iter().map(|limit| limit.name.clone()));
        let bounds = (resting.iter().map(|_| Interval::new(0.0, 0.0)))
            .chain(problem.controls.iter().map(|control| control.limits))
            .chain(limits.iter().map(|limit| limit.bounds));
        let terms = Local::new(&terms(problem, limits, &resting), ranges.len());
        let references: Vec<Interval> = problem.references.iter().map(|reference| reference.range).collect();
        let program = Program::new(terms, &ranges, &references, bounds.collect());
        let reach = |state: &State| if state.angle { PI } else { 2.0 * state.start.scale() };
        let reaches = resting.iter().map(|&state| reach(&problem.states[state])).collect();
        Self { program, resting, reaches, names, middle }
    }

    /// The same solver with no limits on the controls, and unless `keep_others`, none at all.
    pub fn loosened(&self, keep_others: bool) -> Self {
        let (mut solver, unknowns) = (self.clone(), self.program.centre.len());
        let end = if keep_others { unknowns } else { self.program.bounds.len() };
        solver.program.bounds[self.resting.len()..end].fill(Interval::ALL);
        solver
    }

    /// A typical size of each control's changes: half its range, or if it has none, what it takes to move the plant.
    pub fn control_scales(&self) -> &[f64] {
        &self.program.scales.as_slice()[self.resting.len()..]
    }

    /// How much the cost of a step varies over the ranges.
    pub fn cost_scale(&self) -> f64 {
        self.program.spreads[0]
    }

    /// The rest point for a reference, and whether another one ties with it. Of those, it is nearest the middle.
    pub fn search(&mut self, reference: &[f64]) -> Result<(RestPoint, bool), RestError> {
        let (centre, mut rng) = (self.program.centre.clone(), random::stream(0, 1));
        let first = self.program.minimise(centre.clone(), reference);
        if first.is_feasible() && first.unconstrained && self.program.rises_from(&first.point, &self.reaches, reference)
        {
            return Ok((self.point(&first), false));
        }
        let mut found = vec![first];
        for guess in 0..GUESSES {
            let stretch = [0.5, 1.0, 0.5, 3.0][guess % 4];
            let offset = self.program.scales.map_with_location(|index, _, scale| {
                self.reaches.get(index).unwrap_or(&scale) * random::uniform(&mut rng, -stretch, stretch)
            });
            found.push(self.program.minimise(&centre + offset, reference));
        }
        if let Some(runaway) = found.iter().find(|solution| solution.runaway.is_some()) {
            return Err(self.failure(runaway));
        }
        let least = found.iter().filter(|it| it.is_feasible()).map(|it| it.cost).fold(f64::INFINITY, f64::min);
        let tied = found.iter().filter(|it| it.is_feasible() && it.cost <= least + TIE * self.cost_scale());
        let distance = |a: &Solution, b: &DVector<f64>| (&a.point - b).component_div(&self.program.scales).norm();
        let Some(best) = tied.clone().min_by(|a, b| distance(a, &centre).total_cmp(&distance(b, &centre))) else {
            let closest = found.iter().min_by(|a, b| a.violation.total_cmp(&b.violation));
            return Err(self.failure(closest.unwrap_or(&found[0])));
        };
        let apart = |other: &Solution| {
            let gap = |(a, b): (&f64, &f64)| (a - b).wrap().abs() > 1e-3 * (a - b).abs();
            distance(other, &best.point) > APART && other.point.iter().zip(&best.point).any(gap)
        };
        Ok((self.point(best), tied.into_iter().any(apart)))
    }

    /// The rest point for a reference, found by descent from one that is near.
    pub fn follow(&mut self, reference: &[f64], near: &RestPoint) -> Result<RestPoint, RestError> {
        let guess = self.resting.iter().map(|&state| near.state[state]).chain(near.control.iter().copied());
        let found = self.program.minimise(DVector::from_vec(guess.collect()), reference);
        if found.is_feasible() { Ok(self.point(&found)) } else { Err(self.failure(&found)) }
    }

    fn point(&self, solution: &Solution) -> RestPoint {
        // Rounding noise would keep constants from folding away later.
        let tidy = |index: usize| match solution.point[index] {
            value if value.abs() < 1e-10 * self.program.scales[index] => 0.0,
            value => value,
        };
        let mut point = RestPoint { cost: solution.cost, ..self.middle.clone() };
        self.resting.iter().enumerate().for_each(|(index, &state)| point.state[state] = tidy(index));
        for (index, control) in (self.resting.len()..).zip(&mut point.control) {
            *control = self.program.bounds[index].nearest(tidy(index));
        }
        point
    }

    fn failure(&self, solution: &Solution) -> RestError {
        match (solution.runaway, solution.violated) {
            (Some(unknown), _) => RestError::Unbounded(self.names[unknown].clone()),
            (None, row) if row < self.resting.len() => RestError::Drifts(self.names[row].clone()),
            (None, row) => RestError::BreaksLimit(self.names[row].clone()),
        }
    }
}

/// From the unknowns and the references to the cost, each resting state's motion, the controls and the limited values.
fn terms(problem: &Problem, limits: &[Limit], resting: &[usize]) -> Tape {
    let shape = problem.shape();
    Tape::trace(resting.len() + shape.controls + shape.references, |graph, inputs| {
        let (control, reference) = inputs[resting.len()..].split_at(shape.controls);
        let middles: Vec<f64> = problem.ranges().iter().map(|range| range.middle()).collect();
        let mut state = graph.constants(&middles[..shape.states]);
        resting.iter().zip(inputs).for_each(|(&index, &value)| state[index] = value);
        let point = problem.point(&state, control, reference);
        let at = [&point[..]];

        let moved = graph.call(&problem.dynamics.equations, &at);
        let motion = |&index: &usize| match problem.dynamics.time {
            Time::Continuous => moved[index],
            Time::Discrete => problem.states[index].wrapped(moved[index] - state[index]),
        };
        (graph.call(&problem.cost(), &at).into_iter().chain(resting.iter().map(motion)))
            .chain(control.iter().copied())
            .chain(limits.iter().map(|limit| graph.call(&limit.value, &at)[0]))
            .collect()
    })
}
