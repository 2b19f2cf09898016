//! The Kalman filter that stands between the sensors and the law.

use std::f64::consts::TAU;

use costate_autodiff::{Number, Tape, Var};
use costate_plants::State;
use costate_plants::symbolic::dot;

use super::model::{AugmentedModel, Matrix, Sensor};
use super::offset::product;
use super::tuning::Tuning;
use super::turns::Turn;
use super::{Covariance, Memory, below, select};
use crate::Cell;

/// The extended filter is used if it takes no more than about this many operations.
const MOST_OPERATIONS: usize = 40_000;
/// Fixed gains suit a sensor that comes seldom so badly that this many are then worth it.
const MOST_OPERATIONS_WITH_GAPS: usize = 400_000;
/// A reading this many half-ranges from its prediction is believed only if the next one is too.
const IMPLAUSIBLE: f64 = 10.0;
/// One this far out is never believed.
const IMPOSSIBLE: f64 = 1e7;
/// The relative rounding error of single precision, which matters to a state that grows without bound.
const ROUNDING: f64 = 1.2e-7;

/// Which gains a filter should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    /// Extended ones, if they are affordable.
    Best,
    /// Those that the extended ones settle to at the middle rest point, unless a sensor comes seldom.
    Steady,
}

/// How corrections are weighed.
#[derive(Clone, Debug)]
enum Gains {
    /// By a covariance in memory. The tapes give the scaled slopes, by rows, of the next estimates and the readings.
    Extended { transition: Tape, sensitivity: Tape },
    /// By one fixed matrix at the first step, and another from then on.
    Fixed { first: Matrix, steady: Matrix },
}

/// A filter, designed but not yet recorded.
#[derive(Clone, Debug)]
pub(super) struct Filter<'a> {
    pub model: AugmentedModel<'a>,
    pub tuning: Tuning,
    gains: Gains,
    turns: Vec<Turn>,
}

/// The filter between its correction and its prediction.
pub(super) struct Estimate<'g> {
    pub state: Vec<Var<'g>>,
    pub loads: Vec<Var<'g>>,
    /// Empty if the gains are fixed.
    pub readings: Vec<Weighed<'g>>,
    covariance: Option<Covariance<Var<'g>>>,
    /// The flag that a run has begun, the states, the loads, and the covariance.
    cells: Vec<Var<'g>>,
}

impl<'g> Estimate<'g> {
    /// The cells that hold the predicted states.
    pub fn state_cells(&self) -> &[Var<'g>] {
        &self.cells[1..=self.state.len()]
    }
}

/// How the extended filter took in one reading, after those before it.
pub(super) struct Weighed<'g> {
    pub usable: Var<'g>,
    pub error: Var<'g>,
    pub variance: Var<'g>,
    /// The reading's slope by the estimates, and theirs by its error.
    pub slope: Vec<Var<'g>>,
    pub gain: Vec<Var<'g>>,
}

