//! What the check of a task found.

use costate_judge::task::{Findings, Miss};
use costate_judge::{Approach, Named};
use costate_plants::Ending;
use serde::Serialize;

use super::optimum::Optimum;
use crate::Starts;

/// The verdict on a task's controller. Its `Display` is a summary for a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub(super) passed: bool,
    #[serde(skip)]
    pub(super) ending: Ending,
    /// What is true of the model and still alarming, a sentence each.
    #[serde(skip)]
    pub cautions: Vec<String>,
    /// How many starts were tried, and how many failed.
    pub starts: Starts,
    /// The first few runs that failed.
    pub failures: Vec<Failure>,
    /// Whether trajectory optimisation, which knows the plant and meets no noise, does the task from the start of the
    /// first of them. The search is local, so `false` is no proof.
    pub possible: Option<bool>,
    /// The mean cost of the fresh runs that pass; for a task that never ends, over the first horizon.
    pub cost: f64,
    /// For such a task, their mean cost per step in the fourth horizon.
    pub lasting_cost: Option<f64>,
    /// For a goal, the time that they take: on average, and at most in any run.
    pub time: Option<[f64; 2]>,
    /// The cost against trajectory optimisation, unless the plant is too large for that or no run passes.
    pub optimum: Option<Optimum>,
    /// The worst approach to each limit.
    pub limits: Vec<Approach>,
    /// Where the runs that pass end, within each of the task's bounds.
    pub ends: Vec<Approach>,
    /// Per error in the actuators that the file does not ask to be stood, the share of some fresh runs that it fails.
    pub fragility: Vec<Named<f64>>,
    /// Every run that was tried.
    #[serde(skip)]
    pub findings: Findings,
}

/// A run that failed.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// Its states, references and uncertain parameters.
    pub start: Vec<Named<f64>>,
    /// Whether its references changed on the way.
    pub references_change: bool,
    /// When it failed, if that was after more than a horizon.
    pub late: Option<f64>,
    /// What went wrong.
    pub fault: Miss,
}

impl Verdict {
    /// Whether every run tried does the task within its limits, at a cost that is not far above what can be reached.
    pub fn passed(&self) -> bool {
        self.passed
    }
}
