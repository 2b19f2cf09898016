//! The ways to estimate the parameters of equations.

use std::fmt;

/// What an estimate minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The error of free runs over windows of this many rows, each from a start that is estimated too.
    Simulation(usize),
    /// The error of a predictor that is corrected by the measurements through an estimated gain. Feedback and
    /// disturbances do not bias it, and it works on unstable plants.
    Innovations,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simulation(rows) => write!(formatter, "free runs of {rows} rows"),
            Self::Innovations => write!(formatter, "the innovation form, as the plant is unstable or disturbed"),
        }
    }
}
