//! From a problem with `[noise]` and `[ideal]` to a [`Task`].

use costate_autodiff::Number;
use costate_controllers::design::Design;

use super::refuse::ideal;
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
