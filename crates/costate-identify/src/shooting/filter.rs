//! The state at a row, from the rows before it: an extended Kalman filter.

use std::ops::Range;

use costate_autodiff::{Machine, Tape};
use nalgebra::{DMatrix, DVector};

use super::System;
use crate::Record;

/// Where the state is likely to be when nothing has been measured.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Belief {
    pub mean: Vec<f64>,
    /// Square and symmetric.
    pub covariance: Vec<f64>,
}

impl Belief {
    /// Independent states.
    pub fn independent(mean: Vec<f64>, spreads: &[f64]) -> Self {
        let variances = DVector::from_iterator(spreads.len(), spreads.iter().map(|spread| spread * spread));
        Self { mean, covariance: DMatrix::from_diagonal(&variances).as_slice().to_vec() }
    }

    /// The belief in the first states alone.
    pub fn first(&self, states: usize) -> Self {
        let covariance = self.matrix().resize(states, states, 0.0).as_slice().to_vec();
        Self { mean: self.mean[..states].to_vec(), covariance }
    }

    /// With more states, independent and of mean zero.
    pub fn extended(&self, spreads: &[f64]) -> Self {
        let (old, size) = (self.mean.len(), self.mean.len() + spreads.len());
        let mut covariance = self.matrix().resize(size, size, 0.0);
        (old..size).for_each(|state| covariance[(state, state)] = spreads[state - old].powi(2));
        Self { mean: [&self.mean[..], &vec![0.0; spreads.len()]].concat(), covariance: covariance.as_slice().to_vec() }
    }

    pub fn variance(&self, state: usize) -> f64 {
        self.covariance[state * (self.mean.len() + 1)]
    }

    pub fn matrix(&self) -> DMatrix<f64> {
        DMatrix::from_column_slice(self.mean.len(), self.mean.len(), &self.covariance)
    }
}

/// A filter for a system without unknown parameters.
pub(crate) struct Filter<'a> {
    system: &'a System,
    belief: &'a Belief,
    noise: &'a [f64],
    /// The outputs and the next state; then their slopes by the state, column by column.
    machine: Machine<f64>,
    /// The covariance that each step adds.
    pub process: DMatrix<f64>,
    /// Per output that the last observed row had: its error, and the variance that was expected of that.
    pub innovations: Vec<Option<(f64, f64)>>,
    pub state: DVector<f64>,
    covariance: DMatrix<f64>,
    slopes: DMatrix<f64>,
    scratch: DMatrix<f64>,
    direction: DVector<f64>,
    gain: DVector<f64>,
    moved: DVector<f64>,
}

impl<'a> Filter<'a> {
    /// `noise` is the size of each output's error, and `drift` the share of the belief's variance that a step adds.
    pub fn new(system: &'a System, belief: &'a Belief, noise: &'a [f64], drift: f64) -> Self {
        let states = system.states;
        let tape = Tape::trace(states + system.inputs, |graph, inputs| {
            let results = graph.call(&system.tape, &[inputs]);
            let rows = graph.jacobian(&results, &inputs[..states]);
            results
                .iter()
                .copied()
                .chain((0..states).flat_map(|state| rows.iter().map(move |row| row[state])))
                .collect()
        });
        let (vector, square) = (DVector::zeros(states), DMatrix::zeros(states, states));
        let (direction, gain, moved) = (vector.clone(), vector.clone(), vector);
        let (state, covariance) = (DVector::from_column_slice(&belief.mean), belief.matrix());
        let (machine, slopes, scratch) = (Machine::new(&tape), square.clone(), square);
        let (process, innovations) = (&covariance * drift, vec![None; system.outputs()]);
        Self {
            system,
            belief,
            noise,
            machine,
            process,
            innovations,
            state,
            covariance,
            slopes,
            scratch,
            direction,
            gain,
            moved,
        }
    }

    /// Forgets what was measured.
    pub fn reset(&mut self) {
        self.state.copy_from_slice(&self.belief.mean);
        self.covariance.copy_from_slice(&self.belief.covariance);
    }

    /// Takes in whole rows, which leaves the state at the row after them.
    pub fn pass(&mut self, record: &Record, rows: Range<usize>) {
        for row in rows {
            self.observe(record, row);
            self.advance(record, row);
        }
    }

    /// Corrects the state by a row's outputs, one after another.
    pub fn observe(&mut self, record: &Record, row: usize) {
        let results = self.system.outputs() + self.system.states;
        let found = self.machine.run(&[self.state.as_slice(), record.inputs.row(row)]);
        self.moved.fill(0.0);
        self.innovations.fill(None);
        for (output, &measured) in record.outputs.row(row).iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let slopes = found[results + output..].iter().step_by(results);
            self.direction.iter_mut().zip(slopes).for_each(|(to, &slope)| *to = slope);
            self.gain.gemv(1.0, &self.covariance, &self.direction, 0.0);
            let variance = self.gain.dot(&self.direction) + self.noise[output].powi(2);
            let innovation = self.system.error(output, measured, found[output]) - self.direction.dot(&self.moved);
            self.innovations[output] = Some((innovation, variance));
            self.moved.axpy(innovation / variance, &self.gain, 1.0);
            self.covariance.ger(-1.0 / variance, &self.gain, &self.gain, 1.0);
        }
        self.state += &self.moved;
    }

    /// How the row that was last observed moved the state, by rows, per unit of each output's error.
    pub fn gain(&self) -> impl Iterator<Item = f64> {
        let (outputs, states) = (self.system.outputs(), self.system.states);
        let slopes =
            move |output: usize| self.machine.outputs()[outputs + states + output..].iter().step_by(outputs + states);
        let entry = move |state: usize, output: usize| {
            let spread: f64 = self.covariance.column(state).iter().zip(slopes(output)).map(|(a, b)| a * b).sum();
            spread / self.noise[output].powi(2)
        };
        (0..states).flat_map(move |state| (0..outputs).map(move |output| entry(state, output)))
    }

    /// Moves on to the next row, and returns the outputs at this one.
    pub fn advance(&mut self, record: &Record, row: usize) -> &[f64] {
        let (outputs, states) = (self.system.outputs(), self.system.states);
        let found = self.machine.run(&[self.state.as_slice(), record.inputs.row(row)]);
        let (results, slopes) = found.split_at(outputs + states);
        self.state.copy_from_slice(&results[outputs..]);
        for (mut to, from) in self.slopes.column_iter_mut().zip(slopes.chunks_exact(results.len())) {
            to.copy_from_slice(&from[outputs..]);
        }
        self.scratch.gemm(1.0, &self.slopes, &self.covariance, 0.0);
        self.scratch.transpose_mut();
        self.covariance.copy_from(&self.process);
        self.covariance.gemm(1.0, &self.slopes, &self.scratch, 1.0);
        self.covariance.fill_upper_triangle_with_lower_triangle();
        if !(self.covariance.trace() + self.state.sum()).is_finite() {
            self.reset();
        }
        &self.machine.outputs()[..outputs]
    }

    /// `∂x′/∂x` at the row that was last left.
    pub fn slopes(&self) -> &DMatrix<f64> {
        &self.slopes
    }
}
