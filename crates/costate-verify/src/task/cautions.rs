//! What a task's runs show that is alarming, or would be on a real rig.

use costate_controllers::Controller;
use costate_controllers::closed_loop::Noise;
use costate_controllers::task::TaskDesign;
use costate_judge::numerals::{percent, range};
use costate_judge::task::{Case, Cases, Findings, Miss, Outcome, Trial};
use costate_judge::{Fault, Named};
use costate_plants::{ActuatorError, Interval, Margins};

use super::Optimum;

/// The fresh runs that are repeated with each error in the actuators.
const REPEATED: usize = 64;
/// The excess cost that is worth a caution, if it is also this share of a typical run's cost.
const COSTLY: f64 = 0.25;
const WORTH_SAYING: f64 = 0.01;

/// The share of runs that fail with weak, strong and late actuators, unless the file states margins of its own.
pub(super) fn fragility(trial: &Trial<'_>, findings: &Findings) -> Vec<Named<f64>> {
    if trial.design.problem().margins != Margins::LEAST || trial.design.problem().has_stated_margins() {
        return Vec::new();
    }
    let cases: Vec<Case> = findings.runs.iter().take(REPEATED).map(|(case, _)| case.clone()).collect();
    let Interval { low, high } = Margins::LEAST.gain;
    let errors = [("15 % less gain", low, 0), ("15 % more gain", high, 0), ("a step more delay", 1.0, 1)];
    let failing = |(name, gain, extra_delay)| {
        let mut changed = trial.clone();
        (changed.conditions.gain, changed.conditions.extra_delay) = (gain, extra_delay);
        let failed = changed.run(&cases, 0).iter().filter(|outcome| outcome.miss.is_some()).count();
        Named::new(name, failed as f64 / cases.len() as f64)
    };
    errors.map(failing).to_vec()
}

/// For a plant that must come to rest, and has no stated margins: the runs that do not with the least margins' errors.
pub(super) fn without_least_margins(trial: &Trial<'_>, controller: &Controller) -> Vec<(Case, Outcome)> {
    let (design, Margins { gain, delay }) = (trial.design, trial.design.problem().margins);
    let Some(regulator) = design.regulator().filter(|it| !it.problem().has_stated_margins()) else { return Vec::new() };
    let mut problem = regulator.problem().with_margins(Some(gain), Some(delay * design.problem().dt));
    problem.task = Some(design.task().clone());
    for (reference, place) in problem.references.iter_mut().zip(design.present_references()) {
        reference.preview = design.problem().references[place].preview;
    }
    let Ok(erring) = TaskDesign::new(&problem) else { return Vec::new() };
    let Ok(mut harder) = Trial::new(&erring, controller, trial.conditions.seed) else { return Vec::new() };
    harder.conditions.noise = Noise::Off;
    let mut draws = Cases::new(&erring, trial.conditions.seed);
    let mut cases = draws.draw(REPEATED, 1.0);
    // From rest, and a little beside it, so that no limit ends a run first.
    for case in &mut cases {
        let reference: Vec<f64> = design.present_references().iter().map(|&it| case.start.reference[it]).collect();
        let rest = regulator.rest(&reference);
        case.start.state.iter_mut().zip(rest.state).for_each(|(state, rest)| *state = rest + 0.05 * (*state - rest));
        problem.error_parameter(ActuatorError::LagShare).into_iter().for_each(|at| case.start.parameter[at] = 0.0);
        case.paths = None;
    }
    let restless = |outcome: &Outcome| {
        matches!(
            outcome.miss,
            Some(Miss::Other(Fault::KeepsMoving { .. } | Fault::RunsAway { .. } | Fault::NotANumber))
        )
    };
    let runs = harder.run(&cases, 0).into_iter().zip(cases).filter(|(outcome, _)| restless(outcome));
    runs.map(|(outcome, case)| (case, Outcome { miss: Some(Miss::LacksMargins), ..outcome })).take(1).collect()
}

pub(super) fn of(
    design: &TaskDesign,
    findings: &Findings,
    fragility: &[Named<f64>],
    optimum: Option<Optimum>,
) -> Vec<String> {
    let (problem, mut cautions) = (design.problem(), Vec::new());
    let passing = || findings.runs.iter().map(|(_, outcome)| outcome).filter(|outcome| outcome.miss.is_none());
    if let Some(worst) = fragility.iter().filter(|it| it.value > 0.0).max_by(|a, b| a.value.total_cmp(&b.value)) {
        cautions.push(format!(
            "With {} in the actuators, {} of runs would fail. State `[margins]` to have such errors trained for and checked.",
            worst.name,
            percent(worst.value)
        ));
    }
    for (index, domain) in problem.domains.iter().enumerate() {
        let reached = passing().map(|outcome| outcome.arguments[index]).reduce(Interval::hull);
        let beyond = |it: &Interval| {
            domain.bounds.excess(it.low).abs().max(domain.bounds.excess(it.high)) > 0.01 * domain.bounds.radius()
        };
        if let Some(reached) = reached.filter(beyond) {
            cautions.push(format!(
                "Runs take {} to {}, and the table has data only in {}.",
                domain.name,
                range(reached),
                range(domain.bounds)
            ));
        }
    }
    if passing().any(|outcome| outcome.novelty > 0.1) {
        cautions.push("Runs go where the fitted model has seen no data.".to_owned());
    }
    let changing = design.changing_references();
    for place in design
        .present_references()
        .into_iter()
        .filter(|it| problem.references[*it].may_change() && !changing.contains(it))
    {
        cautions.push(format!(
            "`{}` says where the task ends, so it was held through each run. Restart the controller when it changes, or give it a `rate`.",
            problem.references[place].name
        ));
    }
    let typical = design.cost_scale() * problem.horizon as f64;
    if let Some(Optimum { excess, .. }) =
        optimum.filter(|it| !it.far_above && it.excess > COSTLY && it.cost - it.reachable > WORTH_SAYING * typical)
    {
        cautions
            .push(format!("The controller costs {} more than commands that know the plant exactly.", percent(excess)));
    }
    cautions
}
