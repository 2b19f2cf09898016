//! Rest maps from the problem's own expressions, for many references whose states are simple and whose commands are
//! not, as with gravity on an arm.

use costate_autodiff::{Lanes, Number, Pack, Tape, Var};
use costate_plants::symbolic::{Factored, dot};
use costate_plants::{Problem, Time};
use nalgebra::DMatrix;

use super::survey::{Fit, GOAL, Survey, joined};
use crate::design::Refusal;

/// The rest points that must bear such a map out, and the most operations that it may take.
const SAMPLES: usize = 96;
const MOST_OPERATIONS: usize = 20_000;

impl Survey<'_> {
    /// The states of a `rough` map, with its commands moved by one Newton step to where the cost is least, or else to
    /// where they hold those states still. Nothing, unless one of the two is exact.
    pub fn exact(&mut self, rough: &Tape) -> Result<Option<Fit>, Refusal> {
        for residual in [Some(cost_slope(self.problem)), self.imbalance()].into_iter().flatten() {
            let tape = self.corrected(rough, &residual);
            if tape.nodes().len() <= MOST_OPERATIONS && self.holds_in_single_precision(&tape) {
                self.fill(SAMPLES)?;
                if self.holds_in_single_precision(&tape) {
                    return Ok(Some(self.judged(tape)));
                }
            }
        }
        Ok(None)
    }

    fn holds_in_single_precision(&self, tape: &Tape) -> bool {
        self.samples.iter().all(|sample| {
            let references: Vec<Lanes<f32>> = self.references(&sample.place).into_iter().map(Lanes::splat).collect();
            let mut gaps = tape.replay(Lanes::default(), &references).into_iter().zip(joined(&sample.rest));
            self.scales
                .iter()
                .zip(&mut gaps)
                .all(|(scale, (found, exact))| (found.lane(0) - exact).abs() <= GOAL * scale)
        })
    }

    /// Per control, how far it is from holding the states still, as the plant's slopes at the middle have it.
    fn imbalance(&self) -> Option<Tape> {
        let (problem, middle) = (self.problem, &self.samples[0]);
        let motion = on_rest(problem, |[state, _], at| {
            let moved = state[0].graph().call(&problem.dynamics.equations, &[at]);
            let motion = |index: usize| match problem.dynamics.time {
                Time::Continuous => moved[index],
                Time::Discrete => problem.states[index].wrapped(moved[index] - state[index]),
            };
            (0..state.len()).filter(|&index| !problem.states[index].free).map(motion).collect()
        });
        let at = [joined(&middle.rest), self.references(&middle.place)].concat();
        let slopes = slopes(problem, &motion).evaluate(&at);
        let slopes = DMatrix::from_row_slice(motion.outputs().len(), problem.controls.len(), &slopes);
        let inverse = (slopes.tr_mul(&slopes).try_inverse()? * slopes.transpose()).transpose();
        Some(Tape::trace(motion.inputs(), |graph, inputs| {
            let motion = graph.call(&motion, &[inputs]);
            inverse.column_iter().map(|weights| dot(&motion, &graph.constants(weights.as_slice()))).collect()
        }))
    }

    fn corrected(&self, rough: &Tape, residual: &Tape) -> Tape {
        let (problem, slopes) = (self.problem, slopes(self.problem, residual));
        Tape::trace(rough.inputs(), |graph, references| {
            let mut rest = graph.call(rough, &[references]);
            let [residual, slopes] = [residual, &slopes].map(|tape| graph.call(tape, &[&rest, references]));
            let step = Factored::new(slopes.chunks(residual.len()).map(<[_]>::to_vec).collect()).solve(residual);
            for ((command, step), control) in rest[problem.states.len()..].iter_mut().zip(step).zip(&problem.controls) {
                *command = control.limits.clip((*command - step).finite_or(*command));
            }
            rest
        })
    }
}

/// A function of the states, the controls and the references, which is also given the whole point that they make.
fn on_rest(problem: &Problem, function: impl for<'g> FnOnce([&[Var<'g>]; 2], &[Var<'g>]) -> Vec<Var<'g>>) -> Tape {
    let shape = problem.shape();
    Tape::trace(shape.states + shape.controls + shape.references, |_, inputs| {
        let (state, (control, reference)) = (&inputs[..shape.states], inputs[shape.states..].split_at(shape.controls));
        function([state, control], &problem.point(state, control, reference))
    })
}

fn cost_slope(problem: &Problem) -> Tape {
    on_rest(problem, |[_, control], at| at[0].graph().gradient(at[0].graph().call(&problem.cost(), &[at])[0], control))
}

/// The slopes of such a function by the controls, by rows.
fn slopes(problem: &Problem, function: &Tape) -> Tape {
    Tape::trace(function.inputs(), |graph, inputs| {
        let controls = &inputs[problem.states.len()..][..problem.controls.len()];
        graph.jacobian(&graph.call(function, &[inputs]), controls).concat()
    })
}
