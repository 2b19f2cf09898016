//! Which states the sensors can tell nothing about.

use costate_plants::StateKind;

use super::model::AugmentedModel;
use crate::subspace::unreached;

/// A state is lost if this share of an error in it is still there after four horizons.
const LINGERS: f64 = 0.02;

/// The states that must come to rest, and in which an error neither shows in any sensor nor dies away.
pub(super) fn lost_states(model: &AugmentedModel<'_>) -> Vec<String> {
    let problem = model.problem();
    // Some plants show a state only while they move, which they need not at the middle references.
    let places: &[f64] = if problem.has_moving_references() { &[0.0, 0.6] } else { &[0.0] };
    let errors: Vec<_> = places.iter().map(|&place| lingering_errors(model, place)).collect();
    let lost = |index: usize| errors.iter().all(|errors| errors[index] > LINGERS);
    let states = problem.states.iter().enumerate();
    states.filter(|(index, state)| !state.free && lost(*index)).map(|(_, state)| state.name.clone()).collect()
}

/// Per state, what is left of the unseen errors after four horizons, as a share of the largest if they grow.
fn lingering_errors(model: &AugmentedModel<'_>, place: f64) -> Vec<f64> {
    let mut slopes = model.slopes(place);
    // A bias that cannot be told from a state leaves an offset no larger than itself, which is the verdict's to judge.
    for (index, _) in model.problem().states.iter().enumerate().filter(|(_, state)| state.kind == StateKind::Bias) {
        slopes.c.column_mut(index).fill(0.0);
    }
    let unseen = unreached(&slopes.a.transpose(), slopes.c.row_iter().map(|row| (row.transpose(), 1.0)).collect());
    let mut power = &unseen * &slopes.a * &unseen;
    // A free state may run away with an error, which must not hide that error.
    for (index, _) in model.problem().states.iter().enumerate().filter(|(_, state)| state.free) {
        power.row_mut(index).fill(0.0);
    }
    for _ in 0..(4 * model.problem().horizon).ilog2() + 1 {
        power = &power * &power;
        power /= power.amax().max(1.0);
    }
    power.row_iter().map(|row| row.norm()).collect()
}
