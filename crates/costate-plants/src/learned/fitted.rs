//! What a model fitted to a log contributes to a problem.

use costate_autodiff::Tape;

use crate::{Interval, Parameter, State};

/// What the name of a hidden state begins with. No name in a problem file has a space.
const HIDDEN: &str = "hidden ";
/// A hidden state's tolerance, in its scales.
const LAX: f64 = 100.0;

/// A fitted plant, in place of a problem's sample time and equations.
///
/// Its state is the outputs followed by the hidden states. Its tapes take that state, the inputs once their
/// delays have passed, and the parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct FittedPlant {
    /// The sample time.
    pub dt: f64,
    /// The names of the inputs. In a problem, each is a control or a reference.
    pub inputs: Vec<String>,
    /// Per input, the steps until it acts.
    pub delays: Vec<usize>,
    /// Per input, why the log cannot support a controller that sets it, and what experiment would.
    pub objections: Vec<Option<String>>,
    /// The names of the measured outputs.
    pub outputs: Vec<String>,
    /// Per output, the standard deviation of its sensor's noise.
    pub noise: Vec<f64>,
    /// The states that are not measured, starting as they ranged in the log.
    pub hidden: Vec<State>,
    /// What the log leaves uncertain. The true plant is taken to lie within their ranges.
    pub parameters: Vec<Parameter>,
    /// What the sensors read.
    pub readings: Tape,
    /// The next state.
    pub step: Tape,
    /// See [`Problem::novelty`](crate::Problem::novelty).
    pub novelty: Tape,
}

impl FittedPlant {
    /// A hidden state. It has no goal of its own: it has arrived once the outputs have, and stay.
    pub fn hidden_state(number: usize, start: Interval) -> State {
        State { tolerance: Some(LAX * start.scale()), ..State::new(format!("{HIDDEN}{number}"), start.low, start.high) }
    }

    /// Whether a state is a hidden one, which the user cannot change.
    pub fn is_hidden(name: &str) -> bool {
        name.starts_with(HIDDEN)
    }
}
