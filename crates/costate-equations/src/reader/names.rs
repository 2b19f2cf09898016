//! Gives every name its meaning. Inputs of the graph are made in the order of a problem's signals.

use std::ops::Range;

use costate_plants::{MAX_VARIABLES, Parameter, ProblemError};

use super::model::Model;
use super::{Purpose, Reader};
use crate::error::{ErrorKind, Result};
use crate::item::Item;
use crate::table::{Allowance, Table};

/// The sample time and the parameters, with the bytes that give their values.
#[derive(Default)]
pub(super) struct Constants {
    pub dt: f64,
    pub parameters: Vec<Parameter>,
    pub spans: Vec<Range<usize>>,
}

impl<'a, 'g> Reader<'a, 'g> {
    pub fn define_names(&mut self, model: Option<&mut Model<'a, 'g>>, unnamed: usize) -> Result<Constants> {
        let (parameters, definitions) = (self.top.entries("parameters")?, self.top.entries("define")?);
        let variables = [&self.states[..], &self.controls, &self.references].concat();
        if self.states.is_empty() && self.outputs.is_empty() {
            return Err(ErrorKind::Missing.at(None, "there are no `[states]`").help("the plant needs at least one"));
        } else if let Some(extra) = variables.get(MAX_VARIABLES) {
            let message = format!("more than {MAX_VARIABLES} states, controls and references");
            return Err(extra.key_fault(ErrorKind::TooLarge, message));
        }
        parameters
            .iter()
            .chain(&variables)
            .chain(&self.outputs)
            .chain(&definitions)
            .try_for_each(|&entry| self.scope.declare(entry))?;
        self.check_overrides(&parameters)?;

        self.states.iter().for_each(|state| self.scope.define_input(state.key, None));
        let hidden = self.scope.add_inputs(model.as_deref().map_or(0, Model::hidden_states));
        self.scope.reserved = self.scope.add_inputs(unnamed);
        self.controls.iter().chain(&self.references).for_each(|entry| self.scope.define_input(entry.key, None));
        let mut constants = Constants::default();
        for entry in parameters {
            // `dt` may use parameters and they may use it, so it is defined as soon as it can be.
            if self.scope.get("dt").is_none() && entry.mentions("dt") {
                self.define_dt()?;
            }
            self.define_parameter(entry, &mut constants)?;
        }
        constants.dt = self.define_dt()?;
        let fitted = model.as_deref().map_or(&[][..], Model::parameters);
        let uncertain = self.scope.add_inputs(fitted.len());
        constants.parameters.extend_from_slice(fitted);
        let changes = self.scope.add_inputs(self.controls.len());
        self.scope.changes = self.controls.iter().map(|control| control.key).zip(changes).collect();

        let mut allowance = Allowance::default();
        for entry in self.top.entries("tables")? {
            let table = Table::read(entry, &self.scope, self.file, &mut allowance)?;
            self.scope.define_table(entry, table)?;
        }
        if self.ends() && self.top.items().any(|item| item.mentions("time")) {
            self.scope.define_clock();
        }
        self.define_outputs(constants.dt)?;
        for entry in definitions {
            let value = if entry.uses_its_key() { self.scope.solved(entry) } else { self.scope.value(entry) }?;
            self.scope.define(entry.key, value);
        }
        if let Some(model) = model {
            model.connect(&self.scope, &hidden, &uncertain);
        }
        Ok(constants)
    }

    fn check_overrides(&self, parameters: &[Item<'a>]) -> Result<()> {
        for (name, value) in &self.file.overrides {
            if !parameters.iter().any(|parameter| parameter.key == name) {
                let known = parameters.iter().map(|parameter| parameter.key.to_owned()).collect();
                let error = ProblemError::UnknownParameter { name: name.clone(), known };
                return Err(ErrorKind::Unknown.at(None, error.to_string()));
            } else if !value.is_finite() {
                return Err(ErrorKind::Invalid.at(None, format!("`{name}` is set to {value}, but must be finite")));
            }
        }
        Ok(())
    }

    fn define_dt(&mut self) -> Result<f64> {
        let dt = match self.purpose {
            Purpose::DesignOn(model) => model.dt,
            Purpose::Estimate { default_dt } if self.top.get("dt").is_none() => default_dt,
            _ => self.scope.number_that(self.top.require("dt")?, "positive", |dt| dt > 0.0)?,
        };
        self.scope.define("dt", self.scope.literal(dt));
        Ok(dt)
    }

    fn define_parameter(&mut self, entry: Item<'a>, constants: &mut Constants) -> Result<()> {
        let (given, range) = match entry.as_section() {
            Some(fields) => {
                fields.allow(&["value", "range"])?;
                (fields.require("value")?, fields.get("range"))
            }
            None => (entry, None),
        };
        let mut parameter = Parameter::new(entry.key, self.scope.number(given)?);
        parameter.range = range.map(|range| self.scope.range(range)).transpose()?;
        let (value, formula) = (parameter.value, self.scope.value(given)?);
        if let Some((_, value)) = self.file.overrides.iter().rfind(|(name, _)| name == entry.key) {
            parameter = Parameter::new(entry.key, *value);
        } else if let Some(range) = parameter.range.filter(|range| !range.contains(value)) {
            return Err(
                given.fault(ErrorKind::Invalid, format!("`{}` is {value}, outside its range {range}", entry.key))
            );
        } else if range.is_none() && formula.var.value().is_none() {
            // Made of other parameters, it follows them when they are uncertain, estimated or adapted.
            self.scope.define(entry.key, formula);
            return Ok(());
        }
        self.scope.define_input(entry.key, Some(parameter.value));
        constants.parameters.push(parameter);
        constants.spans.push(given.span());
        Ok(())
    }
}
