//! The path that a search took.

use super::check::Check;

/// A stage of the search, each of which yields a law.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Improving on an LQR.
    Regulate,
    /// Learning from nothing outside the LQR's basin.
    Explore,
    /// Larger explorers, which know the best trajectories of several others.
    Deepen,
    /// More training, from where the last check failed.
    Mend,
    /// The clipped LQR itself, as a law to fall back on.
    Linear,
}

/// A stage that was gone through, and what the check made of its law.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// Which.
    pub stage: Stage,
    /// The share of the check's runs that failed.
    pub failures: f64,
    /// Whether the loop lacked its margins.
    pub fragile: bool,
    /// The mean cost over the horizon of those that settled.
    pub cost: f64,
}

impl Entry {
    pub(super) fn new(stage: Stage, &Check { failures, fragile, cost, .. }: &Check) -> Self {
        Self { stage, failures, fragile, cost }
    }
}
