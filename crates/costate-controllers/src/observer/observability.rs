//! Which states the sensors can tell nothing about.

use nalgebra::DVector;

use super::model::{Matrix, Model};

/// A direction counts as seen if this share of it is new.
const SEEN: f64 = 1e-9;
/// A state is lost if this share of an error in it is still there after four horizons.
const LINGERS: f64 = 0.02;

/// The states that must come to rest, and in which an error neither shows in any sensor nor dies away.
pub(super) fn lost_states(model: &Model<'_>) -> Vec<String> {
    let problem = model.problem();
    // Some plants show a state only while they move, which they need not at the middle references.
    let places: &[f64] = if problem.has_moving_references() { &[0.0, 0.6] } else { &[0.0] };
    let errors: Vec<_> = places.iter().map(|&place| lingering_errors(model, place)).collect();
    let lost = |index: usize| errors.iter().all(|errors| errors[index] > LINGERS);
    let states = problem.states.iter().enumerate();
    states.filter(|(index, state)| !state.free && lost(*index)).map(|(_, state)| state.name.clone()).collect()
}

/// Per state, what is left of the unseen errors after four horizons, as a share of the largest if they grow.
fn lingering_errors(model: &Model<'_>, place: f64) -> Vec<f64> {
    let slopes = model.slopes(place);
    let identity = Matrix::identity(slopes.a.nrows(), slopes.a.nrows());
    let change = (&slopes.a - &identity).transpose();
    let mut unseen = identity;
    let mut fresh: Vec<(DVector<f64>, f64)> = slopes.c.row_iter().map(|row| (row.transpose(), 1.0)).collect();
    while let Some((direction, size)) = fresh.pop() {
        let new = &unseen * (&unseen * direction);
        if new.norm() > SEEN * size {
            let new = new.normalize();
            unseen -= &new * new.transpose();
            fresh.insert(0, (&change * new, change.amax()));
        }
    }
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
