//! A fitted model in place of equations: its outputs and inputs are matched to the file's variables by name.

use costate_autodiff::{Graph, Var};
use costate_plants::learned::FittedPlant;
use costate_plants::{Measurement, Problem};

use super::{Purpose, Reader};
use crate::error::{ErrorKind, Result};
use crate::expression::Scope;
use crate::item::Item;

/// A model within the file's graph. The problem's states are the file's, followed by the model's hidden ones.
pub(super) struct Model<'a, 'g> {
    plant: &'a FittedPlant,
    graph: &'g Graph,
    /// For each of the file's states, its place among the model's outputs.
    order: Vec<usize>,
    /// The inputs of the model's tapes.
    arguments: Vec<Var<'g>>,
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
        for key in ["dt", "substeps", "linear"] {
            self.top.exclude("model", key).map_err(|fault| fault.help("it comes from the model"))?;
        }
        if let Some(ideal) = self.top.get("ideal").filter(|_| !plant.hidden.is_empty()) {
            return Err(ideal.key_fault(ErrorKind::Conflict, "`[ideal]` cannot describe the model's hidden states"));
        }
        let order = places(&self.states, &plant.outputs, "output")?;
        places(&self.controls, &plant.inputs, "input")?;
        let inputs = [&self.controls[..], &self.references].concat();
        for (names, entries, role, section) in [
            (&plant.outputs, &self.states, "output", "`[states]`"),
            (&plant.inputs, &inputs, "input", "`[controls]` or `[references]`"),
        ] {
            if let Some(name) = names.iter().find(|&name| !entries.iter().any(|entry| entry.key == name)) {
                return Err(item.fault(ErrorKind::Missing, format!("the model's {role} `{name}` is not in {section}")));
            }
        }
        Ok(Some(Model { plant, graph: self.scope.graph, order, arguments: Vec::new() }))
    }
}

/// The place of each of `entries` among the model's `names`.
fn places(entries: &[Item<'_>], names: &[String], role: &str) -> Result<Vec<usize>> {
    let place = |entry: &Item<'_>| {
        names.iter().position(|name| name == entry.key).ok_or_else(|| {
            let fault = entry.key_fault(ErrorKind::Unknown, format!("the model has no {role} `{}`", entry.key));
            fault.suggest(entry.key, names.iter().map(String::as_str))
        })
    };
    entries.iter().map(place).collect()
}

impl<'g> Model<'_, 'g> {
    pub fn hidden_states(&self) -> usize {
        self.plant.hidden.len()
    }

    /// Finds the model's arguments among the file's names and the inputs made for the `hidden` states.
    pub fn connect(&mut self, scope: &Scope<'_, 'g>, hidden: &[Var<'g>]) {
        let named = |names: &[String]| names.iter().filter_map(|name| Some(scope.get(name)?.var)).collect::<Vec<_>>();
        self.arguments = [&named(&self.plant.outputs), hidden, &named(&self.plant.inputs)].concat();
    }

    /// The next value of each of the problem's states.
    pub fn equations(&self) -> Vec<Var<'g>> {
        let next = self.graph.call(&self.plant.step, &[&self.arguments]);
        self.order.iter().copied().chain(self.order.len()..next.len()).map(|place| next[place]).collect()
    }

    /// Adds the hidden states and the novelty to a problem, and a sensor for each output unless it has its own.
    pub fn complete(&self, problem: &mut Problem) {
        problem.states.extend_from_slice(&self.plant.hidden);
        problem.novelty = Some(self.graph.finish(&self.graph.call(&self.plant.novelty, &[&self.arguments])));
        if problem.measurements.is_empty() {
            let sensor = |&place: &usize| Measurement {
                name: self.plant.outputs[place].clone(),
                value: self.graph.finish(&[self.arguments[place]]),
                noise: self.plant.noise[place],
            };
            problem.measurements = self.order.iter().map(sensor).collect();
        }
    }
}
