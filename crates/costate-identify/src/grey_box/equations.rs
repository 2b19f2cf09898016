//! A problem's equations, and the columns of a log that they need.

use costate_autodiff::Tape;
use costate_plants::{Problem, Time};

use crate::grid::{Clock, MOST_RATIO};
use crate::log::Repairs;
use crate::{Column, Columns, FitError, Log, LogFault, Record, Sampling, TimeColumn};

/// A problem's equations, as a model of a log. The problem needs no cost and no ranges.
///
/// The inputs are the controls and references that the equations read. The outputs are those of the measurements and
/// states for which the log has a column.
#[derive(Clone, Copy, Debug)]
pub struct Equations<'a>(pub &'a Problem);

impl Equations<'_> {
    /// The sample time that a problem without one takes from a log: in seconds, unless the log counts in larger units.
    pub fn default_dt(log: &Log) -> Result<f64, FitError> {
        Ok(own_step(log)? * log.time_unit.map_or(1.0, |unit| unit.min(1.0)))
    }

    /// What to read from a log.
    pub fn columns(self) -> Columns {
        let named = |names: Vec<String>| names.iter().map(|name| Column::named(name)).collect();
        let sensors = self.sensors().into_iter().map(|(name, _)| name).collect();
        Columns { time: TimeColumn::Likely(None), required: named(self.inputs()), optional: named(sensors) }
    }

    /// The controls and references that the states or the measurements depend on.
    pub(super) fn inputs(self) -> Vec<String> {
        let Problem { states, controls, references, dynamics, measurements, .. } = self.0;
        let is_read = |input: usize| {
            dynamics.equations.depends_on(0..states.len(), input)
                || measurements.iter().any(|sensor| sensor.value.depends_on([0], input))
        };
        let names =
            controls.iter().map(|control| &control.name).chain(references.iter().map(|reference| &reference.name));
        names.zip(states.len()..).filter(|(_, input)| is_read(*input)).map(|(name, _)| name.clone()).collect()
    }

    /// Whatever may be measured, with its tape: the measurements, and the states that do not share a name with one.
    pub(super) fn sensors(self) -> Vec<(String, Tape)> {
        let Problem { states, measurements, .. } = self.0;
        let own =
            states.iter().enumerate().filter(|(_, state)| measurements.iter().all(|other| other.name != state.name));
        let own = own.map(|(index, state)| (state.name.clone(), self.0.shape().trace(|_, at| vec![at.state[index]])));
        measurements.iter().map(|sensor| (sensor.name.clone(), sensor.value.clone())).chain(own).collect()
    }

    pub(super) fn outputs(self, logs: &[Log]) -> Result<Vec<String>, FitError> {
        let names: Vec<String> = self.sensors().into_iter().map(|(name, _)| name).collect();
        let logged = names.iter().filter(|name| logs.iter().any(|log| log.column(name).is_some()));
        Some(logged.cloned().collect::<Vec<_>>())
            .filter(|logged| !logged.is_empty())
            .ok_or(FitError::NothingMeasured(names))
    }

    /// Derivatives are integrated over the log's own steps; next values need the problem's. The equations count time
    /// in the log's unit or in seconds, whichever suits their `dt` better.
    pub(super) fn sampling(self, log: &Log) -> Result<Sampling, FitError> {
        let (step, dt) = (own_step(log)?, self.0.dt);
        let mismatch = |step: f64| (step / dt).ln().abs();
        if log.time_unit.is_none() && mismatch(step) > MOST_RATIO.ln() {
            return Err(log.error(LogFault::OtherTimeScale { found: step, expected: dt }).into());
        }
        let time_unit = log.time_unit.map(|unit| if mismatch(step * unit) < mismatch(step) { 1.0 } else { unit });
        Ok(Sampling { dt: (self.0.dynamics.time == Time::Discrete).then_some(dt), time_unit })
    }

    /// A sensor's noise as the problem states it, or else as the roughness of the warm-up suggests.
    pub(super) fn noise(self, record: &Record, output: usize) -> f64 {
        let stated = self.0.measurements.iter().find(|sensor| sensor.name == record.output_names[output]);
        let seen: Vec<f64> = record.outputs.column(output).filter(|value| !value.is_nan()).collect();
        let bends = seen.windows(3).map(|three| (three[0] - 2.0 * three[1] + three[2]).powi(2) / 6.0);
        let roughness = (bends.sum::<f64>() / (seen.len() as f64 - 2.0).max(1.0)).sqrt();
        let least = 1e-6 * seen.first().map(|first| first.abs()).filter(|size| size.is_normal()).unwrap_or(1.0);
        stated.map_or(roughness, |sensor| sensor.noise).max(least)
    }
}

/// A log's usual step in its own unit.
pub(super) fn own_step(log: &Log) -> Result<f64, FitError> {
    Ok(Clock::new(log, None, &mut Repairs { log: &log.name, made: &mut Vec::new() })?.step)
}
