//! Estimators around a law that wants the states: for `[measurements]`, and for `offset_free`.
//!
//! [`complete`] and [`attach`] record them on the controller's own tape, so every export carries them. The other items are the
//! parts that they are made of, for building other estimators.

mod actuators;
mod changing;
mod changing_loads;
mod covariance;
mod filter;
mod flags;
mod memory;
mod model;
mod observability;
mod offset;
mod output_feedback;
mod tuning;
mod turns;

pub use actuators::Actuators;
pub use changing::{ChangingFilter, Corrected, Innovation, with_slopes};
pub use changing_loads::{ChangingIntegrator, Integrated};
use costate_autodiff::Tape;
pub use covariance::Covariance;
use filter::{Filter, Wanted};
pub use flags::{all_finite, below, select};
pub use memory::Memory;
use model::AugmentedModel;
pub use offset::LoadEffect;
use output_feedback::OutputFeedback;

use crate::design::Design;
use crate::{Controller, Port};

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
    if design.problem().measurements.is_empty() {
        Ok(())
    } else {
        filter(AugmentedModel::new(design), Wanted::Best).map(drop)
    }
}

/// Puts the estimators that the problem asks for around a controller that sees the states. If it asks for none, that
/// controller comes back unchanged.
pub fn attach(design: &Design, law: Controller) -> Result<Controller, ObserverError> {
    Ok(match output_feedback(design, &law, None, Wanted::Best)? {
        Some((feedback, measurements)) => feedback.around(law, measurements),
        None => law,
    })
}

/// The whole controller for a `law` on the design's coordinates, with the estimators that the problem asks for.
///
/// It does better than [`attach`] around [`Design::controller`]: the law is told the commands that were really given,
/// and only the estimate of the true state is held to the limits.
pub fn complete(design: &Design, law: &Tape) -> Result<Controller, ObserverError> {
    assemble(design, law, Wanted::Best)
}

/// Like [`complete`], with a steady gain in place of an extended filter's covariance. Near the middle rest point it is
/// the same loop, for far less work. A sensor that comes seldom still gets the extended filter.
pub fn complete_steady(design: &Design, law: &Tape) -> Result<Controller, ObserverError> {
    assemble(design, law, Wanted::Steady)
}

fn assemble(design: &Design, law: &Tape, wanted: Wanted) -> Result<Controller, ObserverError> {
    let on_states = design.controller(|errors, references| errors[0].graph().call(law, &[errors, references]));
    Ok(match output_feedback(design, &on_states, Some(law), wanted)? {
        Some((feedback, measurements)) => feedback.closed(on_states, measurements),
        None => on_states,
    })
}

/// The output feedback and its inputs, if the problem asks for one.
fn output_feedback(
    design: &Design,
    on_states: &Controller,
    law: Option<&Tape>,
    wanted: Wanted,
) -> Result<Option<(OutputFeedback, Vec<Port>)>, ObserverError> {
    let problem = design.problem();
    if problem.measurements.is_empty() && !problem.offset_free {
        return Ok(None);
    }
    let model = AugmentedModel::new(design);
    let filter = if problem.measurements.is_empty() { None } else { Some(filter(model.clone(), wanted)?) };
    let measurements = if filter.is_some() { model.ports() } else { on_states.measurements.clone() };
    Ok(Some((OutputFeedback::new(&model, filter.as_ref(), measurements.len(), law), measurements)))
}

fn filter(model: AugmentedModel<'_>, wanted: Wanted) -> Result<Filter<'_>, ObserverError> {
    let slopes = model.slopes(0.0);
    let readings = model.sense.evaluate(&slopes.point);
    if let Some(index) = (0..readings.len()).find(|&index| !(readings[index] + slopes.c.row(index).sum()).is_finite()) {
        return Err(ObserverError::NotSmooth(model.problem().measurements[index].name.clone()));
    }
    match observability::lost_states(&model) {
        states if states.is_empty() => Filter::new(model, wanted).ok_or(ObserverError::NoEstimator),
        states => Err(ObserverError::Unobservable { states }),
    }
}
