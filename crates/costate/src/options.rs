//! What is asked of a training, and what it tells of its progress.

use costate_strategies::automatic::Progress;

/// How to train. The defaults suit every problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The same seed gives the same controller, on any number of threads.
    pub seed: u64,
    /// Scales the training budget, retries included. Any positive number.
    pub effort: f64,
    /// Whether the controller goes on learning while it runs.
    pub adaptive: bool,
    /// If given, [`solve`](crate::solve) seeks the cheapest step that passes, and costs at most so many per cent more.
    pub within: Option<f64>,
    /// Whether [`solve`](crate::solve) gives a controller that computes in integers.
    pub fixed: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, effort: 1.0, adaptive: false, within: None, fixed: false }
    }
}

/// What [`solve_observed`](crate::solve_observed) is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Training has come this far.
    Training(Progress),
    /// A controller is finished, and its verdict begins.
    Checking,
    /// A smaller law is being trained.
    Shrinking,
}
