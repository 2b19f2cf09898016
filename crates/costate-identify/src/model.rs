//! A model fitted to a log: what its file holds, and the plant that it stands for.

use std::sync::Arc;

use costate_autodiff::{Activation, Layer, Number, Tape, Var};
use costate_plants::learned::{FittedPlant, LearnedModel, Scaling};
use costate_plants::symbolic::dot;
use costate_plants::{Interval, State};
use serde::{Deserialize, Serialize};

use crate::log::Repairs;
use crate::predict::{Prediction, predict};
use crate::shooting::{Belief, Estimate, Stage};
use crate::statistics::Moments;
use crate::{Column, Columns, FitError, Log, Record, Sampling, TimeColumn, black_box};

/// An input this many half-ranges from the middle of those that were fitted is reported.
const WELL_OUTSIDE: f64 = 1.2;

/// A plant as a log shows it. Its states are the outputs, in their own units, followed by hidden states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The sample time.
    pub dt: f64,
    /// The seconds in the unit of time, if the log told.
    pub time_unit: Option<f64>,
    /// The header under which to look for the time first.
    pub time_header: Option<String>,
    /// The inputs.
    pub inputs: Vec<Column>,
    /// The outputs.
    pub outputs: Vec<Column>,
    /// The next state.
    pub plant: LearnedModel,
    /// Per output, the standard deviation of the sensor's noise.
    pub noise: Vec<f64>,
    /// Per output, the root mean square of the free-run error on the log.
    pub errors: Vec<f64>,
    /// The range of each state in the log, and then of each input.
    pub ranges: Vec<Interval>,
    /// Oblique directions across states and inputs, each with the range of the log along it.
    extents: Vec<(Vec<f64>, Interval)>,
    belief: Belief,
    drift: f64,
}

impl Model {
    /// The model whose plant the stage simulates over the whole record.
    pub(crate) fn new(record: &Record, plant: LearnedModel, stage: &mut Stage<'_>) -> Self {
        let size = plant.inputs.centres.len();
        let visit = |see: &mut dyn FnMut(&[f64])| {
            let mut point = Vec::new();
            stage.visit(|row, state, _| {
                point.clear();
                point.extend(state.iter().chain(record.inputs.row(row)));
                see(&point);
            });
        };
        let mut moments = Moments::new(size);
        visit(&mut |point| moments.add(point));
        let directions = [unit_vectors(size), principal_axes(&moments, &plant.inputs, plant.states())].concat();
        let mut ranges = vec![Interval::new(f64::INFINITY, f64::NEG_INFINITY); directions.len()];
        visit(&mut |point| {
            for (range, direction) in ranges.iter_mut().zip(&directions) {
                let along = dot(direction, point);
                *range = Interval::new(range.low.min(along), range.high.max(along));
            }
        });
        let extents = directions.into_iter().skip(size).zip(ranges.split_off(size)).collect();
        let Estimate { belief, noise: errors, drift, .. } = stage.finish();
        let noise = stage.errors.white().iter().zip(&errors).map(|(white, error)| white.max(1e-2 * error)).collect();
        let [inputs, outputs] = [&record.input_names, &record.output_names]
            .map(|names| names.iter().map(|name| Column::named(name)).collect());
        let Record { dt, time_unit, .. } = *record;
        Self { dt, time_unit, time_header: None, inputs, outputs, plant, noise, errors, ranges, extents, belief, drift }
    }

    /// Whether the parts of a model that was read from a file fit together.
    pub fn is_sound(&self) -> bool {
        let (states, size, outputs) = (self.plant.states(), self.plant.inputs.centres.len(), self.outputs.len());
        self.dt > 0.0
            && (1..=states).contains(&outputs)
            && [self.noise.len(), self.errors.len()] == [outputs; 2]
            && [states + self.inputs.len(), self.ranges.len()] == [size; 2]
            && size > states
            && self.extents.iter().all(|(direction, _)| direction.len() == size)
            && [self.belief.mean.len(), self.belief.covariance.len()] == [states, states * states]
    }

    /// What to read from a log for [`Model::predict`].
    pub fn columns(&self) -> Columns {
        let required = [&self.inputs[..], &self.outputs].concat();
        Columns { time: TimeColumn::Likely(self.time_header.clone()), required, optional: Vec::new() }
    }

