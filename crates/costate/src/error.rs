//! Everything that can stop the way from a problem to files.

use costate_controllers::closed_loop::Mismatch;
use costate_controllers::design::Refusal;
use costate_controllers::observer::ObserverError;
use costate_controllers::task::TaskRefusal;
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
    /// A task is refused.
    #[error(transparent)]
    Task(#[from] TaskRefusal),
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
    /// The problem is refused for what its fitted model does, which the plant may not.
    #[error(
        "the fitted model {0}. Compare the gains and poles that `costate fit` printed with what you know of the \
         plant. If they are wrong, log it where the controller is to work, with steps held until it settles, and fit \
         again; `--linear` or a lower `--order` gives a simpler model"
    )]
    Model(String),
    /// The effort is not a positive number.
    #[error("the effort is {0}, but must be a positive number")]
    Effort(f64),
    /// The per cent of cost to give up is not a number from zero up.
    #[error("`--within` is {0}, but must be a per cent of the cost, from zero up")]
    Within(f64),
    /// A randomised controller is not made smaller.
    #[error("`--within` does not cover a randomised controller, which `[ideal]` asks for")]
    NoSmallerDensity,
    /// The best controller in integers costs so many per cent more than the full one.
    #[error(
        "in integers even the full law costs {0} % more than the full controller; raise `--within`, or leave it out"
    )]
    Dearer(String),
    /// [`train`](crate::train) was asked for what only a verdict can choose.
    #[error("`within` and `fixed` choose a controller by its verdict, so they need `solve` and not `train`")]
    NeedsVerdict,
    /// The controller has no integer form.
    #[error(transparent)]
    Unfixable(#[from] costate_device::Unfixable),
    /// The problem cannot have an adaptive controller.
    #[error(transparent)]
    Adaptive(#[from] AdaptiveError),
    /// The controller was made for another kind of plant.
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// A proof cannot model the problem or the controller.
    #[error(transparent)]
    Proof(#[from] costate_prove::Refusal),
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
