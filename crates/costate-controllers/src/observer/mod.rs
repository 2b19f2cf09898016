//! Estimators around a law that wants the states: for `[measurements]`, and for `offset_free`.
//!
//! [`attach`] records them on the controller's own tape, so every export carries them. The other items are the
//! parts that they are made of, for building other estimators.

mod actuators;
mod casing;
mod changing;
mod covariance;
mod filter;
mod flags;
mod memory;
mod model;
mod observability;
mod offset;
mod tuning;

pub use actuators::Actuators;
use casing::Casing;
pub use changing::{ChangingFilter, Corrected, Innovation, with_slopes};
pub use covariance::Covariance;
use filter::Filter;
pub use flags::{all_finite, below, select};
pub use memory::Memory;
use model::Model;

use crate::Controller;
use crate::design::Design;

/// Why the states cannot be estimated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ObserverError {
    /// Errors in these states neither show in a sensor nor die away.
    #[error(
        "`{}` cannot be observed from the measurements near rest; add a measurement that depends on it, \
         or mark a state that need not come to rest `free = true`",
        .states.join("`, `")
    )]
    Unobservable {
        /// The user's names for them.
        states: Vec<String>,
    },
    /// The filter's Riccati equation has no solution.
    #[error("no stable estimator exists for these measurements; add one of a state that runs away")]
    NoEstimator,
    /// A sensor has no usable value or slope.
    #[error("the measurement `{0}` has no finite value or slope at the rest point")]
    NotSmooth(String),
    /// A [`ChangingFilter`] must be an extended one.
    #[error("this plant is too large to adapt through `[measurements]`; measure every state, or use `offset_free`")]
    TooLargeToAdapt,
}

/// Refuses, before any training, a problem that [`attach`] would refuse.
pub fn check(design: &Design) -> Result<(), ObserverError> {
    if design.problem().measurements.is_empty() { Ok(()) } else { filter(Model::new(design)).map(drop) }
}

/// Puts the estimators that the problem asks for around a controller that sees the states. If it asks for none, that
/// controller comes back unchanged.
pub fn attach(design: &Design, law: Controller) -> Result<Controller, ObserverError> {
    let problem = design.problem();
    if problem.measurements.is_empty() && !problem.offset_free {
        return Ok(law);
    }
    let model = Model::new(design);
    let filter = if problem.measurements.is_empty() { None } else { Some(filter(model.clone())?) };
    let measurements = if filter.is_some() { model.ports() } else { law.measurements.clone() };
    Ok(Casing::new(&model, filter.as_ref(), measurements.len()).around(law, measurements))
}

fn filter(model: Model<'_>) -> Result<Filter<'_>, ObserverError> {
    let slopes = model.slopes(0.0);
    let readings = model.sense.evaluate(&slopes.point);
    if let Some(index) = (0..readings.len()).find(|&index| !(readings[index] + slopes.c.row(index).sum()).is_finite()) {
        return Err(ObserverError::NotSmooth(model.problem().measurements[index].name.clone()));
    }
    match observability::lost_states(&model) {
        states if states.is_empty() => Filter::new(model).ok_or(ObserverError::NoEstimator),
        states => Err(ObserverError::Unobservable { states }),
    }
}
