//! What trajectory optimisation makes of a task.

use costate_autodiff::{LANES, random};
use costate_controllers::closed_loop::Noise;
use costate_controllers::task::{OpenLoop, Plan};
use costate_judge::Fault;
use costate_judge::task::{Case, Cases, Findings, Miss, Outcome, Trial};
use costate_plants::{Control, Ending};
use serde::Serialize;

/// A controller fails if the optimiser saves this share of the larger cost, and this share of a typical run's.
const FAR: f64 = 0.5;
const WORTH_SAVING: f64 = 0.1;

/// Mean costs from a few starts on the nominal plant, without noise and with the references held.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Optimum {
    /// From how many starts.
    pub starts: usize,
    /// The controller's.
    pub cost: f64,
    /// The optimiser's. It begins from the controller's runs, so it finds the nearest optimum, and perhaps not the best.
    pub reachable: f64,
    /// Their difference, over the size of the optimiser's.
    pub excess: f64,
    /// Whether the controller fails for it.
    pub far_above: bool,
}

/// The same trial without noise. A task that never ends runs for two horizons, so that nothing is gained by coasting.
fn quiet<'a>(trial: &Trial<'a>) -> Trial<'a> {
    let mut quiet = trial.clone();
    (quiet.conditions.noise, quiet.steps) = (Noise::Off, trial.steps.min(2 * trial.design.problem().horizon));
    quiet
}

impl Optimum {
    pub(super) fn of(trial: &Trial<'_>, optimiser: &OpenLoop<'_>) -> Option<Self> {
        let (design, cases) = (trial.design, Cases::new(trial.design, trial.conditions.seed).nominal(LANES));
        let passing =
            quiet(trial).record(&cases).into_iter().zip(cases).filter(|((it, _), _)| it.miss.is_none() && it.steps > 0);
        let (costs, plans): (Vec<f64>, Vec<Plan>) = passing
            .map(|((Outcome { cost, steps, .. }, run), case)| {
                (cost, Plan { start: case.start, commands: run.commands[..steps].to_vec() })
            })
            .unzip();
        let least = if plans.is_empty() { Vec::new() } else { optimiser.least_costs(&plans) };
        let pairs: Vec<_> = costs.into_iter().zip(least).filter(|(_, least)| least.is_finite()).collect();
        let mean = |of: fn(&(f64, f64)) -> f64| pairs.iter().map(of).sum::<f64>() / pairs.len() as f64;
        let (cost, reachable) = (mean(|it| it.0), mean(|it| it.0.min(it.1)));
        let typical = design.cost_scale() * design.problem().horizon as f64;
        let far_above = cost - reachable > (FAR * cost.abs().max(reachable.abs())).max(WORTH_SAVING * typical);
        let excess = if cost > reachable { (cost - reachable) / reachable.abs() } else { 0.0 };
        (!pairs.is_empty()).then_some(Self { starts: pairs.len(), cost, reachable, excess, far_above })
    }
}

/// Searches from the controller's own commands, from those of the nearest run that passes, from idle ones and from random ones.
///
/// There is no answer where references change, for a late failure, or where the same search fails from a start that is known to be possible.
pub(super) fn is_possible(
    trial: &Trial<'_>,
    optimiser: &OpenLoop<'_>,
    (case, outcome): &(Case, Outcome),
    findings: &Findings,
) -> Option<bool> {
    let (problem, mut quiet, ending) = (trial.design.problem(), quiet(trial), trial.design.task().ending);
    let starts_beyond =
        problem.states.iter().zip(&case.start.state).any(|(state, &value)| !state.limits.contains(value));
    let breaks_limit = matches!(outcome.miss, Some(Miss::Other(Fault::Limit { .. })));
    if case.paths.is_some()
        || starts_beyond
        || !(breaks_limit || trial.design.task().ends())
        || matches!(outcome.miss, Some(Miss::DoneEarly { .. } | Miss::Unsure { .. }))
        || outcome.steps > quiet.steps
    {
        return None;
    } else if !trial.design.task().ends() {
        quiet.steps = quiet.steps.min(outcome.steps + problem.horizon.div_ceil(4));
    }
    let finds_a_way = |case: &Case, hints: &[Vec<Vec<f64>>]| {
        let mut rng = random::stream(trial.conditions.seed, 7);
        let plan = |lane: usize| {
            let share = if ending == Ending::Goal { [1.0, 0.7, 0.5, 0.3][lane % 4] } else { 1.0 };
            let (steps, pieces) = ((share * quiet.steps as f64).ceil() as usize, 1 + lane / 3);
            let mut draw = |control: &Control| match control.values.len() {
                0 => control.limits.draw_toward_ends(0.3, &mut rng),
                count => control.values[(random::uniform(&mut rng, 0.0, count as f64) as usize).min(count - 1)],
            };
            let levels: Vec<Vec<f64>> = (0..pieces).map(|_| problem.controls.iter().map(&mut draw).collect()).collect();
            let hint = hints.get(lane).map_or(&[][..], Vec::as_slice);
            let steps = if hint.is_empty() { steps } else { quiet.steps };
            let command = |step: usize| hint.get(step).unwrap_or(&levels[step * pieces / steps]).clone();
            Plan { start: case.start.clone(), commands: (0..steps).map(command).collect() }
        };
        optimiser.finds_a_way(&(0..LANES).map(plan).collect::<Vec<_>>())
    };
    let passes =
        |(case, outcome): &&(Case, Outcome)| outcome.miss.is_none() && outcome.steps > 0 && case.paths.is_none();
    let known = || findings.runs.iter().filter(passes).map(|(case, _)| case);
    let ranges = problem.start_ranges();
    let distance = |other: &Case| {
        let gaps = other.point.iter().zip(&case.point).zip(&ranges).filter(|(_, range)| range.radius() > 0.0);
        gaps.map(|((a, b), range)| ((a - b) / range.radius()).powi(2)).sum::<f64>()
    };
    let nearest = known().min_by(|a, b| distance(a).total_cmp(&distance(b)));
    let runs = quiet.record(&[case].into_iter().chain(nearest).cloned().collect::<Vec<_>>());
    let idle = vec![problem.controls.iter().map(Control::before_task).collect(); quiet.steps];
    let hints: Vec<_> = runs.into_iter().map(|(_, run)| run.commands).chain([idle]).collect();
    if finds_a_way(case, &hints) {
        return Some(true);
    }
    known().next().is_none_or(|case| finds_a_way(case, &[])).then_some(false)
}
