//! The rest point of the changed plant, found on the device by one Newton step per sample.

use costate_autodiff::{Number, Tape, Var, random};
use costate_controllers::Cell;
use costate_controllers::design::Design;
use costate_controllers::observer::Memory;
use costate_plants::{Local, Time};

use super::drift::Drift;

/// Minimises the cost over the steady states, by the method of multipliers.
///
/// The unknowns are the offsets, in scales and reaches, of the resting states and the controls from their nominal rest.
#[derive(Clone, Debug)]
pub(super) struct RestTracker {
    /// From the offsets, the multipliers, the references and the change, to the next offsets and multipliers.
    step: Tape,
    unknowns: Unknowns,
}

/// Per unknown, its place among the states and controls, and its unit.
#[derive(Clone, Debug)]
pub(super) struct Unknowns {
    pub list: Vec<(usize, f64)>,
    /// How many of them are states. Those come first.
    pub resting: usize,
}

impl RestTracker {
    /// Nothing, if no change moves the rest point.
    pub fn new(design: &Design, drift: &Drift) -> Option<Self> {
        let (problem, units) = (&drift.problem, [design.scales(), design.reach()].concat());
        let rests = |(index, _): &(usize, f64)| problem.states.get(*index).is_none_or(|state| !state.free);
        let list: Vec<_> = units.into_iter().enumerate().filter(rests).collect();
        let unknowns = Unknowns { resting: list.len() - problem.controls.len(), list };
        let terms = unknowns.terms(design, drift);
        let mut local = Local::new(&terms, unknowns.list.len());
        unknowns
            .can_move(drift, &mut local)
            .then(|| Self { step: unknowns.newton(design, drift, &terms, &mut local), unknowns })
    }

    /// How far the change moves the rest of each state and then each control, in the user's units.
    ///
    /// A twin solves the nominal plant, and the answer is the difference: no change then gives exactly no shift.
    pub fn shift<'g>(&self, memory: &mut Memory<'g>, reference: &[Var<'g>], change: &[Var<'g>], shift: &mut [Var<'g>]) {
        let graph = memory.graph();
        let mut solve = |name: &str, change: &[Var<'g>]| {
            let cells = memory.recall_many(&Cell { learnt: true, ..Cell::new(name) }, self.step.outputs().len());
            let next = graph.call(&self.step, &[&cells, reference, change]);
            let sound = memory.store_if_finite(&cells, &next);
            next.into_iter().map(|next| next.finite_or(graph.constant(0.0)) * sound).collect::<Vec<_>>()
        };
        let changed = solve("rest point", change);
        let nominal = solve("nominal rest point", &vec![graph.constant(0.0); change.len()]);
        for (index, &(place, unit)) in self.unknowns.list.iter().enumerate() {
            shift[place] = (changed[index] - nominal[index]) * unit;
        }
    }
}

impl Unknowns {
    /// From the offsets, the references and the change, to the cost, each resting state's motion, and the limited values.
    fn terms(&self, design: &Design, drift: &Drift) -> Tape {
        let problem = &drift.problem;
        Tape::trace(self.list.len() + problem.references.len() + drift.drifting.len(), |_, inputs| {
            let (reference, change) = inputs[self.list.len()..].split_at(problem.references.len());
            let (state, control) = design.mapped_rest(inputs[0], reference);
            let mut point = [state, control].concat();
            self.list
                .iter()
                .zip(inputs)
                .for_each(|(&(place, unit), &offset)| point[place] = point[place] + offset * unit);
            let (state, control) = point.split_at(problem.states.len());
            let call = |tape: &Tape| drift.call(tape, [state, control, reference, change]);
            let moved = call(&problem.dynamics.equations);
            let motion = |&(place, unit): &(usize, f64)| match problem.dynamics.time {
                Time::Continuous => moved[place] * (problem.dt / unit),
                Time::Discrete => problem.states[place].wrapped(moved[place] - state[place]) / unit,
            };
            let limited = problem.all_limits().into_iter().map(|limit| call(&limit.value)[0]);
            call(&problem.cost())
                .into_iter()
                .chain(self.list[..self.resting].iter().map(motion))
                .chain(limited)
                .collect()
        })
    }

    /// Whether any of a few random changes disturbs the conditions that the nominal rest point meets.
    fn can_move(&self, drift: &Drift, terms: &mut Local) -> bool {
        let mut rng = random::stream(0, 7);
        (0..4).any(|_| {
            let reference: Vec<f64> = drift.problem.references.iter().map(|it| it.range.draw(&mut rng)).collect();
            let change: Vec<f64> = drift.drifting.iter().map(|_| random::normal(&mut rng)).collect();
            let [nominal, changed] = [vec![0.0; change.len()], change]
                .map(|change| [&vec![0.0; self.list.len()][..], &reference, &change].concat());
            let moved =
                terms.values(&nominal).into_iter().zip(terms.values(&changed)).any(|(a, b)| (a - b).abs() > 1e-9);
            moved || [nominal, changed].iter().any(|point| terms.jacobian(point).row(0).amax() > 1e-9)
        })
    }
}
