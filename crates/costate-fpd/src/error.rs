//! Why no controller was designed.

use costate_critics::riccati::RiccatiError;
use costate_plants::learned::LearnError;

/// Why no controller was designed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Error {
    #[error("{0} is not symmetric and positive definite")]
    NotPositiveDefinite(String),
    #[error(
        "the {role} of `{name}` has the standard deviation {std} at {place}, so its covariance is not positive definite \
         and the divergence is infinite; with `[ideal]`, every entry of `[noise]` and every `std` must be positive"
    )]
    NoSpread { role: &'static str, name: String, std: f64, place: String },
    #[error("the size of {0} does not fit the numbers of states and controls")]
    WrongSize(String),
    #[error("{what} is {value}, but must be {allowed}")]
    OutOfRange { what: &'static str, value: f64, allowed: String },
    #[error("fully probabilistic design needs `[ideal]` in place of `cost`")]
    NoIdeal,
    #[error("`[ideal]` cannot be used with {feature}: {reason}")]
    Unsupported { feature: String, reason: &'static str },
    #[error("the controller does not stabilise the plant, so its divergence grows without bound")]
    Unstable,
    #[error(
        "learning diverged in round {round}: the critic has no limit while the controller does not stabilise the \
         plant; use value iteration or a stabilising start, and check that the controls reach every unstable mode"
    )]
    Diverged { round: usize },
    #[error(
        "training diverged: `{state}` ran away in {percent:.0} % of the trial runs; lower `[noise]`, widen the \
         controls' limits, or narrow the start ranges"
    )]
    RanAway { state: String, percent: f64 },
    #[error("the weights of the plant's mixture must not depend on the state or the control")]
    VaryingWeights,
    #[error(transparent)]
    Learn(#[from] LearnError),
    #[error(transparent)]
    Riccati(#[from] RiccatiError),
}

/// Refuses a setting unless `holds`.
pub(crate) fn require(holds: bool, what: &'static str, value: f64, allowed: impl Into<String>) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::OutOfRange { what, value, allowed: allowed.into() }) }
}
