//! How far states are from where the cost wants them.

use costate_autodiff::{Lanes, Machine, Number, Pack, Tape};
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_plants::rest::RestSolver;
use costate_plants::{Local, Objective, Problem};

use crate::motion::SETTLED;

/// The states in which the cost curves upward at rest, with the distance of each from its own best value.
#[derive(Clone, Debug)]
pub struct SetPoints<'a> {
    design: &'a Design,
    /// Their places among the states.
    pub states: Vec<usize>,
    /// Which of them adds most to the cost when it is one span off.
    heaviest: Option<usize>,
    /// From the signals to the cost's slope over its curvature: `x − goal`, if the cost holds `(x − goal)²`.
    pub(crate) errors: Tape,
    middle: Vec<f64>,
}

impl<'a> SetPoints<'a> {
    /// Finds them at the rest point of the middle references.
    pub fn new(design: &'a Design) -> Self {
        let (problem, cost) = (design.problem(), design.problem().cost());
        let middle = problem.middle_references();
        let rest = design.rest(&middle);
        let steps: Vec<_> = design.scales().iter().map(|scale| 1e-4 * scale).enumerate().collect();
        let point = problem.point(&rest.state, &rest.control, &middle);
        let curvature = Local::new(&cost, steps.len()).hessian(&point, &[1.0], &steps).diagonal();
        let curved = |&index: &usize| curvature[index] * design.scales()[index].square() > 1e-6 * design.cost_scale();
        let states: Vec<usize> = (0..steps.len()).filter(curved).collect();
        let errors = problem.shape().trace(|graph, at| {
            let slopes = graph.gradient(graph.call(&cost, &at.groups())[0], at.state);
            states.iter().map(|&index| slopes[index] / curvature[index]).collect()
        });
        let weight = |index: &usize| curvature[*index] * design.spans()[*index].square();
        let heaviest = states.iter().copied().max_by(|a, b| weight(a).total_cmp(&weight(b)));
        Self { design, states, heaviest, errors, middle }
    }

    /// The states whose best values move with a reference that moves; or if there are none, the heaviest.
    pub(crate) fn followed(&self) -> Vec<usize> {
        let (problem, shape) = (self.design.problem(), self.design.problem().shape());
        let mut moving = (shape.states + shape.controls..).zip(&problem.references).filter(|(_, it)| it.moves);
        let follows = |at: &usize| moving.clone().any(|(input, _)| self.errors.depends_on([*at], input));
        let followed: Vec<usize> = (0..self.states.len()).filter(follows).map(|at| self.states[at]).collect();
        let heaviest = self.heaviest.filter(|&state| moving.next().is_some() || !problem.states[state].free);
        if followed.is_empty() { heaviest.into_iter().collect() } else { followed }
    }

    /// The states whose best values depend on nothing that moves.
    pub(crate) fn fixed(&self) -> Vec<usize> {
        let (problem, shape) = (self.design.problem(), self.design.problem().shape());
        let moving = (shape.states + shape.controls..).zip(&problem.references).filter(|(_, it)| it.moves);
        let inputs = (0..shape.states + shape.controls).chain(moving.map(|(input, _)| input));
        let alone = |at: &usize| inputs.clone().all(|it| it == self.states[*at] || !self.errors.depends_on([*at], it));
        (0..self.states.len()).filter(alone).map(|at| self.states[at]).collect()
    }

    /// The states that `offset_free` must bring all the way: at every rest point they are at their best values, and can be
    /// kept there together at either end of each uncertain parameter's range.
    pub fn held(&self) -> Vec<usize> {
        let (problem, rest) = (self.design.problem(), self.design.rest(&self.middle));
        let small = |index: usize, error: f64| error.abs() < 0.1 * SETTLED * self.design.scales()[index];
        let errors_at = |reference: Vec<f64>| {
            let rest = self.design.rest(&reference);
            self.errors.evaluate(&problem.point(&rest.state, &rest.control, &reference))
        };
        let errors: Vec<_> = problem.outer_references().into_iter().map(errors_at).collect();
        let reached = |&(at, &index): &(usize, &usize)| errors.iter().all(|errors| small(index, errors[at]));
        let mut held: Vec<usize> = self.states.iter().enumerate().filter(reached).map(|(_, &index)| index).collect();
        let distance = problem.shape().trace(|graph, at| {
            let error = |&index: &usize| (at.state[index] - rest.state[index]) / self.design.scales()[index];
            vec![graph.sum(held.iter().map(|index| error(index).square()))]
        });
        for (position, parameter) in problem.parameters.iter().enumerate() {
            for end in parameter.range.iter().flat_map(|range| [range.low, range.high]) {
                let mut other = Problem { objective: Objective::Cost(distance.clone()), ..problem.clone() };
                other.parameters[position].value = end;
                if let Ok(moved) = RestSolver::new(&other, &other.all_limits()).follow(&self.middle, &rest) {
                    held.retain(|&index| small(index, moved.state[index] - rest.state[index]));
                }
            }
        }
        held
    }

    /// Per state, the root mean square of its error over the last quarter of the horizon, in the worst run.
    pub fn tracking(&self, system: &ClosedLoop, starts: &[Start], conditions: &Conditions) -> Vec<f64> {
        let (horizon, machine) = (self.design.problem().horizon, Machine::<Lanes<f64>>::new(&self.errors));
        let late = horizon.div_ceil(4);
        let runs = system.each(starts, conditions, |mut block| {
            let (mut machine, mut sums) = (machine.clone(), vec![Lanes::default(); self.states.len()]);
            block.advance(horizon - late);
            for _ in 0..late {
                block.step();
                let errors = machine.run(&block.signals().groups());
                sums.iter_mut().zip(errors).for_each(|(sum, error)| *sum = *sum + error.square());
            }
            let spread = move |lane| sums.iter().map(|sum| (sum.lane(lane) / late as f64).sqrt()).collect::<Vec<_>>();
            (0..Lanes::<f64>::LANES).map(spread)
        });
        let worst = |index: usize| runs.iter().map(|run| run[index].finite_or(f64::INFINITY)).fold(0.0, f64::max);
        (0..self.states.len()).map(worst).collect()
    }
}
