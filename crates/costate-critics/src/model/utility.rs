//! The utility of a step, as a tape.

use costate_autodiff::{Number, Tape, Var};

use super::{Sizes, Step};

/// A cost or reward that may read the states after the step, too.
#[derive(Clone, Debug, PartialEq)]
pub struct Utility {
    pub(super) sizes: Sizes,
    /// From a point and the next states.
    pub(super) tape: Tape,
}

impl Utility {
    /// Records a function of a step's states, controls, references and next states.
    pub fn trace(sizes: Sizes, utility: impl for<'g> FnOnce(&Step<Var<'g>>) -> Var<'g>) -> Self {
        let tape = Tape::trace(sizes.point() + sizes.states, |graph, inputs| {
            let (point, next) = inputs.split_at(sizes.point());
            vec![utility(&Step { sizes, point: point.to_vec(), next: next.to_vec(), utility: graph.constant(0.0) })]
        });
        Self { sizes, tape }
    }

    /// Adds `weight · max(0, V(x′) − V(x))²` for a Lyapunov candidate `V`. For a reward, give a negative weight.
    ///
    /// This is one form of Hrycej's penalty for breaking a condition of stability. It bears on the final controller,
    /// and promises nothing about the steps taken while learning.
    #[must_use]
    pub fn with_stability_penalty(&self, weight: f64, candidate: impl for<'g> Fn(&[Var<'g>]) -> Var<'g>) -> Self {
        Self::trace(self.sizes, |step| {
            let rise = candidate(step.next_state()) - candidate(step.state());
            self.at(&step.point, step.next_state()) + rise.max(rise.constant(0.0)).square() * weight
        })
    }

    pub(super) fn at<'g>(&self, point: &[Var<'g>], next: &[Var<'g>]) -> Var<'g> {
        point[0].graph().call(&self.tape, &[point, next])[0]
    }

    /// From a point and the next states to the slopes by each of them.
    pub(super) fn slopes(&self) -> Tape {
        Tape::trace(self.tape.inputs(), |graph, inputs| graph.gradient(graph.call(&self.tape, &[inputs])[0], inputs))
    }
}
