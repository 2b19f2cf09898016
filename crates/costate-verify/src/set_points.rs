//! How far states are from where the cost wants them.

use costate_autodiff::{Lanes, Machine, Number, Pack, Tape};
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_plants::rest::RestSolver;
use costate_plants::{Local, Objective, Problem};

use crate::settling::SETTLED;

/// The states in which the cost curves upward at rest, with the distance of each from its own best value.
pub struct SetPoints<'a> {
    design: &'a Design,
    pub states: Vec<usize>,
    /// From the signals to the cost's slope over its curvature: `x − goal`, if the cost holds `(x − goal)²`.
    errors: Tape,
    middle: Vec<f64>,
}

impl<'a> SetPoints<'a> {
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
        Self { design, states, errors, middle }
    }

    /// The states that `offset_free` must bring all the way: at rest they are at their best values, and can be
    /// kept there together at either end of each uncertain parameter's range.
    pub fn held(&self) -> Vec<usize> {
        let (problem, rest) = (self.design.problem(), self.design.rest(&self.middle));
        let small = |index: usize, error: f64| error.abs() < 0.1 * SETTLED * self.design.scales()[index];
        let errors = self.errors.evaluate(&problem.point(&rest.state, &rest.control, &self.middle));
        let reached = self.states.iter().zip(errors).filter(|&(&index, error)| small(index, error));
        let mut held: Vec<usize> = reached.map(|(&index, _)| index).collect();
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
