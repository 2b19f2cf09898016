//! What a proof does not cover.

use costate_controllers::closed_loop::Mismatch;

use crate::engine::MOST_DIMENSIONS;

/// Why no proof is attempted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The controller was made for another kind of plant.
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// The problem or the controller has this feature.
    #[error("a proof does not cover {0}; `costate check` gives evidence instead")]
    Feature(String),
    /// There are this many dimensions.
    #[error(
        "the states, the commands remembered, the references and the uncertain parameters are {0} together, and a \
         proof takes {MOST_DIMENSIONS} at most; fix a parameter with `--set`, or narrow a reference to one value"
    )]
    Dimensions(usize),
    /// A number is too large to rule out an overflow.
    #[error(
        "the controller multiplies by more than 1e15, or it or the plant computes with a constant that is not finite"
    )]
    Magnitude,
}
