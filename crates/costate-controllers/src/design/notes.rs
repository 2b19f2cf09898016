//! What the user should be told about the rest point.

use costate_plants::{Local, Objective, significant};

use super::RestPoint;
use super::coordinates::bystanders;
use super::enlarged::Enlarged;

pub(super) fn on_rest(plant: &Enlarged, rest: &RestPoint, tied: bool, scales: &[f64]) -> Vec<String> {
    let (problem, mut notes) = (&plant.problem, Vec::new());
    let bystanders = bystanders(problem);
    let unsteered = |&index: &usize| {
        format!("The cost ignores `{}`, so it stops wherever it comes to.", problem.states[index].name)
    };
    notes.extend(bystanders.iter().map(unsteered));
    if tied && bystanders.is_empty() {
        notes.push(
            "The cost leaves a tie between ways to rest; the rest point nearest the middle of the ranges is taken."
                .to_owned(),
        );
    }
    let point = problem.point(&rest.state, &rest.control, &problem.middle_references());
    for guard in plant.guards.iter().filter(|guard| !guard.shielded) {
        let (limits, kept) = (guard.limit.bounds, guard.narrowed().bounds);
        let held_off = problem.outer_references().into_iter().find_map(|reference| {
            let (state, control) = plant.frame.mapped_rest(0.0, &reference);
            let value = guard.limit.value.evaluate(&problem.point(&state, &control, &reference))[0];
            let mut ends = [(limits.low, kept.low), (limits.high, kept.high)].into_iter();
            ends.find(|&(end, kept)| end != kept && (value - kept).abs() < 5e-4 * guard.size)
        });
        if let Some((end, kept)) = held_off {
            let (name, gap) = (&guard.limit.name, significant((end - kept).abs(), 2));
            notes
                .push(format!("The plant rests just inside the limit of `{name}`: {gap} short of {end}, as a margin."));
        }
    }
    for shield in &plant.shields {
        let name = &shield.guard.limit.name;
        notes.push(format!(
            "The plant rests far enough from the limit of `{name}` to keep it after any change of reference."
        ));
    }
    for (control, &value) in problem.controls.iter().zip(&rest.control) {
        if (value - control.limits.low).min(control.limits.high - value) < 1e-6 * control.limits.scale() {
            notes.push(format!("At rest `{}` is at its limit, so it can correct in one direction only.", control.name));
        }
    }
    if rest.cost.abs() > 1e-9 * plant.cost_scale && matches!(problem.objective, Objective::Cost(_)) {
        notes.extend(compromise(plant, rest, &point, scales));
    }
    notes
}

/// Says how far each state rests from where its own terms of the cost would have it, and what is charged instead.
fn compromise(plant: &Enlarged, rest: &RestPoint, point: &[f64], scales: &[f64]) -> Option<String> {
    let (problem, states, rounded) = (&plant.problem, scales.len(), |value| significant(value, 4));
    let units = scales.iter().chain(&plant.frame.reach);
    let steps: Vec<(usize, f64)> = units.map(|unit| 1e-4 * unit).enumerate().collect();
    let mut cost = Local::new(&problem.cost(), steps.len());
    let (slopes, curvature) = (cost.jacobian(point), cost.hessian(point, &[1.0], &steps));
    let offsets = (0..states).map(|state| (state, slopes[state] / curvature[(state, state)]));
    let offsets = offsets.filter(|&(state, offset)| offset.is_finite() && offset.abs() > 1e-3 * scales[state]);
    let offsets: Vec<String> = offsets
        .map(|(state, offset)| {
            let (name, side) = (&problem.states[state].name, if offset < 0.0 { "below" } else { "above" });
            format!("`{name}` rests at {}, {} {side} its goal", rounded(rest.state[state]), rounded(offset.abs()))
        })
        .collect();
    let charged = (0..problem.controls.len())
        .filter(|j| (slopes[states + j] * plant.frame.reach[*j]).abs() > 1e-6 * plant.cost_scale);
    let charged: Vec<String> = charged.map(|control| format!("`{}`", problem.controls[control].name)).collect();
    let cause = match &charged[..] {
        [] => "the plant and its limits allow no steady state nearer".to_owned(),
        _ => format!("the cost charges for holding {}", charged.join(", ")),
    };
    let cost = rounded(rest.cost);
    (!offsets.is_empty()).then(|| format!("{}, because {cause}. Each step at rest costs {cost}.", offsets.join("; ")))
}
