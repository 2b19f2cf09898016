//! What a log leaves open about its plant, and when that is too much to design on.

use costate_plants::Interval;
use nalgebra::{DMatrix, DVector};

/// A change to a model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Deviation {
    /// What is added to the next state: per unit of each state and input from its centre, and then a constant.
    pub direct: DMatrix<f64>,
    /// The rows that are added to each input's dead time.
    pub delays: DVector<f64>,
}

impl Deviation {
    pub fn zero(states: usize, inputs: usize) -> Self {
        Self { direct: DMatrix::zeros(states, states + inputs + 1), delays: DVector::zeros(inputs) }
    }
}

/// How the true plant may differ from a model, for all that the log shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Uncertainty {
    /// Any share from −1 to 1 of each may be added to the model.
    pub(crate) rivals: Vec<Deviation>,
    /// Per input, what loads and backlash may add to it.
    pub offsets: Vec<Interval>,
    /// Per input, three standard errors of its effect as a share of that, at the frequency where it is known best.
    pub vagueness: Vec<f64>,
    /// Per output, the error of free runs as a share of its spread.
    pub missed: Vec<f64>,
    /// Whether the inputs answered the outputs while the log was taken.
    pub feedback: bool,
}

impl Uncertainty {
    /// For a model of which only the free runs are known.
    pub(super) fn unknown(inputs: usize, missed: Vec<f64>) -> Self {
        let offsets = vec![Interval::new(0.0, 0.0); inputs];
        Self { rivals: Vec::new(), offsets, vagueness: vec![0.0; inputs], missed, feedback: false }
    }

    /// The independent ways in which the dynamics are uncertain enough for a design to allow for.
    pub fn directions(&self) -> usize {
        self.rivals.len()
    }

    pub(super) fn suits(&self, [states, inputs, outputs]: [usize; 3]) -> bool {
        let fits = |it: &Deviation| it.direct.shape() == (states, states + inputs + 1) && it.delays.len() == inputs;
        self.rivals.iter().all(fits)
            && [self.offsets.len(), self.vagueness.len(), self.missed.len()] == [inputs, inputs, outputs]
    }
}
