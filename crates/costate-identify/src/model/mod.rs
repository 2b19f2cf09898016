//! A model fitted to a log: what its file holds, and the plant that it stands for.

mod objection;
mod plant;
mod rectifier;
mod stored;
mod uncertainty;

use std::ops::Range;

use costate_plants::Interval;
use costate_plants::learned::{LearnedModel, Scaling};
use costate_plants::symbolic::dot;
pub use rectifier::Rectifier;
pub use stored::FirstVersion;
pub(crate) use uncertainty::Deviation;
pub use uncertainty::Uncertainty;

use crate::actuator::{Actuator, felt};
use crate::black_box::Data;
use crate::log::Repairs;
use crate::predict::{Prediction, WARMUP, predict, simulate};
use crate::shooting::{Belief, Estimate, Stage, System};
use crate::spans::split;
use crate::statistics::{Errors, Moments};
use crate::{Column, Columns, FitError, Log, Record, Sampling, Series, TimeColumn, angles};

/// An input this many half-ranges from the middle of those that were fitted is reported.
const WELL_OUTSIDE: f64 = 1.2;

/// A plant as a log shows it. Its states are the outputs, in their own units, followed by hidden states.
#[derive(Clone, Debug, PartialEq)]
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
    /// Per input, its dead time and backlash.
    pub actuators: Vec<Actuator>,
    /// Per output that is an angle, the range in which it wraps. The state is continuous.
    pub turns: Vec<Option<Interval>>,
    /// What lies between the states and the outputs, if anything.
    pub rectifier: Option<Rectifier>,
    /// The places of the outputs that are pure integrals.
    pub integrating: Vec<usize>,
    /// What the log leaves open.
    pub uncertainty: Uncertainty,
    /// The next state, from the inputs as the plant feels them.
    pub plant: LearnedModel,
    /// Per output, the standard deviation of the sensor's noise.
    pub noise: Vec<f64>,
    /// Per output, the root mean square of the error that the fit minimised.
    pub errors: Vec<f64>,
    /// The range of each state in the log, and then of each input.
    pub ranges: Vec<Interval>,
    /// Oblique directions across states and inputs, each with the range of the log along it.
    extents: Vec<(Vec<f64>, Interval)>,
    belief: Belief,
    drift: f64,
    /// Per output, the error that a warm-up expects of a reading.
    warm_up_noise: Vec<f64>,
}

