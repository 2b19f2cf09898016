//! A controller that learns, on plants that have changed.

use costate_autodiff::{LANES, Number};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Mismatch};
use costate_controllers::design::Design;
use costate_judge::numerals::short;
use costate_judge::{Ranges, Trial, mean_and_error, starts_of};
use rayon::prelude::*;
use serde::Serialize;

use crate::margins::physical_parameters;

const MOST_PLANTS: usize = 3;
/// The changes that are considered, from the largest down.
const FACTORS: [f64; 4] = [1.3, 1.1, 1.03, 1.01];
/// Runs from fresh starts that the controller learns from, through sensors with noise of this share of their scale.
const PRACTICE_RUNS: usize = 5;
pub(crate) const SENSOR_NOISE: f64 = 1e-3;

/// Trains a controller that does not learn, for a changed plant.
pub type Retrain<'a> = &'a (dyn Fn(&Design) -> Controller + Sync);

/// Mean costs over the horizon on one changed plant, from those of sixteen starts that the retrained controller
/// recovers from. A cost is infinite if a run was lost.
#[derive(Clone, Debug, Serialize)]
pub struct Adaptation {
    /// The parameter that was changed.
    pub parameter: String,
    /// Its value in the problem.
    pub from: f64,
    /// Its changed value.
    pub to: f64,
    /// Of the controller that does not learn.
    pub frozen: f64,
    /// Of the one that does: as shipped, and after each run that it has learnt from.
    pub adapted: Vec<f64>,
    /// Of one that was trained for the changed plant.
    pub retrained: f64,
}

impl Adaptation {
    /// The frozen cost, the last adapted one, and the retrained one.
    pub fn costs(&self) -> [f64; 3] {
        [self.frozen, self.adapted.last().copied().unwrap_or(f64::NAN), self.retrained]
    }

    /// The change in words.
    pub fn change(&self) -> String {
        format!("`{}` = {} instead of {}", self.parameter, short(self.to), short(self.from))
    }
}

/// Tries an `adaptive` controller on the few changes of one parameter that cost its `frozen` counterpart most.
///
/// The result is for [`Verdict::adaptation`](crate::Verdict::adaptation). It informs, and does not decide, the verdict.
pub fn adaptation(
    design: &Design,
    [adaptive, frozen]: [&Controller; 2],
    retrain: Retrain<'_>,
    seed: u64,
) -> Result<Vec<Adaptation>, Mismatch> {
    let (problem, conditions) =
        (design.problem(), Conditions { seed, sensor_noise: SENSOR_NOISE, ..Conditions::default() });
    let system = ClosedLoop::varying(problem, design.sampled(), frozen, |_| true)?;
    let starts = starts_of(&Ranges::new(design, seed, false).nominal(LANES));
    let harm = |index: usize, factor: f64| {
        let mut starts = starts.clone();
        starts.iter_mut().for_each(|start| start.parameter[index] *= factor);
        system.costs(&starts, problem.horizon, &conditions).iter().sum::<f64>()
    };
    let worse = |index: usize| {
        let [up, down] = [FACTORS[0], 1.0 / FACTORS[0]].map(|factor| harm(index, factor));
        (up.max(down), index, if up >= down { 1 } else { -1 })
    };
    let mut changes: Vec<_> = physical_parameters(problem).collect::<Vec<_>>().into_par_iter().map(worse).collect();
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));

    let plant = |(_, index, sign): (f64, usize, i32)| {
        FACTORS.iter().find_map(|factor| changed(design, index, factor.powi(sign))).map(|design| (index, design))
    };
    let trial = |(index, changed): (usize, Design)| {
        let (own, other) = (&problem.parameters[index], &changed.problem().parameters[index]);
        let (frozen, adapted, retrained) = compare(&changed, [frozen, adaptive, &retrain(&changed)], &conditions)?;
        Ok(Adaptation { parameter: own.name.clone(), from: own.value, to: other.value, frozen, adapted, retrained })
    };
    changes.into_iter().filter_map(plant).take(MOST_PLANTS).collect::<Vec<_>>().into_par_iter().map(trial).collect()
}

/// The design with one parameter scaled, unless that makes it another job: one that is refused, or rests elsewhere.
fn changed(design: &Design, index: usize, factor: f64) -> Option<Design> {
    let mut problem = design.problem().clone();
    problem.parameters.iter_mut().for_each(|parameter| parameter.range = None);
    problem.parameters[index].value *= factor;
    let (changed, middle) = (Design::new(&problem).ok()?, problem.middle_references());
    let (here, there) = (design.rest(&middle).state, changed.rest(&middle).state);
    (0..here.len()).all(|state| (here[state] - there[state]).abs() <= 0.5 * design.scales()[state]).then_some(changed)
}

/// The costs of the frozen, the adaptive and the retrained controller.
fn compare(
    design: &Design,
    controllers: [&Controller; 3],
    conditions: &Conditions,
) -> Result<(f64, Vec<f64>, f64), Mismatch> {
    let (problem, ranges) = (design.problem(), Ranges::new(design, conditions.seed, false));
    let [frozen, adaptive, retrained] = controllers.map(|it| ClosedLoop::new(problem, design.sampled(), it));
    let (frozen, adaptive, retrained) = (frozen?, adaptive?, retrained?);
    let cases = ranges.nominal(LANES);
    let (outcomes, starts) = (Trial::new(&ranges, &retrained).run(&cases), starts_of(&cases));
    let mean = |costs: &[f64]| {
        let fair = costs.iter().zip(&outcomes).filter(|(_, outcome)| outcome.unsettled.is_none());
        mean_and_error(&fair.map(|(cost, _)| cost.finite_or(f64::INFINITY)).collect::<Vec<_>>()).0
    };

    // Each lane is a controller with a memory of its own. It is examined on a copy, which learns nothing for it.
    let mut learners = adaptive.block(&starts, conditions, 0);
    let mut adapted = Vec::new();
    for run in 0..=PRACTICE_RUNS {
        if run > 0 {
            learners.restart(&starts_of(&ranges.fresh((run - 1) * LANES, run * LANES)));
            learners.advance(problem.horizon);
        }
        let mut examined = learners.clone();
        examined.restart(&starts);
        examined.advance(problem.horizon);
        adapted.push(mean(&examined.total_cost().0));
    }
    let cost = |system: &ClosedLoop| mean(&system.costs(&starts, problem.horizon, conditions));
    Ok((cost(&frozen), adapted, cost(&retrained)))
}
