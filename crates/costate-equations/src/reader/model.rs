//! A fitted model in place of equations: its outputs and inputs are matched to the file's variables by name.

use costate_autodiff::{Graph, Var};
use costate_plants::learned::FittedPlant;
use costate_plants::{MAX_VARIABLES, Measurement, Parameter, Problem};

use super::{Purpose, Reader};
use crate::error::{ErrorKind, Result};
use crate::expression::Scope;
use crate::item::Item;

/// A measured disturbance reaches the model through at most this many lags, which together take its dead time.
const MOST_LAGS: usize = 4;

/// A model within the file's graph. The problem's states are the file's, followed by the model's hidden ones,
/// and then by the lags of its measured disturbances.
pub(super) struct Model<'a, 'g> {
    plant: &'a FittedPlant,
    graph: &'g Graph,
    /// For each of the file's states, its place among the model's outputs.
    order: Vec<usize>,
    /// The inputs of the model's tapes.
    arguments: Vec<Var<'g>>,
    /// For each lag, the place of its input among the model's.
    lags: Vec<usize>,
    /// The next value of each lag.
    lagging: Vec<Var<'g>>,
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
        let controls = places(&self.controls, &plant.inputs, "input")?;
        if let Some(objection) = controls.iter().find_map(|&input| plant.objections[input].as_ref()) {
            return Err(item.fault(ErrorKind::Invalid, format!("the log cannot support a controller: {objection}")));
        } else if controls.iter().map(|&input| plant.delays[input]).fold(0, usize::saturating_add)
            > MAX_VARIABLES * 9 / 10
        {
            let fault =
                item.fault(ErrorKind::TooLarge, "the model's dead time is too many steps long for a controller");
            return Err(fault.help("fit it again with a longer `--dt`"));
        }
        let inputs = [&self.controls[..], &self.references].concat();
        for (names, entries, role, section) in [
            (&plant.outputs, &self.states, "output", "`[states]`"),
            (&plant.inputs, &inputs, "input", "`[controls]` or `[references]`"),
        ] {
            if let Some(name) = names.iter().find(|&name| !entries.iter().any(|entry| entry.key == name)) {
                return Err(item.fault(ErrorKind::Missing, format!("the model's {role} `{name}` is not in {section}")));
            }
        }
        let measured = (0..plant.inputs.len()).filter(|input| !controls.contains(input));
        let lags = measured.flat_map(|input| vec![input; plant.delays[input].min(MOST_LAGS)]).collect();
        Ok(Some(Model { plant, graph: self.scope.graph, order, arguments: Vec::new(), lags, lagging: Vec::new() }))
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
        self.plant.hidden.len() + self.lags.len()
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.plant.parameters
    }

    /// Finds the model's arguments among the file's names and the inputs made for its hidden states and parameters.
    pub fn connect(&mut self, scope: &Scope<'_, 'g>, hidden: &[Var<'g>], parameters: &[Var<'g>]) {
        let named = |names: &[String]| names.iter().filter_map(|name| Some(scope.get(name)?.var)).collect::<Vec<_>>();
        let ((hidden, lags), mut inputs) = (hidden.split_at(self.plant.hidden.len()), named(&self.plant.inputs));
        for (&input, &lag) in self.lags.iter().zip(lags) {
            let delay = self.plant.delays[input];
            self.lagging.push(lag + (inputs[input] - lag) * (delay.min(MOST_LAGS) as f64 / delay as f64));
            inputs[input] = lag;
        }
        self.arguments = [&named(&self.plant.outputs), hidden, &inputs, parameters].concat();
    }

    /// The next value of each of the problem's states.
    pub fn equations(&self) -> Vec<Var<'g>> {
        let next = self.graph.call(&self.plant.step, &[&self.arguments]);
        self.order
            .iter()
            .copied()
            .chain(self.order.len()..next.len())
            .map(|place| next[place])
            .chain(self.lagging.clone())
            .collect()
    }

    /// Adds the hidden states, the dead times and the novelty to a problem, and a sensor for each output unless it has its own.
    pub fn complete(&self, problem: &mut Problem) {
        problem.states.extend_from_slice(&self.plant.hidden);
        for &input in &self.lags {
            let (name, count) = (&self.plant.inputs[input], problem.states.len() - self.order.len() + 1);
            let ranges = problem.references.iter().filter(|it| it.name == *name).map(|it| it.range);
            problem.states.extend(ranges.map(|range| FittedPlant::hidden_state(count, range)));
        }
        for (name, delay) in self.plant.inputs.iter().zip(&self.plant.delays) {
            problem.controls.iter_mut().filter(|it| it.name == *name).for_each(|control| control.delay += delay);
        }
        problem.novelty = Some(self.graph.finish(&self.graph.call(&self.plant.novelty, &[&self.arguments])));
        if problem.measurements.is_empty() {
            let readings = self.graph.call(&self.plant.readings, &[&self.arguments]);
            let sensor = |&place: &usize| {
                let value = self.graph.finish(&[readings[place]]);
                Measurement::new(&self.plant.outputs[place], value, self.plant.noise[place])
            };
            problem.measurements = self.order.iter().map(sensor).collect();
        }
    }
}
