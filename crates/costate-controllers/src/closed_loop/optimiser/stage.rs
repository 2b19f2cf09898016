//! One step of the problem as the optimiser sees it.

use costate_autodiff::{Number, Pack, Tape, Var};
use costate_plants::{Control, Interval, Problem, Signals};

use crate::design::Design;
use costate_autodiff::Lanes;

pub(super) type Doubles = Lanes<f64>;

/// In typical costs of a step: the price of passing a limit by its scale.
const LIMIT_PRICE: f64 = 2e3;

/// Both tapes take the controls as they act, the stage's states, the references, and a factor on the penalties.
/// A control with a rate is given by its change instead, so that the rate is a plain bound.
#[derive(Debug)]
pub(super) struct Stage {
    pub controls: usize,
    /// The plant's states, followed by the last values of the `remembered` controls.
    pub states: usize,
    /// The controls whose change is priced or limited.
    pub remembered: Vec<usize>,
    /// To the next states and the cost, penalties included.
    pub step: Tape,
    /// To the `slopes`, the `curvatures`, and the cost's gradient, all by the controls and states.
    pub expansion: Tape,
    /// The rows and columns of the entries that are not always zero: of the step's Jacobian, and of the cost's Hessian.
    pub slopes: Vec<(usize, usize)>,
    pub curvatures: Vec<(usize, usize)>,
    /// How much the next step counts beside this one.
    pub discount: f64,
    angles: Vec<usize>,
    /// Per control, whether it has a rate.
    slow: Vec<bool>,
    /// Per control, the bounds on what stands for it, and its delay.
    actuators: Vec<(Interval, usize)>,
}

impl Stage {
    /// The problem's own cost and discount on the nominal plant, with the limits penalised at the samples.
    pub fn of_problem(design: &Design) -> Self {
        let problem = design.problem();
        Self::new(design, &problem.parameter_values(0.0, &[]), problem.discount, |at| {
            let (graph, groups) = (at.state[0].graph(), at.groups());
            let limits =
                problem.all_limits().into_iter().map(|it| breach(graph.call(&it.value, &groups)[0], it.bounds));
            let slow = problem.controls.iter().zip(at.control).filter(|(control, _)| control.rate.is_some());
            let stops = slow.map(|(control, &value)| breach(value, control.limits));
            [graph.call(&problem.cost(), &groups)[0], graph.sum(limits.chain(stops))]
        })
    }

