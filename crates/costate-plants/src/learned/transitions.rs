//! Recorded steps, and whether they can tell the inputs apart.

use nalgebra::DMatrix;

use super::Scaling;

/// A variable is not excited if those before it explain all but this share of its variance.
const LEAST_OWN_VARIANCE: f64 = 1e-11;

/// Why recorded steps determine no model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum LearnError {
    #[error("{found} recorded steps are too few; this model needs at least {needed}")]
    TooFewSteps { found: usize, needed: usize },
    #[error("recorded step {0} holds a value that is not finite")]
    NotFinite(usize),
    #[error("state {0} is constant or a linear function of the states before it; record steps from more starts")]
    StateNotExcited(usize),
    #[error(
        "control {0} has no independent excitation: it is constant or a linear function of the states and the other \
         controls, so its effect cannot be told from theirs; add a random signal to it while recording"
    )]
    ControlNotExcited(usize),
    #[error("the model leaves no noise in some direction, so there is none to fit")]
    NoNoise,
}

/// Recorded steps `(x, u, x′)`, in any order.
#[derive(Clone, Debug, PartialEq)]
pub struct Transitions {
    states: usize,
    controls: usize,
    /// Step by step: the state, the control and the next state.
    values: Vec<f64>,
}

impl Transitions {
    /// No steps yet, of a plant with at least one state.
    pub fn new(states: usize, controls: usize) -> Self {
        assert!(states > 0, "a plant needs a state");
        Self { states, controls, values: Vec::new() }
    }

    /// Records one step.
    pub fn push(&mut self, state: &[f64], control: &[f64], next: &[f64]) {
        assert_eq!([state.len(), control.len(), next.len()], [self.states, self.controls, self.states]);
        self.values.extend(state.iter().chain(control).chain(next));
    }

    /// Each step's state, control and next state.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = [&[f64]; 3]> {
        self.values.chunks_exact(2 * self.states + self.controls).map(|step| {
            let (state, rest) = step.split_at(self.states);
            let (control, next) = rest.split_at(self.controls);
            [state, control, next]
        })
    }

    /// A column per step: the state, then the control.
    pub(super) fn inputs(&self) -> DMatrix<f64> {
        let values = self.iter().flat_map(|[state, control, _]| state.iter().chain(control).copied());
        DMatrix::from_iterator(self.states + self.controls, self.iter().len(), values)
    }

    /// A column per step: the change of the state.
    pub(super) fn changes(&self) -> DMatrix<f64> {
        let values = self.iter().flat_map(|[state, _, next]| next.iter().zip(state).map(|(next, now)| next - now));
        DMatrix::from_iterator(self.states, self.iter().len(), values)
    }

    /// Checks that the steps determine a linear model.
    pub fn check(&self) -> Result<(), LearnError> {
        let (found, size) = (self.iter().len(), self.states + self.controls);
        if found <= size {
            return Err(LearnError::TooFewSteps { found, needed: size + 1 });
        }
        if let Some(at) = self.values.iter().position(|value| !value.is_finite()) {
            return Err(LearnError::NotFinite(at / (size + self.states)));
        }
        let inputs = self.inputs();
        let scaled = Scaling::of_rows(&inputs).scale_rows(inputs);
        let mut left = &scaled * scaled.transpose() / found as f64;
        for index in 0..size {
            let own = left.column(index).into_owned();
            if own[index] < LEAST_OWN_VARIANCE {
                let control = index.checked_sub(self.states);
                return Err(control.map_or(LearnError::StateNotExcited(index), LearnError::ControlNotExcited));
            }
            left.ger(-1.0 / own[index], &own, &own, 1.0);
        }
        Ok(())
    }
}
