//! `[derivatives]`, `[next]`, `[linear]` and `[noise]`.

use std::sync::Arc;

use costate_autodiff::{Layer, Number, Tape, Var};
use costate_plants::{Dynamics, MAX_SUBSTEPS, StateKind, Time};

use super::Reader;
use super::model::Model;
use crate::error::{ErrorKind, Result};
use crate::item::Item;

/// From this many entries that are not zero, a matrix runs faster as a layer than as single products.
const DENSE_ENTRIES: usize = 64;

impl<'a, 'g> Reader<'a, 'g> {
    /// The equations of motion, and which references have one.
    pub fn dynamics(&self, model: Option<&Model<'a, 'g>>) -> Result<(Dynamics, Vec<bool>)> {
        self.top.exclude("derivatives", "next")?;
        for other in ["next", "linear", "model"] {
            self.top.exclude(other, "mass")?;
            self.top.exclude(other, "transfer")?;
        }
        let given = match model {
            Some(model) => Some((Time::Discrete, model.equations())),
            None => self.top.get("linear").map(|linear| self.linear(linear)).transpose()?,
        };
        let written = if self.top.get("next").is_some() { Time::Discrete } else { Time::Continuous };
        let time = given.as_ref().map_or(written, |(time, _)| *time);
        let (section, other) = if time == Time::Discrete { ("next", "derivatives") } else { ("derivatives", "next") };
        if let Some(wrong) = self.top.get(other) {
            let fault = wrong.key_fault(ErrorKind::Conflict, format!("`[{other}]` does not suit this plant"));
            return Err(fault.help(format!("give the references' equations in `[{section}]`")));
        }

        let (mut equations, entries) = match given {
            Some((_, equations)) => {
                let what = "a reference, and the states have their equations already";
                (equations, self.entries_for(section, &self.references, what)?)
            }
            None => {
                let names = [&self.states[..], &self.references].concat();
                let mut entries = self.entries_for(section, &names, "a state or a reference")?;
                let equations = self.states.iter().zip(&entries).map(|(state, entry)| {
                    let fault = || state.key_fault(ErrorKind::Missing, format!("`{}` has no equation", state.key));
                    self.scope.signal(entry.ok_or_else(|| fault().help(format!("give it one in `[{section}]`")))?)
                });
                (equations.collect::<Result<Vec<_>>>()?, entries.split_off(self.states.len()))
            }
        };
        for entry in &entries {
            equations.push(entry.map_or(Ok(self.scope.graph.constant(0.0)), |entry| self.scope.signal(entry))?);
        }
        let equations = self.without_mass(equations)?;
        let substeps = match self.top.get("substeps") {
            Some(item) if time == Time::Discrete => {
                return Err(item.key_fault(ErrorKind::Conflict, "a plant in discrete time has no `substeps`"));
            }
            Some(item) => Some(self.scope.count(item, 1, MAX_SUBSTEPS)?),
            None => None,
        };
        let jumps = time == Time::Continuous && self.switches(&equations);
        let dynamics = Dynamics { time, equations: self.scope.graph.finish(&equations), substeps, jumps };
        Ok((dynamics, entries.iter().map(Option::is_some).collect()))
    }

    /// Whether the equations hold a comparison or a rounding of something that moves within a sample.
    fn switches(&self, equations: &[Var<'g>]) -> bool {
        let (graph, size) = (self.scope.graph, self.scope.graph.finish(equations).nodes().len());
        let unnamed = self.scope.unnamed.borrow();
        let internal = (self.states.len()..)
            .zip(unnamed.iter())
            .filter(|(_, it)| matches!(it.state.kind, StateKind::Internal | StateKind::Clock));
        let moving: Vec<usize> = (0..self.states.len()).chain(internal.map(|(input, _)| input)).collect();
        let moves = |jump: &&Var<'g>| {
            let tape = graph.finish(&[**jump]);
            moving.iter().any(|&input| tape.depends_on([0], input))
        };
        let moving: Vec<_> = self.scope.jumps.borrow().iter().filter(moves).copied().collect();
        moving.iter().any(|&jump| graph.finish(&[equations, &[jump]].concat()).nodes().len() == size)
    }

    pub fn noise(&self, model: Option<&Model<'a, 'g>>) -> Result<Option<Tape>> {
        let entries = self.entries_for("noise", &self.states, "a state")?;
        if entries.iter().all(Option::is_none) {
            return Ok(None);
        }
        let states = self.states.len() + model.map_or(0, Model::hidden_states);
        let mut noise = vec![self.scope.graph.constant(0.0); states];
        for (noise, entry) in noise.iter_mut().zip(entries) {
            if let Some(entry) = entry {
                let value = self.scope.value(entry)?;
                if value.nominal.is_some_and(|deviation| deviation < 0.0) {
                    return Err(entry.fault(ErrorKind::Invalid, "a standard deviation cannot be negative"));
                }
                *noise = value.outside_cost(entry)?;
            }
        }
        Ok(Some(self.scope.graph.finish(&noise)))
    }

    fn linear(&self, item: Item<'a>) -> Result<(Time, Vec<Var<'g>>)> {
        let fields = item.fields(&["A", "B", "discrete"], "[linear]")?;
        let time = if fields.require("discrete")?.flag()? { Time::Discrete } else { Time::Continuous };
        let a = self.matrix(fields.require("A")?, self.states.len(), "state")?;
        let b = self.matrix(fields.require("B")?, self.controls.len(), "control")?;
        let rows: Vec<Vec<Var<'g>>> = a.into_iter().zip(b).map(|(a, b)| [a, b].concat()).collect();
        let names = self.states.iter().chain(&self.controls);
        let arguments: Vec<_> = names.filter_map(|name| self.scope.get(name.key)).map(|value| value.var).collect();

        let weights: Option<Vec<f64>> = rows.iter().flatten().map(|entry| entry.value()).collect();
        let is_dense = |weights: &Vec<f64>| {
            weights.iter().filter(|&&weight| weight != 0.0).count() >= Ord::max(DENSE_ENTRIES, weights.len() / 4)
        };
        if let Some(weights) = weights.filter(is_dense) {
            let columns = arguments.len();
            let layer = Layer::linear((rows.len(), columns), |row, column| weights[row * columns + column]);
            return Ok((time, Var::dense(&Arc::new(layer), &arguments)));
        }
        let product = |row: &Vec<Var<'g>>| self.scope.graph.sum(row.iter().zip(&arguments).map(|(&a, &x)| a * x));
        Ok((time, rows.iter().map(product).collect()))
    }

    /// A row per state and a column per `what`. A single column may be written as a plain list.
    fn matrix(&self, item: Item<'a>, columns: usize, what: &str) -> Result<Vec<Vec<Var<'g>>>> {
        let (rows, states) = (item.list()?, self.states.len());
        if rows.len() != states {
            let message = format!("`{}` needs one row per state: {states}, not {}", item.key, rows.len());
            return Err(item.fault(ErrorKind::Invalid, message));
        }
        let row = |row: Item<'a>| match row.as_list().unwrap_or_else(|| vec![row]) {
            entries if entries.len() == columns => entries.into_iter().map(|entry| self.scope.signal(entry)).collect(),
            entries => {
                let message = format!("`{}` needs one column per {what}: {columns}, not {}", item.key, entries.len());
                Err(row.fault(ErrorKind::Invalid, message))
            }
        };
        rows.into_iter().map(row).collect()
    }
}
