//! Controllers that keep learning on the device.
//!
//! At each step the controller estimates the plant's parameters, moves its rest point to theirs, and rescales what its
//! network sees so that the gain at rest is that of their Riccati critic. With no change it is the ordinary controller.
//! Its public cells are `status`, `freeze`, `fallbacks`, and an `estimate_…` per parameter.

mod drift;
mod estimator;
mod lens;
mod monitor;
mod newton;
mod program;
mod rest;
mod schedule;
mod senses;
mod trial;

use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_controllers::observer::{self, ObserverError};
use costate_plants::{Objective, ProblemError};
use drift::Drift;
use estimator::Estimator;
use lens::Lens;
use program::Learner;
use rest::RestTracker;
use schedule::Schedule;
use senses::Senses;

use crate::automatic::{self, Options, Progress, Trained};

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
    refuse_unsupported(design)?;
    let drift = Drift::new(design)?;
    if drift.drifting.is_empty() {
        return Err(AdaptiveError::NothingToLearn);
    }
    let senses = Senses::new(design, &drift)?;
    let Trained { controller: law, curve, mut notes } = automatic::train(design, options, observe);
    let lens = Lens::new(design, &law);
    let (estimator, tracker) = (Estimator::new(&drift), RestTracker::new(design, &drift));
    let schedule = Schedule::new(&lens, &drift, options.seed);
    let controller = Learner { drift: &drift, senses, estimator, tracker, lens: &lens, schedule }.controller();
    let names: Vec<&str> = drift.drifting.iter().map(|it| &*drift.problem.parameters[it.index].name).collect();
    notes.push(format!("The controller estimates `{}` as it runs, and follows them.", names.join("`, `")));
    Ok(Adaptive { trained: Trained { controller, curve, notes }, frozen: observer::attach(design, law)? })
}

fn refuse_unsupported(design: &Design) -> Result<(), AdaptiveError> {
    let problem = design.problem();
    let (key, remedy) = if matches!(problem.objective, Objective::Ideal(_)) {
        ("`[ideal]`", "give a `cost` in its place")
    } else if problem.offset_free {
        ("`offset_free`", "remove it, and name any constant load as a parameter, which is then estimated")
    } else {
        let size = problem.states.len() + problem.controls.len();
        return if size > MAX_VARIABLES { Err(AdaptiveError::TooLarge(size)) } else { Ok(()) };
    };
    Err(AdaptiveError::Unsupported { key, remedy })
}
