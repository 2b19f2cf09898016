//! How far a limited value goes between two samples.

use costate_autodiff::{Number, Var};

use crate::{Limit, Method, Sampled, Signals};

/// The values that an expression takes during one step, while the commands and the references are held.
#[derive(Clone, Copy, Debug)]
pub struct Excursion<'g> {
    /// As the commands begin to act.
    pub first: Var<'g>,
    /// Just before the next ones do. For a plant that gives next values, it is the value at the next states.
    pub last: Var<'g>,
    /// The least and the greatest of the whole step, its ends included.
    pub extremes: [Var<'g>; 2],
}

impl Sampled {
    /// About how many operations it takes to follow a limited value through one step.
    pub fn path_operations(&self) -> usize {
        self.path.nodes().len().max(self.step.nodes().len())
    }

    /// What one of the problem's limits does in the step from `at`. `drift` is added to the states over the step.
    pub fn excursion<'g>(&self, limit: &Limit, at: Signals<'_, Var<'g>>, drift: &[Var<'g>]) -> Excursion<'g> {
        let graph = at.state[0].graph();
        let value = |state: &[Var<'g>]| graph.call(&limit.value, &Signals { state, ..at }.groups())[0];
        let drifted = |state: &[Var<'g>], share: f64| -> Vec<_> {
            state.iter().zip(drift).map(|(&state, &drift)| state + drift * share).collect()
        };
        let (first, last) = (value(at.state), value(&drifted(&graph.call(&self.step, &at.groups()), 1.0)));
        let Some(integrator) = self.integrator else {
            return Excursion { first, last, extremes: [first; 2] };
        };

        let (path, shares) = (graph.call(&self.path, &at.groups()), integrator.method.watched());
        let (mut extremes, mut before) = ([first; 2], first);
        for (substep, states) in path.chunks(shares.len() * at.state.len()).enumerate() {
            let times = shares.iter().map(|share| (substep as f64 + share) / integrator.substeps as f64);
            let mut values: Vec<_> =
                states.chunks(at.state.len()).zip(times).map(|(state, time)| value(&drifted(state, time))).collect();
            let after = values[values.len() - 1];
            // A stiff mode dies within a substep, so a parabola through it would overshoot where the plant does not.
            if integrator.method == Method::RungeKutta && before != after {
                values.push(vertex([before, values[0], after]));
            }
            extremes = values.iter().fold(extremes, |[low, high], &value| [low.min(value), high.max(value)]);
            before = after;
        }
        Excursion { first, last, extremes }
    }
}

/// The turning value of the parabola through three equally spaced values; or one of its ends, if it turns beyond them.
fn vertex<N: Number>([before, middle, after]: [N; 3]) -> N {
    let (slope, bend, one) = ((after - before) * 0.5, (after + before) * 0.5 - middle, middle.constant(1.0));
    let turns = slope.abs().if_less(bend.abs() * 2.0, bend, one);
    slope.abs().if_less(bend.abs() * 2.0, middle - slope.square() / turns * 0.25, after)
}
