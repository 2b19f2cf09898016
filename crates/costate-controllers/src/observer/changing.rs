//! The Kalman filter for a plant that is itself being estimated.
//!
//! The model takes a *change*, which is zero for the nominal plant. The filter carries the slopes of its estimate by
//! that change, and so tells a prediction-error method how each of its errors would have differed.

use costate_autodiff::{Number, Tape, Var};
use costate_plants::symbolic::dot;

use super::filter::{Estimate, Filter, Wanted};
use super::model::AugmentedModel;
use super::offset::{LoadEffect, minus};
use super::{Memory, ObserverError, select};
use crate::design::Design;
use crate::{Cell, Port};

/// An extended Kalman filter whose model takes a change.
#[derive(Clone, Debug)]
pub struct ChangingFilter<'a> {
    filter: Filter<'a>,
    /// The model's step and its readings, each [`with_slopes`].
    step: Tape,
    sense: Tape,
    changes: usize,
}

/// One error of prediction, in the scale of what was predicted.
#[derive(Clone, Debug)]
pub struct Innovation<'g> {
    /// The reading less its prediction.
    pub error: Var<'g>,
    /// The slope of the prediction by the change.
    pub slope: Vec<Var<'g>>,
    /// The error's standard deviation if the model is right, as far as that is known.
    pub spread: Var<'g>,
    /// The flag that the reading was usable.
    pub usable: Var<'g>,
}

/// The filter between its correction and its prediction.
pub struct Corrected<'g> {
    /// Per sensor, what it told beyond those before it.
    pub innovations: Vec<Innovation<'g>>,
    estimate: Estimate<'g>,
    /// Per entry of the change, the slopes of the scaled states and the loads, and the cells for them.
    slopes: Vec<Vec<Var<'g>>>,
    cells: Vec<Var<'g>>,
}

impl<'g> Corrected<'g> {
    /// The estimate of the states.
    pub fn state(&self) -> &[Var<'g>] {
        &self.estimate.state
    }
}

impl<'a> ChangingFilter<'a> {
    /// `step` gives the next states and `sense` the measurements, from states, controls, references and the change.
    pub fn new(design: &'a Design, step: Tape, sense: Tape) -> Result<Self, ObserverError> {
        let filter = super::filter(AugmentedModel::of_tapes(design, step, sense), Wanted::Best)?;
        if !filter.is_extended() {
            return Err(ObserverError::TooLargeToAdapt);
        }
        let (model, changes) = (&filter.model, filter.model.changes());
        let ranges: Vec<f64> = model.sensors.iter().map(|sensor| sensor.range.scale()).collect();
        let (step, sense) =
            (with_slopes(&model.step, changes, design.scales()), with_slopes(&model.sense, changes, &ranges));
        Ok(Self { filter, step, sense, changes })
    }

    /// The sensors, as a controller's inputs.
    pub fn ports(&self) -> Vec<Port> {
        self.filter.model.ports()
    }

