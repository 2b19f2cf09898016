//! The file of a model that was fitted to logs. [`identify`](crate::identify) does the fitting.

use std::path::Path;

use costate_controllers::design::Refusal;
use costate_controllers::observer::ObserverError;
use costate_equations::ProblemFile;
use costate_export::{Container, LoadError, WriteError};
use costate_identify::{FirstVersion, Model};
use costate_plants::Problem;
use costate_plants::learned::FittedPlant;
use costate_plants::rest::RestError;

use crate::Error;

const MODEL: Container = Container { holds: "model", magic: *b"COSTATE\x02", version: 2 };

/// Opens a model file, of this or any earlier version.
pub fn load_model(path: &Path) -> Result<Model, LoadError> {
    MODEL.load_any(path, |payload| {
        let model = if payload.version == 1 { payload.decode().map(|FirstVersion(it)| it) } else { payload.decode() };
        model.filter(Model::is_sound)
    })
}

/// Writes a model file, whole or not at all.
pub fn save_model(path: &Path, model: &Model) -> Result<(), WriteError> {
    MODEL.save(path, model)
}

/// The bytes of a model file, to write together with others.
pub fn encode_model(model: &Model) -> Vec<u8> {
    MODEL.encode(model)
}

/// The problem in a file, on its own equations or on the model that it names.
pub fn problem_of(file: &ProblemFile) -> Result<Problem, Error> {
    Ok(match file.model_path()? {
        Some(model) => file.problem_on(&load_model(&model)?.fitted_plant())?,
        None => file.problem()?,
    })
}

/// The same refusal, in terms of the problem's fitted model if that is at fault. The user can mend neither its
/// equations nor its hidden states.
pub fn blame(problem: &Problem, error: Error) -> Error {
    let is_hidden = |names: &[String]| names.iter().any(|name| FittedPlant::is_hidden(name));
    let is_models = |cause: &RestError| match cause {
        RestError::Drifts(_) => true,
        RestError::BreaksLimit(name) | RestError::Unbounded(name) => FittedPlant::is_hidden(name),
    };
    Error::Model(match &error {
        _ if problem.novelty.is_none() => return error,
        Error::Refusal(Refusal::Rest(cause)) if is_models(cause) => "has no steady state within the limits".to_owned(),
        Error::Refusal(Refusal::NoRestAt { references, cause }) if is_models(cause) => {
            format!("has no steady state within the limits with {references}")
        }
        Error::Refusal(Refusal::OutOfReach { references, control, needed }) => format!(
            "puts {references} out of reach: it needs `{control}` = {needed:.5}, beyond its limits, so that either the \
             reference's range is too wide or the model is wrong there"
        ),
        Error::Refusal(Refusal::NotStabilisable { .. }) => {
            "has a mode that no control reaches, and that does not die away".to_owned()
        }
        Error::Refusal(Refusal::NoEffect(control)) => format!("gives small changes of `{control}` no effect at rest"),
        Error::Refusal(Refusal::NoMinimum { variables }) if is_hidden(variables) => {
            "leaves the cost without a minimum".to_owned()
        }
        Error::Observer(ObserverError::Unobservable { states }) if is_hidden(states) => {
            "has a mode that no measurement shows, and that does not die away".to_owned()
        }
        _ => return error,
    })
}
