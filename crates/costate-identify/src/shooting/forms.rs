//! Systems made from others: with fewer parameters, with inputs that depend on parameters, with loads, and as predictors.

use costate_autodiff::Number;
use costate_plants::symbolic::dot;

use super::System;
use crate::actuator::InputSlope;
use crate::{Record, Series};

impl System {
    /// The same system with its parameters fixed.
    pub fn frozen(&self, parameters: &[f64]) -> Self {
        self.with_fixed(&parameters.iter().copied().map(Some).collect::<Vec<_>>())
    }

    /// The same system with only the parameters that have no value here.
    pub fn with_fixed(&self, values: &[Option<f64>]) -> Self {
        let sizes = [self.states, self.inputs, values.iter().filter(|value| value.is_none()).count()];
        Self::trace(sizes, self.angles.clone(), |graph, [state, input, free]| {
            let mut free = free.iter().copied();
            let each = values.iter().flat_map(|value| value.map(|it| graph.constant(it)).or_else(|| free.next()));
            graph.call(&self.tape, &[state, input, &each.collect::<Vec<_>>()])
        })
    }

    /// With a constant load added to each input. The loads follow the other states.
    pub fn with_loads(&self) -> Self {
        let sizes = [self.states + self.inputs, self.inputs, self.parameters];
        Self::trace(sizes, self.angles.clone(), |graph, [state, input, parameters]| {
            let (state, loads) = state.split_at(self.states);
            let loaded: Vec<_> = input.iter().zip(loads).map(|(&input, &load)| input + load).collect();
            [&graph.call(&self.tape, &[state, &loaded, parameters]), loads].concat()
        })
    }

    /// With a last parameter and a last input for each slope, whose product is added to the slope's own input.
    pub fn with_slopes(&self, slopes: &[InputSlope]) -> Self {
        let sizes = [self.states, self.inputs + slopes.len(), self.parameters + slopes.len()];
        Self::trace(sizes, self.angles.clone(), |graph, [state, input, parameters]| {
            let ((parameters, amounts), mut moved) = (parameters.split_at(self.parameters), input.to_vec());
            for ((slope, &amount), value) in slopes.iter().zip(amounts).zip(moved.split_off(self.inputs)) {
                moved[slope.input] = moved[slope.input] + amount * value;
            }
            graph.call(&self.tape, &[state, &moved, parameters])
        })
    }

    /// The innovation form: before each step, the state is corrected by a gain times the outputs' errors. The gain, by
    /// rows, follows the other parameters.
    pub fn with_gain(&self) -> Self {
        let outputs = self.outputs();
        let sizes = [self.states, self.inputs + 2 * outputs, self.parameters + self.states * outputs];
        Self::trace(sizes, self.angles.clone(), |graph, [state, inputs, parameters]| {
            let ((inputs, measured), (parameters, gain)) =
                (inputs.split_at(self.inputs), parameters.split_at(self.parameters));
            let mut results = graph.call(&self.tape, &[state, inputs, parameters]);
            let error = |output: usize| {
                let error = measured[2 * output] - results[output];
                (if self.angles[output] { error.wrap() } else { error }) * measured[2 * output + 1]
            };
            let errors: Vec<_> = (0..outputs).map(error).collect();
            let corrected = state.iter().zip(gain.chunks_exact(outputs));
            let corrected: Vec<_> = corrected.map(|(&state, gain)| state + dot(gain, &errors)).collect();
            results[outputs..].copy_from_slice(&graph.call(&self.tape, &[&corrected, inputs, parameters])[outputs..]);
            results
        })
    }
}

impl Record {
    /// With the further inputs of [`System::with_slopes`].
    pub(crate) fn with_slopes(&self, slopes: &[InputSlope]) -> Self {
        self.with_more_inputs(slopes.len(), |row| slopes.iter().map(move |slope| slope.values[row]))
    }

    /// With the further inputs of [`System::with_gain`]: each output, or zero, and then whether it was measured.
    pub(crate) fn with_outputs_as_inputs(&self) -> Self {
        let pair = |&value: &f64| if value.is_nan() { [0.0; 2] } else { [value, 1.0] };
        self.with_more_inputs(2 * self.outputs.width(), |row| self.outputs.row(row).iter().flat_map(pair))
    }

    fn with_more_inputs<I: Iterator<Item = f64>>(&self, count: usize, more: impl Fn(usize) -> I) -> Self {
        let values = (0..self.rows()).flat_map(|row| self.inputs.row(row).iter().copied().chain(more(row)));
        self.with_inputs(Series::new(self.inputs.width() + count, values.collect()))
    }
}
