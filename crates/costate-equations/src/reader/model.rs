//! A fitted model in place of equations: its outputs and inputs are matched to the file's variables by name.

use costate_autodiff::{Graph, Tape, Var};
use costate_plants::{Measurement, Problem, Signals};

use super::{Purpose, Reader};
use crate::error::{ErrorKind, Result};
use crate::expression::Scope;
use crate::item::Item;

/// A model within the file's graph. The problem's states are the file's, followed by the model's hidden ones.
pub(super) struct Model<'a, 'g> {
    pub plant: &'a Problem,
    graph: &'g Graph,
    /// For each of the problem's states, its place among the model's.
    order: Vec<usize>,
    outputs: usize,
    /// The inputs of the model's tapes.
    signals: Vec<Var<'g>>,
}

impl<'a, 'g> Reader<'a, 'g> {
    pub fn model(&self) -> Result<Option<Model<'a, 'g>>> {
        let (item, plant) = match (self.top.get("model"), self.purpose) {
            (None, Purpose::DesignOn(_)) => return Err(ErrorKind::Missing.at(None, "the file names no `model`")),
            (None, _) => return Ok(None),
            (Some(item), Purpose::DesignOn(plant)) => (item, plant),
            (Some(item), _) => {
                return Err(item.key_fault(ErrorKind::Invalid, "equations are needed here, not a fitted model"));
            }
        };
        for key in ["dt", "substeps", "linear", "measurements"] {
            self.top.exclude("model", key).map_err(|fault| fault.help("it comes from the model"))?;
        }
        let is_output =
            |name: &&str| plant.measurements.is_empty() || plant.measurements.iter().any(|sensor| sensor.name == *name);
        let states: Vec<&str> = plant.states.iter().map(|state| &*state.name).collect();
        let outputs: Vec<&str> = states.iter().copied().filter(is_output).collect();
        let inputs: Vec<&str> = plant.controls.iter().map(|control| &*control.name).collect();
        match_names(item, "output", &outputs, &self.states, &[], "`[states]`")?;
        match_names(item, "input", &inputs, &self.controls, &self.references, "`[controls]` or `[references]`")?;
        if let Some(ideal) = self.top.get("ideal").filter(|_| outputs.len() < states.len()) {
            return Err(ideal.key_fault(ErrorKind::Conflict, "`[ideal]` cannot describe the model's hidden states"));
        }

        let listed = self.states.iter().filter_map(|entry| states.iter().position(|&name| name == entry.key));
        let order = listed.chain((0..states.len()).filter(|&index| !is_output(&states[index]))).collect();
        let (graph, outputs) = (self.scope.graph, outputs.len());
        Ok(Some(Model { plant, graph, order, outputs, signals: Vec::new() }))
    }
}

/// Requires each of `entries` to be among the model's `names`, and each of those among `entries` or `others`.
fn match_names(
    model: Item<'_>,
    role: &str,
    names: &[&str],
    entries: &[Item],
    others: &[Item],
    place: &str,
) -> Result<()> {
    if let Some(entry) = entries.iter().find(|entry| !names.contains(&entry.key)) {
        let fault = entry.key_fault(ErrorKind::Unknown, format!("the model has no {role} `{}`", entry.key));
        return Err(fault.suggest(entry.key, names.iter().copied()));
    }
    match names.iter().find(|&&name| !entries.iter().chain(others).any(|entry| entry.key == name)) {
        Some(name) => Err(model.fault(ErrorKind::Missing, format!("the model's {role} `{name}` is not in {place}"))),
        None => Ok(()),
    }
}

impl<'g> Model<'_, 'g> {
    pub fn hidden_states(&self) -> usize {
        self.order.len() - self.outputs
    }

    /// Finds the model's arguments among the file's names and the inputs made for the `hidden` states.
    pub fn connect(&mut self, scope: &Scope<'_, 'g>, hidden: &[Var<'g>]) {
        let zero = self.graph.constant(0.0);
        let named = |name: &str| scope.get(name).map_or(zero, |value| value.var);
        let mut state: Vec<_> = self.plant.states.iter().map(|state| named(&state.name)).collect();
        self.order[self.outputs..].iter().zip(hidden).for_each(|(&place, &input)| state[place] = input);
        let control: Vec<_> = self.plant.controls.iter().map(|control| named(&control.name)).collect();
        let reference: Vec<_> = self.plant.references.iter().map(|r| self.graph.constant(r.range.middle())).collect();
        let parameter: Vec<_> = self.plant.parameters.iter().map(|p| self.graph.constant(p.value)).collect();
        let change = &vec![zero; control.len()];
        let signals =
            Signals { state: &state, control: &control, reference: &reference, parameter: &parameter, change };
        self.signals = signals.groups().concat();
    }

    pub fn equations(&self) -> Vec<Var<'g>> {
        self.per_state(&self.plant.dynamics.equations)
    }

    pub fn noise(&self) -> Option<Vec<Var<'g>>> {
        self.plant.noise.as_ref().map(|noise| self.per_state(noise))
    }

    /// Adds the hidden states, the sensors and the novelty to a problem.
    pub fn complete(&self, problem: &mut Problem) {
        let moved = |tape: &Tape| self.graph.finish(&self.call(tape));
        let sensor = |name: &str| self.plant.measurements.iter().find(|sensor| sensor.name == name);
        let sensors = problem.states.iter().filter_map(|state| sensor(&state.name));
        problem.measurements = sensors.map(|own| Measurement { value: moved(&own.value), ..own.clone() }).collect();
        problem.states.extend(self.order[self.outputs..].iter().map(|&place| self.plant.states[place].clone()));
        problem.novelty = self.plant.novelty.as_ref().map(moved);
    }

    fn per_state(&self, tape: &Tape) -> Vec<Var<'g>> {
        let results = self.call(tape);
        self.order.iter().map(|&place| results[place]).collect()
    }

    fn call(&self, tape: &Tape) -> Vec<Var<'g>> {
        self.graph.call(tape, &[&self.signals])
    }
}
