//! The rest point of the changed plant, found on the device by one Newton step per sample.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::Cell;
use costate_controllers::design::Design;
use costate_controllers::observer::Memory;
use costate_plants::Local;

use super::model::ParametricModel;
use super::steady_state::Unknowns;

/// Minimises the cost over the steady states, by the method of multipliers.
///
/// The unknowns are the offsets, in scales and reaches, of the resting states and the controls from their nominal rest.
#[derive(Clone, Debug)]
pub(super) struct RestTracker {
    /// From the offsets, the multipliers, the references and the change, to the next offsets and multipliers.
    step: Tape,
    unknowns: Unknowns,
}

impl RestTracker {
    /// Nothing, if no change moves the rest point.
    pub fn new(design: &Design, model: &ParametricModel) -> Option<Self> {
        let (problem, units) = (&model.problem, [design.scales(), design.reach()].concat());
        let rests = |(index, _): &(usize, f64)| problem.states.get(*index).is_none_or(|state| !state.free);
        let list: Vec<_> = units.into_iter().enumerate().filter(rests).collect();
        let unknowns = Unknowns { resting: list.len() - problem.controls.len(), list };
        let terms = unknowns.terms(design, model);
        let mut local = Local::new(&terms, unknowns.list.len());
        unknowns
            .can_move(model, &mut local)
            .then(|| Self { step: unknowns.newton(design, model, &terms, &mut local), unknowns })
    }

    /// Adds how far the change moves the rest of each state and then each control, in the user's units.
    ///
    /// The nominal plant is solved too, and the answer is the difference: no change then gives exactly no shift.
    pub fn add_shift<'g>(
        &self,
        memory: &mut Memory<'g>,
        reference: &[Var<'g>],
        change: &[Var<'g>],
        shift: &mut [Var<'g>],
    ) {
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
            shift[place] = shift[place] + (changed[index] - nominal[index]) * unit;
        }
    }
}
