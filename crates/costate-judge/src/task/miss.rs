//! The ways in which a run can fail its task.

use costate_plants::Interval;
use serde::Serialize;

use crate::Fault;
use crate::numerals::{range, short};

/// What went wrong in a run of a task.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Miss {
    #[error("the goal is not reached within the horizon: `{name}` is then {}, outside {}", short(*.value), range(*.bounds))]
    Late { name: String, value: f64, bounds: Interval },
    #[error("`{name}` ends at {}, outside {}", *.value as f32, range(*.bounds))]
    EndsOutside { name: String, value: f64, bounds: Interval },
    #[error("the controller sets `done` at time {}, when the task is not done", short(*.time))]
    DoneEarly { time: f64 },
    #[error("`done` is not set within the horizon")]
    NeverDone,
    #[error("the task is done, but the controller cannot be sure of it and goes on; then {then}")]
    Unsure { then: Box<Miss> },
    #[error("`{control}` is commanded to {} at time {}, against its {rule}", short(*.value), short(*.time))]
    Command { control: String, value: f64, time: f64, rule: &'static str },
    #[error(
        "the loop does not come to rest with slightly wrong or late actuators; state `[margins]` to train for them"
    )]
    LacksMargins,
    #[error(transparent)]
    #[serde(untagged)]
    Other(#[from] Fault),
}
