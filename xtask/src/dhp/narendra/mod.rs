//! The experiments on Narendra's plant.

mod claims;
mod delayed;
mod study;

pub use study::{PLANT, Signal, TRAINING_STEPS, plan, settings};

use super::table::Experiment;
use super::trials::Sixteen;

pub const EXPERIMENTS: &[Experiment] = &[claims::critics, claims::tracking, claims::strategies, claims::learned_models];
