//! What a design with `[ideal]` cannot honour.

use costate_autodiff::random;
use costate_controllers::design::Design;

use super::pose::nominal;
use crate::{Densities, Error, Task};

/// Besides the rest point, the spreads are checked at this many starts.
const CHECKED_STARTS: usize = 64;

/// Refuses a density without spread in some direction, at rest or anywhere among some starts.
pub(super) fn check_spreads(design: &Design, task: &Task) -> Result<(), Error> {
    let (problem, (rest, control), mut rng) = (design.problem(), nominal(design), random::stream(0, 0));
    let ranges = problem.start_ranges();
    let starts = (0..CHECKED_STARTS).map(|_| ranges.iter().map(|range| range.draw(&mut rng)).collect());
    let states: Vec<_> = problem.states.iter().map(|state| &state.name).collect();
    let controls: Vec<_> = problem.controls.iter().map(|control| &control.name).collect();
    for (index, point) in std::iter::once(rest).chain(starts).enumerate() {
        let Densities { plant, ideal_state, ideal_control } = task.densities::<f64>(&point, &control);
        let noises = plant.components.iter().map(|normal| ("noise", &states, normal));
        for (role, names, normal) in
            noises.chain([("ideal", &states, &ideal_state), ("ideal", &controls, &ideal_control)])
        {
            let mut spreads = names.iter().zip(normal.factor.iter().map(|row| row[row.len() - 1]));
            if let Some((&name, std)) = spreads.find(|(_, std)| !(std.is_normal() && *std > 0.0)) {
                let values = states.iter().zip(&point).map(|(name, value)| format!("{name} = {value:.4}"));
                let place = if index == 0 { "rest".to_owned() } else { values.collect::<Vec<_>>().join(", ") };
                return Err(Error::NoSpread { role, name: name.clone(), std, place });
            }
        }
    }
    Ok(())
}
