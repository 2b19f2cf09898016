//! What `--within` and `--fixed` ask for, and what is refused.

use costate_device::Unfixable;
use costate_plants::{Objective, Problem};

use crate::{Error, Options};

/// The share of the verdicts' risk that is set aside for smaller controllers.
pub(crate) const RISK: f64 = 0.02;
/// Without `--within`, coarse integers will do if they cost at most this share more.
const ROUNDING: f64 = 1e-3;
/// The note on a controller that stays as it was.
pub const NONE_SMALLER: &str = "No smaller controller was found that passes and costs little enough.";

/// The share of the full controller's cost that may be added.
pub fn allowed(options: &Options) -> f64 {
    options.within.map_or(ROUNDING, |per_cent| per_cent / 100.0)
}

/// Refuses what cannot be made smaller as asked, before any training.
pub(crate) fn admit(problem: &Problem, &Options { within, fixed, adaptive, .. }: &Options) -> Result<(), Error> {
    let randomised = matches!(problem.objective, Objective::Ideal(_));
    let features = [
        (randomised, "a randomised controller, which `[ideal]` asks for"),
        (adaptive, "a controller that goes on learning, as `--adaptive` gives"),
        (problem.controls.iter().any(|control| control.dead_band.is_some()), "a `dead_band`"),
        (problem.task.is_some() && !problem.measurements.is_empty(), "a task with `[measurements]`"),
    ];
    match (within, features.into_iter().find(|(present, _)| fixed && *present)) {
        (Some(share), _) if !(share >= 0.0 && share.is_finite()) => Err(Error::Within(share)),
        (_, Some((_, feature))) => Err(Unfixable::Feature(feature.to_owned()).into()),
        (Some(_), _) if randomised => Err(Error::NoSmallerDensity),
        _ => Ok(()),
    }
}
