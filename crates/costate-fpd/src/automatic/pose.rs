//! From a problem with `[noise]` and `[ideal]` to a [`Task`].

use costate_autodiff::Number;
use costate_controllers::design::Design;
use costate_plants::{Ideal, Objective, Problem};

use crate::iteration::validate_components;
use crate::{Densities, Error, Normal, Task};

impl Task {
    /// The task that a problem poses. A point holds its states, its references, and its uncertain parameters.
    pub fn new(design: &Design) -> Result<Self, Error> {
        let (problem, shape) = (design.problem(), design.problem().shape());
        let ideal = ideal(problem)?;
        let mut task = Self::trace(problem.start_ranges().len(), shape.controls, |point, control| {
            let graph = point[0].graph();
            let (state, rest) = point.split_at(shape.states);
            let (reference, uncertain) = rest.split_at(shape.references);
            let at = [&problem.point_with(state, control, reference, uncertain)[..]];
            let [next, mean, std] = [&design.sampled().step, &ideal.mean, &ideal.std].map(|tape| graph.call(tape, &at));
            let silence = || graph.constants(&vec![0.0; shape.states]);
            let noise = problem.noise.as_ref().map_or_else(silence, |noise| graph.call(noise, &at));
            Densities {
                plant: Normal::independent(&next[..shape.states], &noise).into(),
                ideal_state: Normal::independent(&mean[..shape.states], &std[..shape.states]),
                ideal_control: Normal::independent(&mean[shape.states..], &std[shape.states..]),
            }
        })?;
        task.angles = problem.states.iter().map(|state| state.angle).collect();
        task.limits = problem.controls.iter().map(|control| control.limits).collect();
        Ok(task)
    }
}

/// The point at rest, with references in the middle of their ranges and nominal parameters, and the control there.
pub(super) fn nominal(design: &Design) -> (Vec<f64>, Vec<f64>) {
    let problem = design.problem();
    let reference = problem.middle_references();
    let uncertain = problem.parameters.iter().filter(|it| it.range.is_some()).map(|it| it.value).collect();
    let (state, control) = design.mapped_rest(0.0, &reference);
    ([state, reference, uncertain].concat(), control)
}

/// The errors of the states from rest, and the control at rest, for the references in `point`.
pub(super) fn from_rest<N: Number>(design: &Design, task: &Task, point: &[N]) -> (Vec<N>, Vec<N>) {
    let (rest, control) = design.mapped_rest(point[0], &point[task.states..][..design.problem().references.len()]);
    (task.difference(point, &rest), control)
}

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
    let reason = "a randomised controller is not trained for them; give `cost` with `[noise]`";
    refuse(problem.has_stated_margins(), "`[margins]`".into(), reason);
    refuse(!problem.starts.is_empty(), "`[starts]`".into(), "its runs fill the whole ranges; narrow those");
    let reason = "a fitted model's file holds no density; learn a `ForwardModel` with the library, or use `cost`";
    refuse(problem.novelty.is_some(), "`model`".into(), reason);
    for (index, control) in problem.controls.iter().enumerate() {
        let (name, input) = (&control.name, shape.states + index);
        refuse(control.delay > 0, format!("the `delay` of `{name}`"), MEMORY);
        let reason = "the density would have a hole; give `cost` with `[noise]`";
        refuse(control.dead_band.is_some(), format!("the `dead_band` of `{name}`"), reason);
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
