//! Whether any controller could save a run that failed.

use std::fmt;

use costate_autodiff::Pack;
use costate_controllers::closed_loop::{ClosedLoop, Start, feasible_run, unpacked};
use costate_controllers::design::Design;
use costate_judge::{Case, Trial};
use serde::Serialize;

use crate::short;

/// What trajectory optimisation makes of a failing run, when it knows the plant and meets no noise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Prospect {
    /// Whether commands were found that keep every limit and arrive. The search is local, so `false` is no proof.
    pub savable: bool,
    /// When the search took over from the controller: at zero, or at a change of reference.
    pub time: f64,
}

impl Prospect {
    /// Searches from `start`, with its references held. `tolerances` say how near rest counts as arrived.
    ///
    /// There is no answer for a plant that is not meant to stand still, or that is too large to optimise.
    pub fn of(design: &Design, system: &ClosedLoop, start: &Start, tolerances: &[f64]) -> Option<Self> {
        if design.problem().has_moving_references() {
            return None;
        }
        let savable = feasible_run(design, system, start, tolerances).ok()?.is_some();
        // A free state may keep the others astir, however well they are controlled.
        let roams = design.coordinates().iter().any(|coordinate| coordinate.free);
        (savable || !roams).then_some(Self { savable, time: 0.0 })
    }

    /// Searches from the last change of reference that the case reaches within its limits, or else from its start.
    pub(crate) fn of_case(trial: &Trial<'_>, case: &Case) -> Option<Self> {
        let (design, problem) = (trial.design, trial.design.problem());
        let (mut start, mut step, mut within) = (case.start.clone(), 0, true);
        trial.replay(std::slice::from_ref(case), |block| {
            let mut reached = block.limited().iter().zip(&trial.limits);
            within &=
                block.steps() == 0 || reached.all(|(ends, it)| ends.iter().all(|end| it.limits.contains(end.lane(0))));
            if let Some(change) = case.changes.iter().rfind(|change| within && change.step == block.steps()) {
                (start.state, start.rest_control) = (unpacked(&block.state, 0), unpacked(block.command(), 0));
                (start.reference, step) = (change.reference.clone(), change.step);
            }
        });
        // A start has no room for a reference on a ramp, or for commands in flight that differ.
        let (ramps, delayed) =
            (problem.references.iter().any(|it| it.rate.is_some()), problem.controls.iter().any(|it| it.delay > 0));
        if step > 0 && (ramps || (delayed && (step < problem.horizon || step != case.changes[0].step))) {
            return None;
        }
        let prospect = Self::of(design, trial.system, &start, &trial.rule.goal.tolerance)?;
        Some(Self { time: step as f64 * problem.dt, ..prospect })
    }
}

impl fmt::Display for Prospect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, advice) = match self.time > 0.0 {
            true => (
                format!("where that run is at time {}", short(self.time)),
                "narrow the references' ranges, give them a `rate`",
            ),
            false => ("that start".to_owned(), "narrow the start ranges"),
        };
        match self.savable {
            true => write!(
                formatter,
                "Commands were found that keep the limits and arrive from {place}, so training lost it."
            ),
            false => write!(
                formatter,
                "No commands were found that keep the limits and arrive from {place}: {advice}, or widen a limit."
            ),
        }
    }
}
