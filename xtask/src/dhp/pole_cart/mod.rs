//! The pole-cart experiments.

mod claims;
mod comparisons;
pub mod scores;
mod study;

pub use study::{Setup, Study};

use super::table::Experiment;

pub const EXPERIMENTS: &[Experiment] = &[
    claims::angle_only,
    claims::angle_and_position,
    comparisons::architectures,
    comparisons::strategies,
    comparisons::sampling,
    claims::longer_poles,
    claims::rough_models,
];
