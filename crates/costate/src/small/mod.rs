//! `--within` and `--fixed`: the cheapest step that is good enough, and a step in integers.
//!
//! Candidates are tried from the cheapest on. Each is judged as it will be exported: first by its cost beside the full
//! controller's, and then by the whole verdict.

mod experience;
mod meter;
mod regulator;
mod request;
pub(crate) mod task;

pub(crate) use regulator::smallest;
pub(crate) use request::{RISK, admit};
