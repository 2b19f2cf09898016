//! From a file to its problem.

use crate::error::{Error, Result};
use crate::reader::{self, Purpose};
use crate::{Equations, ProblemFile};
use costate_plants::Problem;
use costate_plants::learned::FittedPlant;
use std::path::Path;

/// Reads a problem that has its own equations, with some parameters overridden.
pub fn read(path: impl AsRef<Path>, overrides: &[(String, f64)]) -> Result<Problem, Error> {
    ProblemFile::open(path)?.set_all(overrides).problem()
}

impl ProblemFile {
    /// The validated problem of a file that has its own equations.
    pub fn problem(&self) -> Result<Problem, Error> {
        self.parse(|top| Ok(reader::read(self, top, Purpose::Design)?.problem))
    }

    /// The validated problem of a file that names a fitted model.
    ///
    /// The file lists the model's outputs as its states, and each of its inputs as a control or as a reference.
    pub fn problem_on(&self, model: &FittedPlant) -> Result<Problem, Error> {
        self.parse(|top| Ok(reader::read(self, top, Purpose::DesignOn(model))?.problem))
    }

    /// The plant of a file that need give no cost, horizon or ranges, nor `dt`, which is then `default_dt`.
    pub fn equations(&self, default_dt: f64) -> Result<Equations, Error> {
        self.parse(|top| reader::read(self, top, Purpose::Estimate { default_dt }))
    }
}
