//! What a check found.

use costate_controllers::Controller;
use costate_controllers::closed_loop::Start;
use costate_plants::Interval;
use serde::Serialize;

use crate::Adaptation;
use crate::numerals::{range, short};

/// The verdict on a closed loop. Its `Display` is a summary for a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub(crate) passed: bool,
    /// How a small push away from rest fares.
    pub stability: Stability,
    /// How many starts were tried, and how many failed.
    pub starts: Starts,
    /// The first few starts that failed.
    pub failures: Vec<Failure>,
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
    /// How far the plant may differ. Measured only for a controller that passes.
    pub margins: Option<Margins>,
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
    /// What to draw.
    #[serde(skip)]
    pub evidence: Evidence,
}

impl Verdict {
    /// Whether the loop is stable at rest, and every start tried settles within its limits.
    pub fn passed(&self) -> bool {
        self.passed
    }
}

/// A value under the user's name for what it describes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Named<T> {
    /// The name.
    pub name: String,
    /// The value.
    pub value: T,
}

impl<T> Named<T> {
    pub(crate) fn new(name: &str, value: T) -> Self {
        Self { name: name.to_owned(), value }
    }
}

/// The loop near rest.
#[derive(Clone, Debug, Serialize)]
pub struct Stability {
    /// Whether small pushes die away.
    pub stable: bool,
    /// The factor by which the slowest of them changes in a step, at the worst rest point tried.
    pub spectral_radius: f64,
    /// Whether runs from near rest decided instead: where the radius is one, or rest lies on a limit, at which the
    /// loop has a kink and the radius describes only one side.
    pub by_simulation: bool,
    /// The references and uncertain parameters at that rest point.
    pub at: Vec<Named<f64>>,
}

/// How many starts were tried.
#[derive(Clone, Debug, Serialize)]
pub struct Starts {
    /// Drawn uniformly from the ranges.
    pub fresh: usize,
    /// Of those, how many failed.
    pub fresh_failed: usize,
    /// Chosen to be hard: corners, ascents and rest points.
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
    /// What went wrong.
    pub fault: Fault,
}

/// What went wrong in a run. Distances are in the state's own units.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Fault {
    #[error("`{state}` runs away")]
    RunsAway { state: String },
    #[error("a state or the cost stops being a number")]
    NotANumber,
    #[error("`{state}` comes to a standstill {} from rest", short(*.distance))]
    Stuck { state: String, distance: f64 },
    #[error("`{state}` keeps moving, over a span of {}", short(*.swing))]
    KeepsMoving { state: String, swing: f64 },
    #[error("`{state}` is closing in, but still {} from rest after four horizons", short(*.distance))]
    Slow { state: String, distance: f64 },
    #[error("the cost per step keeps growing")]
    CostGrows,
    #[error("`{state}` is still {} from where a run from rest has it after four horizons, and at a higher cost", short(*.distance))]
    Remembers { state: String, distance: f64 },
    #[error("{name} reaches {}, outside its limits {}", *.value as f32, range(*.limits))]
    Limit { name: String, value: f64, limits: Interval },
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
    /// The comparison does not apply.
    Skipped {
        /// Why not.
        reason: &'static str,
    },
}

/// The worst approach to a limit.
#[derive(Clone, Debug, Serialize)]
pub struct Approach {
    /// What is limited, with the user's name in backticks.
    pub name: String,
    /// Its limits.
    pub limits: Interval,
    /// What it ranged over, in all runs that settled.
    pub reached: Interval,
}

/// The largest changes tried, one at a time, under which a few runs still settle.
#[derive(Clone, Debug, Serialize)]
pub struct Margins {
    /// How many runs.
    pub starts: usize,
    /// Factors on the commands' distance from rest, from 0.1 to 10 at most.
    pub gain: Interval,
    /// Further steps of delay.
    pub delay_steps: usize,
    /// The same in units of time.
    pub delay: f64,
    /// Further noise on every input, as a share of its scale, that raises the cost by no more than a tenth.
    pub sensor_noise: f64,
    /// Factors on each parameter of the plant, from 0.1 to 10 at most.
    pub parameters: Vec<Named<Interval>>,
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
    /// Every start tried, the fresh ones first, with its cost over the horizon if it passed.
    pub starts: Vec<(Start, Option<f64>)>,
    /// The clipped LQR that it was compared with.
    pub lqr: Option<Controller>,
    /// Which of the offsets is largest for its state's scale.
    pub(crate) largest_offset: Option<usize>,
    /// Whether some runs were on a plant that the controller was not made for, and it is not offset-free.
    pub(crate) plant_differs: bool,
}
