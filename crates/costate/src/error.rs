//! Everything that can stop the way from a problem to files.

use costate_controllers::closed_loop::Mismatch;
use costate_controllers::design::Refusal;
use costate_controllers::observer::ObserverError;
use costate_export::{ExportError, LoadError, WriteError};
use costate_identify::{FitError, LogError};
use costate_plants::ProblemError;
use costate_strategies::adaptive::AdaptiveError;

/// Why there is no result. A controller that fails its verdict is no error: see [`Verdict`](crate::Verdict).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The problem file has a fault.
    #[error(transparent)]
    File(#[from] costate_equations::Error),
    /// The problem is not well formed.
    #[error(transparent)]
    Problem(#[from] ProblemError),
    /// No controller can do what the problem asks.
    #[error(transparent)]
    Refusal(#[from] Refusal),
    /// The states cannot be estimated from the measurements.
    #[error(transparent)]
    Observer(#[from] ObserverError),
    /// Fully probabilistic design refused the problem, or failed on it.
    #[error(transparent)]
    Probabilistic(#[from] costate_fpd::Error),
    /// A log has a fault.
    #[error(transparent)]
    Log(#[from] LogError),
    /// A fit or a prediction is refused.
    #[error(transparent)]
    Fit(#[from] FitError),
    /// The effort is not a positive number.
    #[error("the effort is {0}, but must be a positive number")]
    Effort(f64),
    /// The problem cannot have an adaptive controller.
    #[error(transparent)]
    Adaptive(#[from] AdaptiveError),
    /// The controller was made for another kind of plant.
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// A saved file cannot be read.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The controller cannot be exported as asked.
    #[error(transparent)]
    Export(#[from] ExportError),
    /// A file cannot be written.
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl Error {
    /// Whether training was tried and failed, rather than the input refused.
    pub fn is_failure(&self) -> bool {
        use costate_fpd::Error::{Diverged, RanAway, Unstable};
        matches!(self, Self::Probabilistic(RanAway { .. } | Diverged { .. } | Unstable))
    }
}
