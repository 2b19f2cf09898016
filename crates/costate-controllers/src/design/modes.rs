//! Naming the variables behind a refusal.

use costate_critics::riccati::{LinearQuadratic, spectral_radius};
use nalgebra::DVector;

use super::enlarged::Enlarged;
use super::{Refusal, Source};
use crate::subspace::unreached;

/// The user's name for one of the resting coordinates, or for a control after those.
fn name(plant: &Enlarged, resting: &[usize], index: usize) -> String {
    match resting.get(index).map(|&coordinate| plant.frame.coordinates[coordinate].source) {
        Some(Source::State(state)) => plant.problem.states[state].name.clone(),
        Some(Source::Command { control, .. }) => plant.problem.controls[control].name.clone(),
        None => plant.problem.controls[index - resting.len()].name.clone(),
    }
}

/// The names of the variables that have a fair share of `weights`.
fn prominent(plant: &Enlarged, resting: &[usize], weights: &DVector<f64>, share: f64) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for index in (0..weights.len()).filter(|&index| weights[index].abs() >= share * weights.amax()) {
        names.extend(Some(name(plant, resting, index)).filter(|name| !names.contains(name)));
    }
    names
}

/// Refuses a plant with a mode that no control reaches and that does not die away.
pub(super) fn refuse_unstabilisable(
    plant: &Enlarged,
    resting: &[usize],
    model: &LinearQuadratic,
) -> Result<(), Refusal> {
    let unreached =
        unreached(&model.a, model.b.column_iter().map(|it| (it.into_owned(), it.norm().max(1e-6))).collect());
    let mut power = &unreached * model.a.transpose() * &unreached;
    let growth = spectral_radius(&power);
    if growth < 1.0 - 1e-9 {
        return Ok(());
    }
    if let Some(control) = model.b.column_iter().position(|column| column.amax() == 0.0) {
        return Err(Refusal::NoEffect(plant.problem.controls[control].name.clone()));
    }
    for _ in 0..24 {
        power = &power * &power;
        power /= power.norm();
    }
    let weights = DVector::from_iterator(resting.len(), power.row_iter().map(|row| row.norm()));
    Err(Refusal::NotStabilisable { states: prominent(plant, resting, &weights, 1e-3), growth })
}

/// The refusal for a step without a finite slope by one of the resting coordinates, or by a control after those.
pub(super) fn not_smooth(plant: &Enlarged, resting: &[usize], index: usize) -> Refusal {
    let (problem, reference) = (&plant.problem, plant.problem.middle_references());
    let (state, control) = plant.frame.mapped_rest(0.0, &reference);
    let point = problem.point(&state, &control, &reference);
    let mut equations = problem.states.iter().zip(problem.dynamics.equations.evaluate(&point));
    let what = match equations.find(|(_, value)| !value.is_finite()) {
        Some((state, _)) => format!("the equation of `{}`", state.name),
        None if !problem.cost().evaluate(&point)[0].is_finite() => "the cost".to_owned(),
        None => "an equation or the cost".to_owned(),
    };
    Refusal::NotSmooth { what, variable: name(plant, resting, index), point }
}

/// The refusal for a cost that curves down at rest.
pub(super) fn no_minimum(plant: &Enlarged, resting: &[usize], model: &LinearQuadratic) -> Refusal {
    let diagonal = DVector::from_vec([model.q.diagonal().as_slice(), model.r.diagonal().as_slice()].concat());
    let mut weights = diagonal.map(|curvature| curvature.min(0.0));
    if weights.amax() == 0.0 {
        // Only products of variables curve down: blame those whose cross terms outweigh their squares.
        let cross = |at: usize| match at.checked_sub(resting.len()) {
            None => model.q.row(at).abs().sum() + model.n.row(at).abs().sum(),
            Some(control) => model.r.row(control).abs().sum() + model.n.column(control).abs().sum(),
        };
        weights = DVector::from_fn(diagonal.len(), |at, _| (cross(at) - 2.0 * diagonal[at]).max(0.0));
    }
    Refusal::NoMinimum { variables: prominent(plant, resting, &weights, 0.01) }
}
