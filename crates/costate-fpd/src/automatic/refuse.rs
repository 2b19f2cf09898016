//! What a design with `[ideal]` cannot honour.

use costate_autodiff::random;
use costate_controllers::design::Design;
use costate_plants::{Ideal, Objective, Problem};

use super::pose::nominal;
use crate::iteration::validate_components;
use crate::{Densities, Error, Task};

/// Besides the rest point, the spreads are checked at this many starts.
const CHECKED_STARTS: usize = 64;

/// The problem's ideal, if everything else in the problem goes with one.
pub(super) fn ideal(problem: &Problem) -> Result<&Ideal, Error> {
    let Objective::Ideal(ideal) = &problem.objective else { return Err(Error::NoIdeal) };
    validate_components(ideal.components)?;
    let (shape, mut refused) = (problem.shape(), Vec::new());
    let mut refuse = |present: bool, feature: String, reason| refused.extend(present.then_some((feature, reason)));
    const MEMORY: &str = "a randomised controller has no memory; use `cost` with `[noise]`";
    refuse(problem.discount < 1.0, "`discount`".into(), "the divergence is not discounted; remove the key");
    refuse(problem.offset_free, "`offset_free`".into(), MEMORY);
    refuse(!problem.measurements.is_empty(), "`[measurements]`".into(), MEMORY);
    let reason = "a fitted model's file holds no density; learn a `ForwardModel` with the library, or use `cost`";
    refuse(problem.novelty.is_some(), "`model`".into(), reason);
    for (index, control) in problem.controls.iter().enumerate() {
        let (name, input) = (&control.name, shape.states + index);
        refuse(control.delay > 0, format!("the `delay` of `{name}`"), MEMORY);
        refuse(control.rate.is_some(), format!("the `rate` of `{name}`"), MEMORY);
        let reads = |outputs: std::ops::Range<usize>, input| {
            [&ideal.mean, &ideal.std].iter().any(|tape| tape.depends_on(outputs.clone(), input))
        };
        let (controls, change) = (shape.states..shape.states + shape.controls, shape.change_input(index));
        refuse(reads(0..controls.end, change), format!("`change({name})`"), MEMORY);
        let reason = "that is no density; a control's ideal may read states, references and parameters";
        refuse(reads(controls, input), format!("an ideal for a control that reads `{name}`"), reason);
    }
    for state in &problem.states {
        let reason = "the ideal asks every state to stay near its mean; leave the state out, or use `cost`";
        refuse(state.free, format!("the free state `{}`", state.name), reason);
    }
    for limit in problem.all_limits() {
        let reason = "normal noise passes any bound in the end; narrow the ideal's `std` instead";
        refuse(true, format!("the limits on `{}`", limit.name), reason);
    }
    for reference in &problem.references {
        let reason = "the design holds references constant; make it a state with noise, or use `cost`";
        refuse(reference.moves, format!("the moving reference `{}`", reference.name), reason);
    }
    refused.into_iter().next().map_or(Ok(ideal), |(feature, reason)| Err(Error::Unsupported { feature, reason }))
}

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