impl Model {
    /// The model whose plant the stage simulates over the whole record, so far with no actuators or uncertainty.
    pub(crate) fn new(record: &Record, plant: LearnedModel, stage: &mut Stage<'_>) -> Self {
        let size = plant.inputs.centres.len();
        let visit = |see: &mut dyn FnMut(&[f64])| {
            let mut point = Vec::new();
            stage.visit(|row, state, _| {
                point.clear();
                point.extend(state[..plant.states()].iter().chain(record.inputs.row(row)));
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
        Self {
            dt: record.dt,
            time_unit: record.time_unit,
            time_header: None,
            actuators: vec![Actuator::default(); plant.controls()],
            turns: record.turns.clone(),
            rectifier: None,
            integrating: Vec::new(),
            uncertainty: Uncertainty::unknown(plant.controls(), vec![0.0; errors.len()]),
            belief: belief.first(plant.states()),
            warm_up_noise: errors.clone(),
            inputs,
            outputs,
            plant,
            noise,
            errors,
            ranges,
            extents,
            drift,
        }
    }

    /// Whether the parts of a model that was read from a file fit together.
    pub fn is_sound(&self) -> bool {
        let (states, size, outputs) = (self.plant.states(), self.plant.inputs.centres.len(), self.outputs.len());
        self.dt > 0.0
            && (1..=states).contains(&outputs)
            && [self.noise.len(), self.errors.len(), self.warm_up_noise.len(), self.turns.len()] == [outputs; 4]
            && self.integrating.iter().all(|&output| output < outputs)
            && self.actuators.len() == self.inputs.len()
            && self.actuators.iter().all(|actuator| actuator.delay >= -1 && actuator.backlash >= 0.0)
            && self.uncertainty.suits([states, self.inputs.len(), outputs])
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
        let mut log = log.clone();
        for ((name, turn), range) in outputs.iter().zip(&self.turns).zip(&self.ranges) {
            turn.iter().for_each(|&turn| angles::unwrap(log.column_mut(name), turn, range.middle()));
        }
        let log = &log;
        let (mut record, places) = Record::for_prediction(log, [&inputs, &outputs], sampling, warmup)?;
        let mut repairs = Repairs { log: &log.name, made: &mut record.repairs };
        for (name, range) in inputs.iter().zip(&self.ranges[self.plant.states()..]) {
            let action =
                format!("extrapolated where `{name}` is well outside the {range} that the model was fitted on");
            let rows = log.column(name).unwrap_or_default().iter().zip(&log.lines);
            let outside = rows.filter(|(value, _)| (**value - range.middle()).abs() > WELL_OUTSIDE * range.radius());
            outside.for_each(|(_, &line)| repairs.note(&action, Some(line)));
        }
        let ((system, estimate), repairs) = (self.system(), std::mem::take(&mut record.repairs));
        let mut prediction = predict(&system, &estimate, (log, felt(&record, &self.actuators), &places), warmup)?;
        let wrap = |(output, turn): (usize, &Option<Interval>)| {
            prediction.outputs.column(output).map(|value| turn.map_or(value, |it| angles::wrapped(value, it))).collect()
        };
        prediction.outputs = Series::of_columns(&self.turns.iter().enumerate().map(wrap).collect::<Vec<_>>());
        Ok(Prediction { repairs, ..prediction })
    }

    /// Per output, the root mean square error of predicting each run of a record whole.
    pub(crate) fn errors_on(&self, record: &Record) -> Vec<f64> {
        self.errors_over(&felt(record, &self.actuators), &record.runs)
    }

    fn errors_over(&self, felt: &Record, spans: &[Range<usize>]) -> Vec<f64> {
        let ((system, estimate), mut errors) = (self.system(), Errors::new(self.outputs.len()));
        for span in spans {
            let path = simulate(&system, &estimate, felt, span.clone(), WARMUP);
            let rows = span.clone().zip(path.chunks_exact(self.outputs.len())).skip(WARMUP);
            rows.for_each(|(row, found)| errors.add(felt.outputs.row(row), found, &[]));
        }
        errors.sizes()
    }

    /// With as much trust in the readings of a warm-up as makes the free runs after it best.
    pub(crate) fn tuned_to_warm_up(mut self, Data { record, summary, spans }: Data<'_>) -> Self {
        let (windows, mut best) = (split(spans, summary.memory()), (f64::INFINITY, self.errors.clone()));
        for trust in [0.0, 0.5, 1.0] {
            let blend = |(error, noise): (&f64, &f64)| error * (noise / error).powf(trust);
            self.warm_up_noise = self.errors.iter().zip(&self.noise).map(blend).collect();
            let misfit = summary.misfit(&self.errors_over(record, &windows));
            if misfit < 0.9 * best.0 {
                best = (misfit, self.warm_up_noise.clone());
            }
        }
        Self { warm_up_noise: best.1, ..self }
    }

    fn system(&self) -> (System, Estimate) {
        let (sizes, outputs) = ([self.plant.states(), self.plant.controls(), 0], self.outputs.len());
        let system = System::trace(sizes, vec![false; outputs], |graph, [state, input, _]| {
            let next = self.plant.next_with(&graph.constants(&self.plant.network.weights), state, input);
            state[..outputs].iter().map(|&value| Rectifier::reading(self.rectifier, value)).chain(next).collect()
        });
        let (belief, noise) = (self.belief.clone(), self.warm_up_noise.clone());
        (system, Estimate { parameters: Vec::new(), belief, noise, drift: self.drift })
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
