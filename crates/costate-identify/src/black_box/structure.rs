//! What is told of the models that were tried.

use std::fmt;

/// Hidden states that linear models may have, and those with a network.
pub(super) const MOST_HIDDEN: usize = 6;

/// The kind and size of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Structure {
    /// Its states, the outputs among them.
    pub states: usize,
    /// The units of its network; none if it is linear.
    pub units: usize,
    /// If it is an ARX model, its lags of the outputs and of the inputs.
    pub lags: Option<[usize; 2]>,
}

impl fmt::Display for Structure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lags, self.units) {
            (Some([outputs, inputs]), _) => write!(formatter, "ARX({outputs}, {inputs})"),
            (None, 0) => write!(formatter, "linear, order {}", self.states),
            (None, units) => write!(formatter, "order {} with a network of {units} units", self.states),
        }
    }
}

/// A model that was tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// What it was.
    pub structure: Structure,
    /// Per output, the root mean square of its free-run error on the held-back rows.
    pub errors: Vec<f64>,
}
