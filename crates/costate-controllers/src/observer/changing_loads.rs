//! The loads of `offset_free`, for a plant whose states are all measured and whose model is itself being estimated.
//!
//! The loads sum up what the model gets wrong. When the model changes, they give up what it now accounts for, so that
//! nothing is made up for twice.

use costate_autodiff::{Number, Tape, Var};

use super::Memory;
use super::model::AugmentedModel;
use super::offset::{Integrator, LoadEffect, Loads, learning_rate};
use crate::design::Design;

/// The estimator of the loads, on a model that takes a change.
#[derive(Clone, Debug)]
pub struct ChangingIntegrator<'a> {
    model: AugmentedModel<'a>,
    map: Loads,
}

/// The loads between their correction and the next prediction.
pub struct Integrated<'g>(Integrator<'g>);

impl<'a> ChangingIntegrator<'a> {
    /// `step` gives the next states from states, controls, references and the change.
    pub fn new(design: &'a Design, step: Tape) -> Self {
        let no_sensors = Tape::trace(step.inputs(), |_, _| Vec::new());
        let model = AugmentedModel::of_tapes(design, step, no_sensors);
        Self { map: Loads::on_states(&model, &model.slopes(0.0)), model }
    }

    /// The share of a load that is learnt in each step.
    pub fn rate(&self) -> f64 {
        learning_rate(&self.model)
    }

    /// Corrects the loads by the states. Per state that rests, `transfer` is what a new change adds to its load.
    pub fn correct<'g>(&self, memory: &mut Memory<'g>, state: &[Var<'g>], transfer: &[Var<'g>]) -> Integrated<'g> {
        let mut integrator = Integrator::correct(memory, &self.model, &self.map, state);
        let resting = integrator.loads.iter_mut().zip(&self.model.problem().states).filter(|(_, kind)| !kind.free);
        for ((load, _), &more) in resting.zip(transfer) {
            *load = (*load + more).finite_or(*load);
        }
        memory.store_many(&integrator.cells, integrator.loads.iter().copied());
        Integrated(integrator)
    }

    /// Their effect at some states and controls. The last of `at` are the references, followed by the change.
    pub fn effect<'g>(&self, integrated: &Integrated<'g>, at: [&[Var<'g>]; 3]) -> LoadEffect<'g> {
        self.map.effect(&self.model, &integrated.0.loads, at)
    }

    /// Predicts the next states, and returns what [`Tracking::slopes`](crate::Tracking::slopes) is to hold.
    pub fn predict<'g>(
        &self,
        memory: &mut Memory<'g>,
        Integrated(integrator): Integrated<'g>,
        at: [&[Var<'g>]; 3],
    ) -> Vec<Vec<(usize, f64)>> {
        let places: Vec<_> = integrator.predicted.iter().map(|&cell| memory.position(cell)).collect();
        let next = self.map.predict(&self.model, &integrator.loads, at);
        integrator.expect(memory, &next);
        self.model.command_slopes(&places)
    }
}
