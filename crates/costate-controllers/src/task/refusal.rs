//! Why a task gets no controller.

use costate_plants::ProblemError;

use crate::design::Refusal;

/// A task that is refused before any training.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum TaskRefusal {
    #[error(transparent)]
    Problem(#[from] ProblemError),
    #[error(transparent)]
    Rest(#[from] Refusal),
    #[error("the problem has no task, and asks only that the plant be brought to rest")]
    NoTask,
    #[error("a task on this plant may have a `horizon` of {0} steps at most; lengthen `dt`")]
    TooLong(usize),
    #[error("this plant is too large for a task's estimator; measure every state, or lower `substeps`")]
    TooLargeToEstimate,
    #[error("`--adaptive` is not implemented for tasks; give the parameters that may change a `range`")]
    Adaptive,
    #[error("the bounds that end the task put `{0}` beyond its own limits")]
    BeyondLimits(String),
}
