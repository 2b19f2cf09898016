//! What a model fitted to a log contributes to a problem.

use costate_autodiff::Tape;

use crate::State;

/// A fitted plant, in place of a problem's sample time and equations.
///
/// Its state is the outputs followed by the hidden states. Both tapes take that state, and then the inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct FittedPlant {
    /// The sample time.
    pub dt: f64,
    /// The names of the inputs. In a problem, each is a control or a reference.
    pub inputs: Vec<String>,
    /// The names of the measured outputs.
    pub outputs: Vec<String>,
    /// Per output, the standard deviation of its sensor's noise.
    pub noise: Vec<f64>,
    /// The states that are not measured, starting as they ranged in the log.
    pub hidden: Vec<State>,
    /// The next state.
    pub step: Tape,
    /// See [`Problem::novelty`](crate::Problem::novelty).
    pub novelty: Tape,
}
