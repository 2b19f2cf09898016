//! How good a controller is, beside the clipped LQR and beside the optimum.

use costate_autodiff::LANES;
use costate_controllers::closed_loop::{ClosedLoop, Mismatch, Optimiser, discounted_steps};
use costate_controllers::design::Design;
use costate_controllers::{Controller, observer};
use costate_judge::{Case, Named, Outcome, Ranges, SetPoints, Trial, mean_and_error, never_rests, starts_of};
use costate_plants::Objective;

use crate::verdict::{Comparison, Estimate, Optimum, Tracking};
use crate::{Gap, divergence};

/// Fresh starts from which the LQR is run, and from which the tracking error is measured.
const COMPARED: usize = 128;
const TRACKED: usize = 64;

/// The clipped LQR, behind the same estimator as a trained controller. An ideal has none: its cost is not a sum.
pub fn lqr(design: &Design) -> Option<Controller> {
    let comparable = matches!(design.problem().objective, Objective::Cost(_));
    comparable.then(|| observer::complete(design, &design.linear_law()).ok()).flatten()
}

/// How the controller does from the fresh starts, beside the LQR or whatever stands in for it.
pub struct Figures {
    pub comparison: Option<Comparison>,
    pub tracking: Vec<Named<Tracking>>,
    pub kl_rate: Option<Estimate>,
    pub lqr_kl_rate: Option<Estimate>,
}

impl Figures {
    pub fn new(
        trial: &Trial<'_>,
        controller: &Controller,
        lqr: Option<&Controller>,
        fresh: &[(Case, Outcome)],
    ) -> Result<Self, Mismatch> {
        let (design, problem) = (trial.design, trial.design.problem());
        let lqr_loop = lqr.map(|lqr| ClosedLoop::new(problem, design.sampled(), lqr)).transpose()?;
        let tracking = tracking(trial, lqr_loop.as_ref(), fresh);
        let Objective::Ideal(ideal) = &problem.objective else {
            let comparison = lqr_loop.map(|lqr| compare(trial, &lqr, fresh));
            return Ok(Self { comparison, tracking, kl_rate: None, lqr_kl_rate: None });
        };
        let starts = starts_of(fresh.iter().map(|(case, _)| case));
        let rate = |(system, controller): (&ClosedLoop, &Controller)| {
            let randomised = controller.randomised.as_ref()?;
            Some(divergence::rate((design, ideal), (system, randomised), &starts, &trial.conditions))
        };
        let (kl_rate, lqr_kl_rate) = (rate((trial.system, controller)), lqr_loop.as_ref().zip(lqr).and_then(rate));
        Ok(Self { comparison: None, tracking, kl_rate, lqr_kl_rate })
    }
}

fn compare(trial: &Trial<'_>, lqr: &ClosedLoop, fresh: &[(Case, Outcome)]) -> Comparison {
    let fresh = &fresh[..COMPARED.min(fresh.len())];
    let cases: Vec<Case> = fresh.iter().map(|(case, _)| Case { thorough: false, ..case.clone() }).collect();
    let outcomes = Trial { system: lqr, ..trial.clone() }.run(&cases);
    let both = outcomes.iter().zip(fresh).filter(|(theirs, (_, ours))| theirs.fault().or(ours.fault()).is_none());
    let (theirs, ours): (Vec<f64>, Vec<f64>) = both.map(|(theirs, (_, ours))| (theirs.cost, ours.cost)).unzip();
    Comparison {
        starts: cases.len(),
        failed: outcomes.iter().filter(|outcome| outcome.fault().is_some()).count(),
        cost: mean_and_error(&theirs).0,
        controller_cost: mean_and_error(&ours).0,
    }
}

fn tracking(trial: &Trial<'_>, lqr: Option<&ClosedLoop>, fresh: &[(Case, Outcome)]) -> Vec<Named<Tracking>> {
    let problem = trial.design.problem();
    if !never_rests(trial.design) {
        return Vec::new();
    }
    let starts = starts_of(fresh.iter().take(TRACKED).map(|(case, _)| case));
    let set_points = SetPoints::new(trial.design);
    let errors = |system| set_points.tracking(system, &starts, &trial.conditions);
    let (ours, theirs) = (errors(trial.system), lqr.map(errors));
    let entry = |(at, &state): (usize, &usize)| {
        let lqr_error = theirs.as_ref().map(|errors| errors[at]);
        Named::new(&problem.states[state].name, Tracking { error: ours[at], lqr_error })
    };
    set_points.states.iter().enumerate().map(entry).collect()
}

pub fn optimum(trial: &Trial<'_>, ranges: &Ranges<'_>) -> Optimum {
    let problem = trial.design.problem();
    if trial.system.is_noisy() || !problem.measurements.is_empty() {
        return Optimum::Skipped { reason: "an optimiser would know the states and the noise, and no controller can" };
    }
    let Ok(optimiser) = Optimiser::new(trial.design) else {
        return Optimum::Skipped { reason: "the problem is too large to optimise its trajectories in passing" };
    };
    let cases = ranges.nominal(LANES);
    let starts = starts_of(&cases);
    let runs = optimiser.improve(trial.system, &starts);
    // A controller is not to blame for the optimum of a plant that it was not made for.
    if !ranges.plant_changed
        && let Some(gap) = Gap::find((trial.design, trial.system), &starts, &runs, &trial.rule.goal.tolerance)
    {
        return Optimum::FarAbove(gap);
    }
    // Moving references have no rest to measure from. A run may cost less than rest does, hence the magnitude.
    let steps = if problem.has_moving_references() { 0.0 } else { discounted_steps(problem) };
    let at_stake: f64 = runs.iter().zip(&cases).map(|(run, case)| (run.after - case.rest_cost * steps).abs()).sum();
    let gained: f64 = runs.iter().map(|run| run.before - run.after).sum();
    // Not a number, too, is no convergence.
    let converged = runs.iter().map(|run| run.unconverged).sum::<f64>() <= gained.max(5e-3 * at_stake);
    if !converged {
        return Optimum::Skipped { reason: "trajectory optimisation did not converge" };
    }
    Optimum::Compared { starts: runs.len(), excess: if gained > 0.0 { gained / at_stake } else { 0.0 } }
}
