//! A system with unknown parameters, compiled with its slopes.

use costate_autodiff::{Graph, Lanes, Machine, Number, Tape, Var};

/// One step: from a state, the inputs and the parameters to the outputs and the next state.
#[derive(Clone, Debug)]
pub(crate) struct System {
    pub states: usize,
    pub inputs: usize,
    pub parameters: usize,
    /// Per output, whether it is an angle.
    pub angles: Vec<bool>,
    pub tape: Tape,
    pub step: Machine<Lanes<f64>>,
    /// The slopes of the step's results that are not always zero: by the state, and then by the parameters.
    pub slopes: Machine<Lanes<f64>>,
    /// The result and the state, or the parameter, of each of those slopes.
    pub by_state: Vec<(usize, usize)>,
    pub by_parameter: Vec<(usize, usize)>,
}

impl System {
    /// Records `step(graph, [state, input, parameters])`, which gives the outputs followed by the next state.
    pub fn trace(
        [states, inputs, parameters]: [usize; 3],
        angles: Vec<bool>,
        step: impl for<'g> FnOnce(&'g Graph, [&[Var<'g>]; 3]) -> Vec<Var<'g>>,
    ) -> Self {
        let graph = Graph::new();
        let [state, input, parameter] = [states, inputs, parameters].map(|count| graph.inputs(count));
        let results = step(&graph, [&state, &input, &parameter]);
        let tape = graph.finish(&results);
        let jacobian = graph.jacobian(&results, &[state, parameter].concat());
        let mut slopes = Vec::new();
        let [by_state, by_parameter] = [0..states, states..states + parameters].map(|columns| {
            let mut places = Vec::new();
            for (result, row) in jacobian.iter().enumerate() {
                for (column, &slope) in row[columns.clone()].iter().enumerate() {
                    if slope.value() != Some(0.0) {
                        places.push((result, column));
                        slopes.push(slope);
                    }
                }
            }
            places
        });
        let (step, slopes) = (Machine::new(&tape), Machine::new(&graph.finish(&slopes)));
        Self { states, inputs, parameters, angles, tape, step, slopes, by_state, by_parameter }
    }

    pub fn outputs(&self) -> usize {
        self.angles.len()
    }

    /// What was measured, less what the system gives. NaN if either is.
    #[inline]
    pub fn error(&self, output: usize, measured: f64, simulated: f64) -> f64 {
        if self.angles[output] { (measured - simulated).wrap() } else { measured - simulated }
    }
}