impl<'a> Filter<'a> {
    /// Nothing, if the filter would need a steady gain and there is none.
    pub fn new(model: AugmentedModel<'a>, wanted: Wanted) -> Option<Self> {
        let tuning = Tuning::new(&model)?;
        let (size, states) = (tuning.prior.len(), model.design.scales().len());
        let (seldom, turns) = (model.problem().measurements.iter().any(|it| it.every > 1), Turn::all(&model));
        let most = if seldom { MOST_OPERATIONS_WITH_GAPS } else { MOST_OPERATIONS };
        let steady = model.design.detuning().steady_gain || (wanted == Wanted::Steady && !seldom);
        if steady || 2 * size * model.step.nodes().len() + 4 * size.pow(3) > most {
            let gains = Gains::Fixed { first: tuning.first()?.gain, steady: tuning.steady()?.gain };
            return Some(Self { model, tuning, gains, turns });
        }
        let unit = |index: usize| model.design.scales().get(index).copied().unwrap_or(1.0);
        let slopes = |of_readings: bool| {
            Tape::trace(size + model.step.inputs() - states, |graph, inputs| {
                let (estimates, held) = inputs.split_at(size);
                let (state, loads) = estimates.split_at(states);
                let (control, reference) = held.split_at(model.design.reach().len());
                let outputs: Vec<_> = if of_readings {
                    let readings = graph.call(&model.sense, &[state, held]).into_iter().zip(&model.sensors);
                    readings.map(|(reading, sensor)| reading / sensor.range.scale()).collect()
                } else {
                    let next = tuning.loads.predict(&model, loads, [state, control, reference]);
                    next.iter().chain(loads).enumerate().map(|(index, &next)| next / unit(index)).collect()
                };
                let slopes = graph.jacobian(&outputs, estimates).into_iter().flatten().enumerate();
                slopes.map(|(index, slope)| slope * unit(index % size)).collect()
            })
        };
        let gains = Gains::Extended { transition: slopes(false), sensitivity: slopes(true) };
        Some(Self { model, tuning, gains, turns })
    }

    pub fn is_extended(&self) -> bool {
        matches!(self.gains, Gains::Extended { .. })
    }

