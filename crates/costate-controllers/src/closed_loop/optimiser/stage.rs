//! One step of the problem as the optimiser sees it.

use costate_autodiff::{Number, Pack, Tape, Var};
use costate_plants::{Control, Interval, Signals};

use super::Doubles;
use crate::design::Design;

/// In typical costs of a step: the price of passing a limit by its scale, and, per step of the horizon, that of
/// ending a scale away.
const LIMIT_PRICE: f64 = 2e3;
const END_PRICE: f64 = 1e3;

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
    /// Per state of the plant, the price of the square of its error at the end.
    pub end_prices: Vec<f64>,
    angles: Vec<usize>,
    /// Per control, the bounds on what stands for it, and its delay.
    actuators: Vec<(Interval, usize)>,
}

impl Stage {
    pub fn new(design: &Design) -> Self {
        let (problem, shape, cost) = (design.problem(), design.problem().shape(), design.problem().cost());
        let priced = |index: usize| cost.depends_on([0], shape.change_input(index));
        let remembered: Vec<_> =
            (0..shape.controls).filter(|&j| problem.controls[j].rate.is_some() || priced(j)).collect();
        let (controls, states) = (shape.controls, shape.states + remembered.len());
        let step = Tape::trace(controls + states + shape.references + 1, |graph, inputs| {
            let (strictness, (chosen, rest)) =
                (inputs[inputs.len() - 1], inputs[..inputs.len() - 1].split_at(controls));
            let (state, (last, reference)) = (&rest[..shape.states], rest[shape.states..].split_at(remembered.len()));
            let (mut control, mut change) = (chosen.to_vec(), vec![graph.constant(0.0); controls]);
            for (&index, &last) in remembered.iter().zip(last) {
                match problem.controls[index].rate {
                    Some(_) => (control[index], change[index]) = (last + chosen[index], chosen[index]),
                    None => change[index] = chosen[index] - last,
                }
            }
            let parameter = problem.parameter_values(strictness, &[]);
            let at = Signals { state, control: &control, reference, parameter: &parameter, change: &change }.groups();

            let limits = problem.all_limits().into_iter().map(|it| breach(graph.call(&it.value, &at)[0], it.bounds));
            let slow = problem.controls.iter().zip(&control).filter(|(control, _)| control.rate.is_some());
            let stops = slow.map(|(control, &value)| breach(value, control.limits));
            let total = graph.call(&cost, &at)[0]
                + graph.sum(limits.chain(stops)) * strictness * (LIMIT_PRICE * design.cost_scale());
            let next = graph.call(&design.sampled().step, &at).into_iter().take(shape.states);
            next.chain(remembered.iter().map(|&index| control[index])).chain([total]).collect()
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
        let end_price = END_PRICE * problem.horizon as f64 * design.cost_scale();
        let scaled = problem.states.iter().zip(design.scales());
        Self {
            end_prices: scaled
                .map(|(state, scale)| if state.free { 0.0 } else { end_price / scale.square() })
                .collect(),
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
