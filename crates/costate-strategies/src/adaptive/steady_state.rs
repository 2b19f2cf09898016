//! The steady states of the changed plant, as a function of their offsets from the nominal rest point.

use costate_autodiff::{Tape, Var, random};
use costate_controllers::design::Design;
use costate_plants::{Local, Time};

use super::model::ParametricModel;

/// Per unknown, its place among the states and controls, and its unit.
#[derive(Clone, Debug)]
pub(super) struct Unknowns {
    pub list: Vec<(usize, f64)>,
    /// How many of them are states. Those come first.
    pub resting: usize,
}

impl Unknowns {
    /// From the offsets, the references and the change, to the cost, each resting state's motion, and the limited values.
    pub fn terms(&self, design: &Design, model: &ParametricModel) -> Tape {
        let problem = &model.problem;
        Tape::trace(self.list.len() + problem.references.len() + model.estimated.len(), |_, inputs| {
            let (reference, change) = inputs[self.list.len()..].split_at(problem.references.len());
            let (state, control) = design.mapped_rest(inputs[0], reference);
            let mut point = [state, control].concat();
            self.list
                .iter()
                .zip(inputs)
                .for_each(|(&(place, unit), &offset)| point[place] = point[place] + offset * unit);
            let (state, control) = point.split_at(problem.states.len());
            let call = |tape: &Tape| model.call(tape, [state, control, reference, change]);
            let moved = call(&problem.dynamics.equations);
            let motion = |&(place, unit): &(usize, f64)| match problem.dynamics.time {
                Time::Continuous => moved[place] * (problem.dt / unit),
                Time::Discrete => problem.states[place].wrapped(moved[place] - state[place]) / unit,
            };
            let limited = problem.all_limits().into_iter().map(|limit| call(&limit.value)[0]);
            let cost = match problem.offset_free {
                true => departure(design, state, reference),
                false => call(&problem.cost())[0],
            };
            [cost].into_iter().chain(self.list[..self.resting].iter().map(motion)).chain(limited).collect()
        })
    }

    /// Whether any of a few random changes disturbs the conditions that the nominal rest point meets.
    pub fn can_move(&self, model: &ParametricModel, terms: &mut Local) -> bool {
        let mut rng = random::stream(0, 7);
        (0..4).any(|_| {
            let reference: Vec<f64> = model.problem.references.iter().map(|it| it.range.draw(&mut rng)).collect();
            let change: Vec<f64> = model.estimated.iter().map(|_| random::normal(&mut rng)).collect();
            let [nominal, changed] = [vec![0.0; change.len()], change]
                .map(|change| [&vec![0.0; self.list.len()][..], &reference, &change].concat());
            let moved =
                terms.values(&nominal).into_iter().zip(terms.values(&changed)).any(|(a, b)| (a - b).abs() > 1e-9);
            moved || [nominal, changed].iter().any(|point| terms.jacobian(point).row(0).amax() > 1e-9)
        })
    }
}

/// The even part of the nominal cost in the states' offsets from rest. With `offset_free` the set-points must not move
/// with the estimate, so this takes the place of a cost that would trade them for effort.
fn departure<'g>(design: &Design, state: &[Var<'g>], reference: &[Var<'g>]) -> Var<'g> {
    let (problem, (resting, holding)) = (design.problem(), design.mapped_rest(state[0], reference));
    let mirrored: Vec<_> = state.iter().zip(resting).map(|(&state, resting)| resting * 2.0 - state).collect();
    let cost = |state| holding[0].graph().call(&problem.cost(), &[&problem.point(state, &holding, reference)])[0];
    (cost(state) + cost(&mirrored)) * 0.5
}
