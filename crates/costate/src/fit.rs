//! The file of a model that was fitted to logs. [`identify`](crate::identify) does the fitting.

use std::path::Path;

use costate_equations::ProblemFile;
use costate_export::{Container, LoadError, WriteError};
use costate_identify::Model;
use costate_plants::Problem;

use crate::Error;

const MODEL: Container = Container { holds: "model", magic: *b"COSTATE\x02", version: 1 };

/// Opens a model file.
pub fn load_model(path: &Path) -> Result<Model, LoadError> {
    MODEL.load(path, Model::is_sound)
}

/// Writes a model file, whole or not at all.
pub fn save_model(path: &Path, model: &Model) -> Result<(), WriteError> {
    MODEL.save(path, model)
}

/// The problem in a file, on its own equations or on the model that it names.
pub fn problem_of(file: &ProblemFile) -> Result<Problem, Error> {
    Ok(match file.model_path()? {
        Some(model) => file.problem_on(&load_model(&model)?.fitted_plant())?,
        None => file.problem()?,
    })
}
