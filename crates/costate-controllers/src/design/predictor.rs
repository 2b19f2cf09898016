//! Dead time, taken out of the problem by prediction.
//!
//! The commands in flight fix where the plant will be when the next one acts. The optimal law for a plant with a dead
//! time is therefore the optimal law without it, shown that predicted state (Kleinman, 1969).

use std::sync::Arc;

use costate_autodiff::{Activation, Layer, Number, Tape, Var};
use costate_plants::{ActuatorError, Local, Problem, Sampled};

use super::coordinates::Situation;
use super::limits::{LONGEST_FORESIGHT, foresight};

/// Runs the nominal model through the delay that all controls share, if that is long.
#[derive(Clone, Debug)]
pub(super) struct Predictor {
    /// The steps that it looks ahead.
    pub lead: usize,
    delays: Vec<usize>,
    /// From the states, the references, a drift per state and the controls of each step to the states and references.
    tape: Tape,
}

impl Predictor {
    pub fn new(problem: &Problem, sampled: &Sampled) -> Self {
        let (shape, lead) =
            (problem.shape(), Some(foresight(problem)).filter(|&it| it > LONGEST_FORESIGHT).unwrap_or(0));
        let (moving, held) = (shape.states + shape.references, 2 * shape.states + shape.references);
        let ahead = |steps: usize| {
            Tape::trace(held + steps * shape.controls, |graph, inputs| {
                inputs[held..].chunks(shape.controls).fold(inputs[..moving].to_vec(), |now, control| {
                    let point = problem.point(&now[..shape.states], control, &now[shape.states..]);
                    let mut next = graph.call(&sampled.step, &[&point]);
                    next.iter_mut().zip(&inputs[moving..held]).for_each(|(next, &drift)| *next = *next + drift);
                    next
                })
            })
        };
        let tape = if lead > 0 && is_affine(&ahead(1)) { as_layer(&ahead(lead)) } else { ahead(lead) };
        Self { lead, delays: problem.controls.iter().map(|control| control.delay).collect(), tape }
    }

    /// The problem that is left for the law. Its nominal actuators are as late as they are expected to be.
    pub fn remainder(&self, problem: &Problem) -> Problem {
        let mut problem = problem.clone();
        problem.controls.iter_mut().for_each(|control| control.delay -= self.lead);
        if let Some(lateness) = problem.error_parameter(ActuatorError::Lateness) {
            problem.parameters[lateness].value = problem.expected_lateness() * problem.dt;
        }
        problem
    }

    /// The situation and the references when the next command begins to act. Of the commands, the newest `depths` stay.
    pub fn ahead<'g>(
        &self,
        now: &Situation<'g>,
        [reference, drift]: [&[Var<'g>]; 2],
        depths: &[usize],
    ) -> (Situation<'g>, Vec<Var<'g>>) {
        let acting = |step: usize| now.past.iter().zip(&self.delays).map(move |(past, delay)| past[delay - 1 - step]);
        let controls: Vec<_> = (0..self.lead).flat_map(acting).collect();
        let mut state = now.state[0].graph().call(&self.tape, &[&now.state, reference, drift, &controls]);
        let reference = state.split_off(now.state.len());
        let past = now.past.iter().zip(depths).map(|(past, &depth)| past[..depth].to_vec()).collect();
        (Situation { state, past }, reference)
    }
}

fn is_affine(tape: &Tape) -> bool {
    let slopes =
        Tape::trace(tape.inputs(), |graph, inputs| graph.jacobian(&graph.call(tape, &[inputs]), inputs).concat());
    let constant = !(0..tape.inputs()).any(|input| slopes.depends_on(0..slopes.outputs().len(), input));
    // A jump has no slope, so the values must bear the slopes out too.
    constant && {
        let layer = as_layer(tape);
        [-7.3, -0.61, 0.013, 1.9, 340.0].into_iter().all(|size: f64| {
            let point: Vec<f64> = (1..=tape.inputs()).map(|index| size * (index as f64).sqrt()).collect();
            let mut both = tape.evaluate(&point).into_iter().zip(layer.evaluate(&point));
            both.all(|(exact, linear)| (exact - linear).abs() <= 1e-9 * (exact.abs() + size.abs()))
        })
    }
}

/// An affine tape as one layer, whose work is a multiplication per input and output.
fn as_layer(tape: &Tape) -> Tape {
    let origin = vec![0.0; tape.inputs()];
    let (values, slopes) = (tape.evaluate(&origin), Local::new(tape, tape.inputs()).jacobian(&origin));
    Tape::trace(tape.inputs(), |_, inputs| {
        // References that stay are passed on as they are, so that what follows from them need not be worked out anew.
        let copied = |row: usize| {
            values[row] == 0.0 && slopes.row(row).iter().enumerate().all(|(at, &it)| it == f64::from(at == row))
        };
        let rows: Vec<usize> = (0..values.len()).filter(|&row| !copied(row)).collect();
        let weight = |row: usize, column: usize| slopes[(rows[row], column)];
        let layer = Layer::from_fn((rows.len(), inputs.len()), Activation::Linear, weight, |row| values[rows[row]]);
        let mut outputs = inputs[..values.len()].to_vec();
        rows.iter().zip(Var::dense(&Arc::new(layer), inputs)).for_each(|(&row, value)| outputs[row] = value);
        outputs
    })
}
