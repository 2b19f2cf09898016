//! What a check found.

use costate_controllers::Controller;
use costate_judge::{Approach, Case, Fault, Named, Stability};
use costate_plants::Interval;
use serde::Serialize;

use crate::margins::Margins;
use crate::{Adaptation, Gap, Prospect, Unmodelled};

/// The verdict on a closed loop. Its `Display` is a summary for a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub(crate) passed: bool,
    /// What is true of the model and still alarming, a sentence each.
    #[serde(skip)]
    pub cautions: Vec<String>,
    /// How a small push away from rest fares.
    pub stability: Stability,
    /// How many starts were tried, and how many failed.
    pub starts: Starts,
    /// The first few starts that failed.
    pub failures: Vec<Failure>,
    /// Whether any commands could save the first of them.
    pub prospect: Option<Prospect>,
    /// If some starts failed: narrower start ranges, where any were found, from which the same search finds no failure.
    pub recoverable: Vec<Named<Interval>>,
    /// The mean cost over the horizon, from the fresh starts that pass.
    pub cost: f64,
    /// The clipped LQR on the same plant, if there is one.
    pub lqr: Option<Comparison>,
    /// The cost against trajectory optimisation.
    pub optimum: Optimum,
    /// Per state that rests, how far from rest the loop without noise ends when it starts there, at worst.
    pub offsets: Vec<Named<f64>>,
    /// The worst approach to each limit.
    pub limits: Vec<Approach>,
    /// What each state ranged over, in all runs that settled.
    pub states: Vec<Named<Interval>>,
    /// How far the plant may differ. Measured only for a controller that passes.
    pub margins: Option<Margins>,
    /// What stated margins cost. The caller fills this, since it takes another controller.
    pub price: Option<Price>,
    /// Where the loop never rests, the error of each state that the cost weighs.
    pub tracking: Vec<Named<Tracking>>,
    /// For a problem with an ideal, the Kullback-Leibler divergence from it per step.
    pub kl_rate: Option<Estimate>,
    /// The same for [`Settings::baseline`](crate::Settings::baseline).
    pub lqr_kl_rate: Option<Estimate>,
    /// For a fitted model, how much of the closed loop lies outside its data.
    pub outside_data: Option<OutsideData>,
    /// For a controller that learns: how it fares on changed plants. The caller fills this from [`adaptation`](crate::adaptation).
    pub adaptation: Vec<Adaptation>,
    /// Likewise, on plants that its model cannot describe, from [`unmodelled`](crate::unmodelled).
    pub unmodelled: Vec<Unmodelled>,
    /// What to draw.
    #[serde(skip)]
    pub evidence: Evidence,
}

impl Verdict {
    /// The cases that failed, or a sample of them. A controller that takes this one's place should be tried on those:
    /// fresh starts alone might pass it by luck.
    pub fn suspects(&self) -> Vec<Case> {
        costate_judge::suspects(self.evidence.cases.iter().filter(|(_, cost)| cost.is_none()).map(|(case, _)| case))
    }

    /// Whether the loop is stable at rest with its margins, and every run tried settles within its limits.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// Adds a sentence to the [causes](Verdict::causes) of a failure.
    pub fn advise(&mut self, sentence: String) {
        self.evidence.remedies.push(sentence);
    }
}

/// Mean costs over the horizon, with exact actuators and from the same starts.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Price {
    /// Of the controller, which has the stated margins.
    pub with: f64,
    /// Of the best that was found when none were asked for.
    pub without: f64,
}

/// How many starts were tried.
#[derive(Clone, Debug, Serialize)]
pub struct Starts {
    /// Drawn uniformly from the ranges.
    pub fresh: usize,
    /// Of those, how many failed.
    pub fresh_failed: usize,
    /// Chosen to be hard: corners, changing references, ascents and rest points.
    pub searched: usize,
    /// Of those, how many failed.
    pub searched_failed: usize,
    /// How many settled only when nudged.
    pub nudged: usize,
    /// If no start failed: with 95 % confidence, the share of the ranges that would is below this.
    pub failing_share_below: Option<f64>,
}

/// A start that failed.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// Its states, references and uncertain parameters.
    pub start: Vec<Named<f64>>,
    /// How its references were changed afterwards.
    pub changes: Vec<NewReferences>,
    /// What went wrong.
    pub fault: Fault,
}

/// References that were given during a run.
#[derive(Clone, Debug, Serialize)]
pub struct NewReferences {
    /// When, from the start.
    pub time: f64,
    /// Those that changed.
    pub references: Vec<Named<f64>>,
}

/// The clipped LQR beside the controller.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// Fresh starts tried.
    pub starts: usize,
    /// From how many the LQR fails.
    pub failed: usize,
    /// The LQR's mean cost over the starts from which both pass; not a number if there are none.
    pub cost: f64,
    /// The controller's, over the same starts.
    pub controller_cost: f64,
}

/// The controller beside trajectory optimisation.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Optimum {
    /// Optimisation began from the controller's own runs, so it finds the nearest optimum, and perhaps not the best.
    Compared {
        /// From how many starts.
        starts: usize,
        /// The controller's cost above rest over the optimiser's, minus one.
        excess: f64,
    },
    /// The controller costs many times what other commands do, and so fails.
    FarAbove(Gap),
    /// The comparison does not apply.
    Skipped {
        /// Why not.
        reason: &'static str,
    },
}

/// The root mean square of a state's error over the last quarter of the horizon, in the worst run.
#[derive(Clone, Debug, Serialize)]
pub struct Tracking {
    /// Under the controller.
    pub error: f64,
    /// Under the clipped LQR.
    pub lqr_error: Option<f64>,
}

/// A mean over runs.
#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    /// The mean.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
}

/// How much of the closed loop lies where a fitted model has seen no data.
#[derive(Clone, Debug, Serialize)]
pub struct OutsideData {
    /// The share of all steps within the horizon.
    pub share: f64,
    /// The farthest outside, in ranges of the data.
    pub farthest: f64,
}

/// The runs behind a verdict.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Every case tried, the fresh ones first, with its cost over the horizon if it passed.
    pub cases: Vec<(Case, Option<f64>)>,
    /// The clipped LQR that it was compared with.
    pub lqr: Option<Controller>,
    /// Which of the offsets is largest for its state's scale.
    pub(crate) largest_offset: Option<usize>,
    /// What may cure the failures, a sentence each.
    pub(crate) remedies: Vec<String>,
}