    /// Corrects the last prediction. `acted` are the controls of the step just ended; `held` are the references,
    /// followed by the change.
    pub fn correct<'g>(&self, memory: &mut Memory<'g>, [readings, acted, held]: [&[Var<'g>]; 3]) -> Corrected<'g> {
        let estimate = self.filter.correct(memory, [readings, acted, held]);
        let (size, zero) = (estimate.state.len() + estimate.loads.len(), readings[0].constant(0.0));
        let cells = memory.recall_many(&Cell::new("slope of the estimate"), size * self.changes);
        let mut slopes: Vec<Vec<_>> = cells.chunks(size).map(<[_]>::to_vec).collect();
        let direct = memory.graph().call(&self.sense, &[&estimate.state, acted, held]).split_off(readings.len());
        let mut innovations = Vec::new();
        for (reading, direct) in estimate.readings.iter().zip(direct.chunks(self.changes)) {
            let through = |(column, &direct): (&mut Vec<Var<'g>>, &Var<'g>)| {
                let slope = dot(&reading.slope, column) + select(reading.usable, direct, zero);
                column.iter_mut().zip(&reading.gain).for_each(|(entry, &gain)| *entry = *entry - gain * slope);
                slope
            };
            let slope = slopes.iter_mut().zip(direct).map(through).collect();
            innovations.push(Innovation {
                error: reading.error,
                slope,
                spread: reading.variance.sqrt(),
                usable: reading.usable,
            });
        }
        Corrected { innovations, estimate, slopes, cells }
    }

    /// Moves the estimates to where they would be, had the change always been as it is after it has `moved`.
    pub fn follow<'g>(&self, corrected: &mut Corrected<'g>, moved: &[Var<'g>]) {
        let Corrected { estimate, slopes, .. } = corrected;
        let units = self.filter.model.design.scales().iter().copied().chain(std::iter::repeat(1.0));
        for (index, (entry, unit)) in estimate.state.iter_mut().chain(&mut estimate.loads).zip(units).enumerate() {
            *entry = *entry + dot(&slopes.iter().map(|column| column[index]).collect::<Vec<_>>(), moved) * unit;
        }
    }

    /// The effect of the loads that `offset_free` estimates, if any.
    pub fn effect<'g>(&self, corrected: &Corrected<'g>, [control, held]: [&[Var<'g>]; 2]) -> LoadEffect<'g> {
        let Estimate { state, loads, .. } = &corrected.estimate;
        self.filter.tuning.loads.effect(&self.filter.model, loads, [state, control, held])
    }

    /// Predicts the next step, and returns what [`Tracking::slopes`](crate::Tracking::slopes) is to hold.
    pub fn predict<'g>(
        &self,
        memory: &mut Memory<'g>,
        corrected: Corrected<'g>,
        [control, held]: [&[Var<'g>]; 2],
    ) -> Vec<Vec<(usize, f64)>> {
        let (graph, Corrected { estimate, slopes, cells, .. }) = (memory.graph(), corrected);
        let places: Vec<_> = estimate.state_cells().iter().map(|&cell| memory.position(cell)).collect();
        let (by_state, by_control) = self.filter.tuning.loads.shifts(&self.filter.model, control[0], &estimate.loads);
        let shifted = [minus(&estimate.state, &by_state), minus(control, &by_control)].concat();
        let mut direct = graph.call(&self.step, &[&shifted, held]).split_off(estimate.state.len());
        direct.resize(cells.len(), graph.constant(0.0));
        let transition = self.filter.predict(memory, estimate, control, held);
        let carried = |(change, column): (usize, &Vec<Var<'g>>)| -> Vec<_> {
            transition
                .iter()
                .zip(direct.chunks(self.changes))
                .map(|(row, direct)| dot(row, column) + direct[change])
                .collect()
        };
        memory.store_if_finite(&cells, &slopes.iter().enumerate().flat_map(carried).collect::<Vec<_>>());
        self.filter.model.command_slopes(&places)
    }
}

/// The tape that gives a tape's outputs and then, by rows, their slopes in `units` by its last `count` inputs.
pub fn with_slopes(tape: &Tape, count: usize, units: &[f64]) -> Tape {
    let with_weights = Tape::trace(tape.inputs() + units.len(), |graph, inputs| {
        let (inputs, weights) = inputs.split_at(tape.inputs());
        let (outputs, last) = (graph.call(tape, &[inputs]), &inputs[inputs.len() - count..]);
        let scaled: Vec<_> = outputs.iter().zip(units).map(|(&output, &unit)| output / unit).collect();
        if units.len() < count {
            return [outputs, graph.jacobian(&scaled, last).concat()].concat();
        }
        // The slopes of a pullback by its weights cost one sweep per input, not one per output.
        let columns = graph.jacobian(&graph.pullback(&scaled, weights, last), weights);
        let slopes = (0..units.len()).flat_map(|row| columns.iter().map(move |column| column[row]));
        outputs.into_iter().chain(slopes).collect()
    });
    Tape::trace(tape.inputs(), |graph, inputs| {
        graph.call(&with_weights, &[inputs, &graph.constants(&vec![0.0; units.len()])])
    })
}