    /// On the plant with these parameters. `price` gives the cost of a step, and the squares of its scaled breaches.
    pub fn new(
        design: &Design,
        parameters: &[f64],
        discount: f64,
        price: impl for<'g> Fn(Signals<'_, Var<'g>>) -> [Var<'g>; 2],
    ) -> Self {
        let (problem, shape, cost) = (design.problem(), design.problem().shape(), design.problem().cost());
        let priced = |index: usize| cost.depends_on([0], shape.change_input(index));
        let remembered: Vec<_> =
            (0..shape.controls).filter(|&j| problem.controls[j].rate.is_some() || priced(j)).collect();
        let (controls, states) = (shape.controls, shape.states + remembered.len());
        let step = Tape::trace(controls + states + shape.references + 1, |graph, row| {
            let signals = signals(problem, &remembered, row, parameters);
            let (at, strictness) = (shape.split(&signals), row[row.len() - 1]);
            let [cost, breaches] = price(at);
            let total = cost + breaches * strictness * (LIMIT_PRICE * design.cost_scale());
            let next = graph.call(&design.sampled().step, &[&signals]).into_iter().take(shape.states);
            next.chain(remembered.iter().map(|&index| at.control[index])).chain([total]).collect()
        });

        let (mut slopes, mut curvatures) = (Vec::new(), Vec::new());
        let expansion = Tape::trace(step.inputs(), |graph, inputs| {
            let (outputs, varying) = (graph.call(&step, &[inputs]), &inputs[..controls + states]);
            let gradient = graph.gradient(outputs[states], varying);
            let mut hessian = graph.jacobian(&gradient, varying);
            // Curvature that bends down would lead uphill.
            (0..varying.len()).for_each(|index| hessian[index][index] = hessian[index][index].max(graph.constant(0.0)));
            let jacobian = graph.jacobian(&outputs[..states], varying);
            [sparse(jacobian, &mut slopes), sparse(hessian, &mut curvatures), gradient].concat()
        });

        let per_step = |rate: f64| Interval::new(-rate * problem.dt, rate * problem.dt);
        let bounds = |control: &Control| control.rate.map_or(control.limits, per_step);
        Self {
            discount,
            slow: problem.controls.iter().map(|control| control.rate.is_some()).collect(),
            angles: (0..shape.states).filter(|&index| problem.states[index].angle).collect(),
            actuators: problem.controls.iter().map(|control| (bounds(control), control.delay)).collect(),
            controls,
            states,
            remembered,
            step,
            expansion,
            slopes,
            curvatures,
        }
    }

    /// The inputs at which the plant has a state and references, and the commands stay as they last were.
    pub fn row<'a>(&self, lane: impl Fn(usize) -> [&'a [f64]; 3]) -> Vec<Doubles> {
        let [state, control, reference] = [0, 1, 2].map(|group| {
            (0..lane(0)[group].len()).map(|index| Doubles::from_fn(|at| lane(at)[group][index])).collect::<Vec<_>>()
        });
        let chosen = (0..self.controls).map(|j| if self.slow[j] { Doubles::default() } else { control[j] });
        let remembered = self.remembered.iter().map(|&j| control[j]);
        chosen.chain(state).chain(remembered).chain(reference).chain([Doubles::splat(1.0)]).collect()
    }

    /// The problem's signals in a row of inputs.
    pub fn signals<N: Number>(&self, problem: &Problem, row: &[N], parameters: &[f64]) -> Vec<N> {
        signals(problem, &self.remembered, row, parameters)
    }

    /// What stands for a control in `row`, if it is to become `command`.
    pub fn toward(&self, control: usize, command: Doubles, row: &[Doubles]) -> Doubles {
        let last = self.remembered.iter().position(|&it| it == control).filter(|_| self.slow[control]);
        last.map_or(command, |at| command - row[self.controls + self.states - self.remembered.len() + at])
    }

    /// How far what stands for a control can go from rest.
    pub fn reach(&self, design: &Design, control: usize) -> f64 {
        self.actuators[control].0.radius().min(design.reach()[control])
    }

    /// Whether there are limits to penalise.
    pub fn has_penalties(&self) -> bool {
        self.step.depends_on([self.states], self.width() - 1)
    }

    /// How many inputs the tapes take.
    pub fn width(&self) -> usize {
        self.step.inputs()
    }

    /// Where a control that is now `present` may lie. Until its first command arrives, it cannot move.
    #[inline(always)]
    pub fn bounds(&self, time: usize, control: usize, present: Doubles) -> [Doubles; 2] {
        let (limits, delay) = self.actuators[control];
        if time < delay { [present; 2] } else { [Doubles::splat(limits.low), Doubles::splat(limits.high)] }
    }

    /// Writes by how much the states in one row of inputs exceed those in another, with angles wrapped.
    #[inline(always)]
    pub fn errors(&self, row: &[Doubles], other: &[Doubles], errors: &mut [Doubles]) {
        for index in 0..self.states {
            errors[index] = row[self.controls + index] - other[self.controls + index];
        }
        for &index in &self.angles {
            errors[index] = errors[index].wrap();
        }
    }
}

fn signals<N: Number>(problem: &Problem, remembered: &[usize], row: &[N], parameters: &[f64]) -> Vec<N> {
    let (chosen, rest) = row[..row.len() - 1].split_at(problem.controls.len());
    let (state, rest) = rest.split_at(problem.states.len());
    let (last, reference) = rest.split_at(remembered.len());
    let (mut control, mut change) = (chosen.to_vec(), vec![row[0].constant(0.0); chosen.len()]);
    for (&index, &last) in remembered.iter().zip(last) {
        match problem.controls[index].rate {
            Some(_) => (control[index], change[index]) = (last + chosen[index], chosen[index]),
            None => change[index] = chosen[index] - last,
        }
    }
    let parameter: Vec<N> = parameters.iter().map(|&value| row[0].constant(value)).collect();
    Signals { state, control: &control, reference, parameter: &parameter, change: &change }.groups().concat()
}

/// The square of how far a value lies beyond its bounds, in their scale.
fn breach(value: Var<'_>, bounds: Interval) -> Var<'_> {
    (bounds.excess(value) / bounds.scale()).square()
}

/// The entries that are not always zero. Their places go to `places`.
fn sparse<'g>(matrix: Vec<Vec<Var<'g>>>, places: &mut Vec<(usize, usize)>) -> Vec<Var<'g>> {
    let all = (0..matrix.len()).flat_map(|row| (0..matrix[row].len()).map(move |column| (row, column)));
    *places = all.filter(|&(row, column)| matrix[row][column].value() != Some(0.0)).collect();
    places.iter().map(|&(row, column)| matrix[row][column]).collect()
}
