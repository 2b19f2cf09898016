//! What a fit is doing.

use std::fmt;

use crate::{Method, Structure};

/// The part of a fit that has just begun. How many follow depends on what they find.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// A model of this kind and size is tried.
    Trying(Structure),
    /// Parameters are estimated by this method.
    Estimating(Method),
    /// The choice is made, and is refined on all of this many rows.
    Refining(usize),
}

/// Is told of a fit's progress, from any of its threads.
pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

impl fmt::Display for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trying(structure) => write!(formatter, "trying a model: {structure}"),
            Self::Estimating(Method::Innovations) => write!(formatter, "estimating by the innovation form"),
            Self::Estimating(method) => write!(formatter, "estimating by {method}"),
            Self::Refining(rows) => write!(formatter, "refining on all {rows} rows"),
        }
    }
}
