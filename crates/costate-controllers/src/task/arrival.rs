//! Whether a controller can be sure that it is within its goal.

use costate_autodiff::{Number, Var};
use costate_plants::{Ending, Limit};

use super::TaskDesign;
use super::belief::Belief;

/// A goal counts as reached when the estimate lies so many standard deviations inside it.
const SURE: f64 = 4.0;
/// What single precision may add to a state, relatively; and integers, as a share of its scale.
const ROUNDING: f64 = 5e-7;
const COUNTING: f64 = 3e-5;

impl TaskDesign {
    /// Per bound, how far its true value may be from the believed one. `filter` has the cells of any estimator.
    pub(super) fn doubts<'g>(&self, belief: &Belief<'g>, filter: &[Var<'g>]) -> Vec<Var<'g>> {
        let graph = belief.elapsed.graph();
        let point = self.problem.point(&belief.state, &belief.acted(), &belief.reference);
        let counting = if self.in_integers { COUNTING } else { 0.0 };
        let doubt = |bound: &Limit| {
            let slopes = graph.call(&bound.value.pullback(belief.state.len()), &[&point, &[graph.constant(1.0)]]);
            let roundings = (slopes.iter().zip(&belief.state).zip(&self.scales.ranges))
                .map(|((slope, state), range)| slope.abs() * (state.abs() * ROUNDING + counting * range.scale()));
            let rounding = graph.sum(roundings);
            self.estimator.as_ref().map_or(rounding, |it| it.deviation(filter, &slopes) * SURE + rounding)
        };
        self.task.bounds.iter().map(doubt).collect()
    }

    /// Per bound, the size of its error with its doubt allowed for. The goal is reached where all are below one.
    pub(super) fn errors_in_doubt<'g>(&self, belief: &Belief<'g>, doubts: &[Var<'g>]) -> Vec<Var<'g>> {
        let point = self.problem.point(&belief.state, &belief.acted(), &belief.reference);
        let values = self.task.bounds.iter().map(|bound| belief.elapsed.graph().call(&bound.value, &[&point])[0]);
        let bounds = self.scales.bounds.iter().zip(doubts);
        values.zip(bounds).map(|(value, (bound, &doubt))| bound.error_in_doubt(value, doubt)).collect()
    }

    /// The doubts that a policy must steer by: those of an estimate on the way to a goal.
    pub(super) fn heeded_doubts<'g>(&self, belief: &Belief<'g>, filter: &[Var<'g>]) -> Option<Vec<Var<'g>>> {
        (self.estimator.is_some() && self.task.ending == Ending::Goal).then(|| self.doubts(belief, filter))
    }
}
