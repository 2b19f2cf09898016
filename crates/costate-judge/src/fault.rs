//! What can go wrong in a run.

use costate_plants::Interval;
use serde::Serialize;

use crate::numerals::{range, short};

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
    #[error("`{state}` stays {} from rest, with `{control}` at its limit", short(*.distance))]
    OutOfReach { state: String, distance: f64, control: String },
    #[error("`{state}` keeps moving, over a span of {}", short(*.swing))]
    KeepsMoving { state: String, swing: f64 },
    #[error("`{state}` is closing in, but still {} from rest after four horizons", short(*.distance))]
    Slow { state: String, distance: f64 },
    #[error("`{state}` is {} from its goal (RMS), where {} is allowed", short(*.distance), short(*.allowed))]
    Astray { state: String, distance: f64, allowed: f64 },
    #[error("the cost per step keeps growing")]
    CostGrows,
    #[error("`{state}` is still {} from where a run from rest has it after four horizons, and at a higher cost", short(*.distance))]
    Remembers { state: String, distance: f64 },
    #[error("{name} reaches {}, outside its limits {}", *.value as f32, range(*.limits))]
    Limit { name: String, value: f64, limits: Interval },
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