    /// The outputs at each row of a log, from its inputs and the outputs of its first `warmup` rows.
    pub fn predict(&self, log: &Log, warmup: usize) -> Result<Prediction, FitError> {
        let (inputs, outputs) = (names(&self.inputs), names(&self.outputs));
        let sampling = Sampling { dt: Some(self.dt), time_unit: self.time_unit };
        let (mut record, places) = Record::for_prediction(log, [&inputs, &outputs], sampling, warmup)?;
        let mut repairs = Repairs { log: &log.name, made: &mut record.repairs };
        for (name, range) in inputs.iter().zip(&self.ranges[self.plant.states()..]) {
            let action =
                format!("extrapolated where `{name}` is well outside the {range} that the model was fitted on");
            let rows = log.column(name).unwrap_or_default().iter().zip(&log.lines);
            let outside = rows.filter(|(value, _)| (**value - range.middle()).abs() > WELL_OUTSIDE * range.radius());
            outside.for_each(|(_, &line)| repairs.note(&action, Some(line)));
        }
        let system = black_box::system(&self.plant, outputs.len()).frozen(&self.plant.network.weights);
        let (belief, noise) = (self.belief.clone(), self.errors.clone());
        let estimate = Estimate { parameters: Vec::new(), belief, noise, drift: self.drift };
        predict(&system, &estimate, (log, record, &places), warmup)
    }

    /// The plant for a problem to be posed on. Its hidden states start as they ranged in the log.
    pub fn fitted_plant(&self) -> FittedPlant {
        let (states, outputs) = (self.plant.states(), self.outputs.len());
        let hidden = self.ranges[outputs..states].iter().zip(1..);
        FittedPlant {
            dt: self.dt,
            inputs: names(&self.inputs),
            outputs: names(&self.outputs),
            noise: self.noise.clone(),
            hidden: hidden.map(|(range, at)| State::new(format!("hidden {at}"), range.low, range.high)).collect(),
            step: self.plant.tape(),
            novelty: Tape::trace(self.ranges.len(), |_, point| vec![self.novelty(point)]),
        }
    }

    /// The farthest that a point lies beyond the log along any axis or oblique direction, in ranges of the log.
    fn novelty<'g>(&self, point: &[Var<'g>]) -> Var<'g> {
        let axes = unit_vectors(point.len()).into_iter().zip(self.ranges.iter().copied());
        let extents: Vec<(Vec<f64>, Interval)> = axes.chain(self.extents.iter().cloned()).collect();
        let width = |row: usize| 2.0 * extents[row].1.scale();
        let (weight, bias) = (
            |row: usize, at: usize| extents[row].0[at] / width(row),
            |row: usize| -extents[row].1.middle() / width(row),
        );
        let layer = Arc::new(Layer::from_fn((extents.len(), point.len()), Activation::Linear, weight, bias));
        Var::dense(&layer, point).into_iter().fold(point[0].constant(0.5), |far, along| far.max(along.abs())) - 0.5
    }
}

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

fn unit_vectors(size: usize) -> Vec<Vec<f64>> {
    (0..size).map(|axis| (0..size).map(|at| f64::from(at == axis)).collect()).collect()
}

/// The principal axes of the scaled states, which show where states that move together have never been apart.
fn principal_axes(moments: &Moments, scaling: &Scaling, states: usize) -> Vec<Vec<f64>> {
    let (covariance, spreads) = (moments.covariance(), &scaling.spreads);
    let scaled = nalgebra::DMatrix::from_fn(states, states, |i, j| covariance[(i, j)] / (spreads[i] * spreads[j]));
    let Some(found) = scaled.try_symmetric_eigen(f64::EPSILON, 1_000).filter(|_| states > 1) else { return Vec::new() };
    let axis = |axis: usize| {
        (0..spreads.len())
            .map(|at| if at < states { found.eigenvectors[(at, axis)] / spreads[at] } else { 0.0 })
            .collect()
    };
    // Hidden states are uncorrelated by construction; their axes would be arbitrary.
    (0..states).filter(|&axis| (found.eigenvalues[axis] - 1.0).abs() > 0.05).map(axis).collect()
}