    /// Corrects the last prediction by the readings. `acted` are the controls of the step just ended.
    pub fn correct<'g>(&self, memory: &mut Memory<'g>, [readings, acted, reference]: [&[Var<'g>]; 3]) -> Estimate<'g> {
        let (graph, problem, size) = (memory.graph(), self.model.problem(), self.tuning.prior.len());
        let started = memory.recall(Cell::new("estimate made"));
        let named = |state: &State| memory.recall(Cell::new(format!("predicted {}", state.name)));
        let remembered: Vec<_> = problem.states.iter().map(named).collect();
        let loads = memory.recall_many(&Cell::new("load"), size - remembered.len());
        let mut cells = [&[started], &remembered[..], &loads].concat();
        let guesses = problem.states.iter().map(|state| graph.constant(state.start.middle()));
        let state: Vec<_> = remembered.iter().zip(guesses).map(|(&cell, guess)| select(started, cell, guess)).collect();
        let errors = self.errors(readings, &graph.call(&self.model.sense, &[&state, acted, reference]));
        let (errors, usable) = screened(memory, started, &errors);

        let ((change, readings), covariance) = match &self.gains {
            Gains::Fixed { first, steady } => {
                let both = product(steady, started, &errors).into_iter().zip(product(first, started, &errors));
                ((both.map(|(steady, first)| select(started, steady, first)).collect(), Vec::new()), None)
            }
            Gains::Extended { sensitivity, .. } => {
                let mut covariance = Covariance::recall(memory, size, 0);
                cells.extend(covariance.entries());
                for (index, &variance) in self.tuning.prior.iter().enumerate() {
                    covariance.reset(index, -started + 1.0, graph.constant(variance));
                }
                let slopes = graph.call(sensitivity, &[&state, &loads, acted, reference]);
                (self.weigh(&mut covariance, &slopes, [readings, &errors, &usable]), Some(covariance))
            }
        };
        let scales = self.model.design.scales();
        let state: Vec<_> = (0..state.len()).map(|index| state[index] + change[index] * scales[index]).collect();
        let loads: Vec<_> = loads.iter().zip(&change[state.len()..]).map(|(&load, &change)| load + change).collect();
        Estimate { state, loads: self.tuning.loads.bounded(started, &loads), readings, covariance, cells }
    }

    /// The readings less their predictions, in half-ranges.
    fn errors<'g>(&self, readings: &[Var<'g>], predicted: &[Var<'g>]) -> Vec<Var<'g>> {
        let error = |(index, sensor): (usize, &Sensor)| {
            let error = readings[index] - predicted[index];
            sensor.period.map_or(error, |period| (error * (TAU / period)).wrap() * (period / TAU))
                / sensor.range.scale()
        };
        self.model.sensors.iter().enumerate().map(error).collect()
    }

    /// Takes in one reading after another, and returns the scaled change of the estimates.
    fn weigh<'g>(
        &self,
        covariance: &mut Covariance<Var<'g>>,
        slopes: &[Var<'g>],
        [readings, errors, usable]: [&[Var<'g>]; 3],
    ) -> (Vec<Var<'g>>, Vec<Weighed<'g>>) {
        let (zero, size) = (readings[0].constant(0.0), self.tuning.prior.len());
        let (mut change, mut weighed) = (vec![zero; size], Vec::new());
        for (index, slope) in slopes.chunks(size).enumerate() {
            let slope: Vec<_> = slope.iter().map(|&slope| select(usable[index], slope, zero)).collect();
            let rounding =
                select(usable[index], readings[index], zero) * (ROUNDING / self.model.sensors[index].range.scale());
            let (error, noise) =
                (errors[index] - dot(&slope, &change), rounding.square() + self.tuning.sensor_noise[index]);
            let (variance, gain) = (covariance.variance(&slope) + noise, covariance.observe(&slope, noise));
            change.iter_mut().zip(&gain).for_each(|(change, &gain)| *change = *change + gain * error);
            weighed.push(Weighed { usable: usable[index], error, variance, slope, gain });
        }
        covariance.map_variances(|index, variance| variance.min(zero + self.tuning.ceiling[index]));
        (change, weighed)
    }

    /// Predicts the next step. Should that fail, the filter starts afresh.
    ///
    /// Returns the slopes, by rows, of the next estimates by these, if the filter is extended.
    pub fn predict<'g>(
        &self,
        memory: &mut Memory<'g>,
        estimate: Estimate<'g>,
        control: &[Var<'g>],
        reference: &[Var<'g>],
    ) -> Vec<Vec<Var<'g>>> {
        let (graph, Estimate { state, loads, mut covariance, cells, .. }) = (memory.graph(), estimate);
        let at = [&state[..], control, reference];
        let next = self.tuning.loads.predict(&self.model, &loads, at).into_iter().zip(&self.model.wraps);
        let mut next: Vec<_> = next.map(|(next, &wraps)| if wraps { next.wrap() } else { next }).collect();
        self.turns.iter().for_each(|turn| turn.unwind(&mut next));
        let mut rows = Vec::new();
        if let (Some(covariance), Gains::Extended { transition, .. }) = (&mut covariance, &self.gains) {
            let slopes = graph.call(transition, &[&state, &loads, control, reference]);
            rows = slopes.chunks(self.tuning.prior.len()).map(<[_]>::to_vec).collect();
            covariance.propagate(&rows, &self.tuning.noise(at));
        }
        let values: Vec<_> =
            next.into_iter().chain(loads).chain(covariance.iter().flat_map(Covariance::entries)).collect();
        let sound = memory.store_if_finite(&cells[1..], &values);
        memory.store(cells[0], sound);
        rows
    }
}

/// The errors that may be used, and per sensor the flag that it may. The others are zero.
fn screened<'g>(memory: &mut Memory<'g>, started: Var<'g>, errors: &[Var<'g>]) -> (Vec<Var<'g>>, Vec<Var<'g>>) {
    let (zero, far) = (started.constant(0.0), started.constant(IMPLAUSIBLE));
    let doubted = memory.recall_many(&Cell::new("reading doubted"), errors.len());
    let screen = |(&error, &doubted): (&Var<'g>, &Var<'g>)| {
        // A reading that stays far out, or the first of a run, is believed: a free state may be anywhere.
        let (plausible, possible) = (below(error.abs(), IMPLAUSIBLE), below(error.abs(), IMPOSSIBLE));
        let usable = select(started * (-doubted + 1.0), plausible, possible);
        memory.store(doubted, error.abs().if_less(far, zero, possible.max(doubted)));
        (select(usable, error, zero), usable)
    };
    errors.iter().zip(&doubted).map(screen).unzip()
}
