//! Controllers that keep learning on the device.
//!
//! This is parameter estimation and a gain schedule around a fixed network. At each step the controller estimates the
//! plant's parameters, checks that they predict it, moves its rest point to theirs, and rescales what its network
//! sees so that the gain at rest is that of their Riccati solution. With no change it is the ordinary controller.
//! Its public cells are `status`, `freeze`, `fallbacks`, and an `estimate_…` per parameter.

mod error;
mod estimator;
mod law;
mod model;
mod monitor;
mod newton;
mod prediction;
mod program;
mod provisional;
mod readings;
mod rest;
mod schedule;
mod scores;
mod selection;
mod steady_state;
mod validation;
mod washout;

use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_controllers::observer::{self, ObserverError};
use costate_plants::{Objective, ProblemError};
use estimator::Estimator;
use law::ScheduledLaw;
use model::ParametricModel;
use prediction::Predictor;
use program::Program;
use rest::RestTracker;
use schedule::GainSchedule;

use crate::automatic::{self, Learnt, Options, Progress, Trained};

/// The most states and controls together.
pub const MAX_VARIABLES: usize = 64;

/// Why a problem cannot have an adaptive controller.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AdaptiveError {
    /// The problem uses a key that adaptation does not go with.
    #[error("an adaptive controller cannot have {key}: {remedy}")]
    Unsupported {
        /// The key of the problem file.
        key: &'static str,
        /// What to do.
        remedy: &'static str,
    },
    /// The learning step would not suit a small device.
    #[error("an adaptive controller can have {MAX_VARIABLES} states and controls together, and this has {0}")]
    TooLarge(usize),
    /// Nothing that could be estimated bears on the states that must rest.
    #[error("neither a parameter nor a control moves the states, so there is nothing to adapt")]
    NothingToLearn,
    /// The plant cannot be sampled once its actuators may change.
    #[error(transparent)]
    Problem(#[from] ProblemError),
    /// The states cannot be estimated from the measurements.
    #[error(transparent)]
    Observer(#[from] ObserverError),
}

/// The result of training. It has had no verdict yet.
#[derive(Clone, Debug)]
pub struct Adaptive {
    /// The adaptive controller, with the learning curve of the nominal plant.
    pub trained: Trained,
    /// The ordinary controller, which is what the adaptive one does until it learns something.
    pub frozen: Controller,
}

/// Trains an adaptive controller, calling `observe` now and then.
pub fn train(design: &Design, options: &Options, observe: &mut dyn FnMut(Progress)) -> Result<Adaptive, AdaptiveError> {
    check(design)?;
    around(&automatic::learn(design, options, observe), options.seed)
}

/// Refuses, before any training, a problem that [`around`] would refuse.
pub fn check(design: &Design) -> Result<(), AdaptiveError> {
    Predictor::new(design, &model(design)?)?;
    Ok(())
}

/// Makes an adaptive controller of a law for the nominal plant.
pub fn around(Learnt { design, law, curve, notes, .. }: &Learnt, seed: u64) -> Result<Adaptive, AdaptiveError> {
    let model = model(design)?;
    let (predictor, scheduled) = (Predictor::new(design, &model)?, ScheduledLaw::new(design, law));
    let (estimator, tracker) = (Estimator::new(&model), RestTracker::new(design, &model));
    let schedule = GainSchedule::new(&scheduled, &model, seed);
    let controller = Program { model: &model, predictor, estimator, tracker, law: &scheduled, schedule }.controller();
    let names: Vec<&str> = model.estimated.iter().map(|it| &*model.problem.parameters[it.index].name).collect();
    let note = format!("The controller estimates `{}` as it runs, and follows them.", names.join("`, `"));
    let trained = Trained { controller, curve: curve.clone(), notes: [&notes[..], &[note]].concat() };
    Ok(Adaptive { trained, frozen: observer::complete(design, law)? })
}

fn model(design: &Design) -> Result<ParametricModel, AdaptiveError> {
    refuse_unsupported(design)?;
    Some(ParametricModel::new(design)?).filter(|model| !model.estimated.is_empty()).ok_or(AdaptiveError::NothingToLearn)
}

fn refuse_unsupported(design: &Design) -> Result<(), AdaptiveError> {
    let problem = design.problem();
    if matches!(problem.objective, Objective::Ideal(_)) {
        return Err(AdaptiveError::Unsupported { key: "`[ideal]`", remedy: "give a `cost` in its place" });
    }
    let size = problem.states.len() + problem.controls.len();
    if size > MAX_VARIABLES { Err(AdaptiveError::TooLarge(size)) } else { Ok(()) }
}
