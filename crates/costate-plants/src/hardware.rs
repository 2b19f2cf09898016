//! What real actuators do to a command: they swallow a small one, are too weak or too strong, and come late.

use costate_autodiff::{Number, Tape};

use crate::ActuatorError;
use crate::{Interval, Margins, Parameter, Problem, Shape, Signals, StateKind, Time};

/// The most samples of further delay that a law is trained through. Each takes a remembered command per control.
const LONGEST_TRAINED_DELAY: usize = 4;

impl Problem {
    /// The problem with margins that hold over the whole start range and with the limits, and not only at rest.
    ///
    /// Each error becomes an uncertain parameter, so that training and the verdict treat it like any other. The `delay`
    /// is in units of time. A margin that is not given stays as it is.
    pub fn with_margins(&self, gain: Option<Interval>, delay: Option<f64>) -> Self {
        let uncertain = |name: &str, value, range, error| Parameter {
            range: Some(range),
            error: Some(error),
            ..Parameter::new(name, value)
        };
        let (plain, mut added) = (self.folded(|parameter| parameter.error.is_none()), Vec::new());
        let gains = gain.filter(|&gain| gain != Margins::NONE.gain);
        if let Some(range) = gains {
            let names = self.controls.iter().map(|control| format!("gain of {}", control.name));
            added.extend(names.map(|name| uncertain(&name, 1.0, range, ActuatorError::Gain)));
        }
        if let Some(delay) = delay.filter(|&delay| delay > 0.0) {
            added.push(uncertain("further delay", 0.0, Interval::new(0.0, delay), ActuatorError::Lateness));
            added.push(uncertain("its share of lag", 0.0, Interval::new(0.0, 1.0), ActuatorError::LagShare));
        }
        let own = plain.parameters.len();
        let shape = Shape { parameters: own + added.len(), ..plain.shape() };
        let mut problem =
            plain.rewritten(shape, |_, at| Signals { parameter: &at.parameter[..own], ..at }.groups().concat());
        problem.parameters.extend(added);
        problem.margins = Margins {
            gain: gain.unwrap_or(self.margins.gain),
            delay: delay.map_or(self.margins.delay, |delay| delay / self.dt),
        };
        if gains.is_some() {
            problem.multiply_controls(own);
        }
        problem
    }

    /// Multiplies each control by a parameter, from number `first` on, wherever it stands for what the plant feels.
    fn multiply_controls(&mut self, first: usize) {
        let shape = self.shape();
        let reads_states = |tape: &&mut Tape| (0..shape.states).any(|state| tape.depends_on([0], state));
        let limits = self.limits.iter_mut().map(|limit| &mut limit.value).filter(reads_states);
        let sensors = self.measurements.iter_mut().map(|sensor| &mut sensor.value);
        for tape in limits.chain(sensors).chain([&mut self.dynamics.equations]) {
            *tape = shape.trace(|graph, at| {
                let control: Vec<_> = at.control.iter().zip(&at.parameter[first..]).map(|(&u, &by)| u * by).collect();
                graph.call(tape, &Signals { control: &control, ..at }.groups())
            });
        }
    }

    /// The problem whose controls are the commands as they are sent, and as a log has them.
    pub fn behind_dead_bands(self) -> Self {
        if self.controls.iter().all(|control| control.dead_band.is_none()) {
            return self;
        }
        let mut problem = self.rewritten(self.shape(), |_, at| {
            let felt =
                self.controls.iter().zip(at.control).map(|(it, &u)| it.dead_band.map_or(u, |band| band.effect(u)));
            Signals { control: &felt.collect::<Vec<_>>(), ..at }.groups().concat()
        });
        for control in &mut problem.controls {
            control.limits = control.dead_band.take().map_or(control.limits, |band| band.commands);
        }
        problem
    }

    /// The place of the first parameter that stands for this error, if any does.
    pub fn error_parameter(&self, error: ActuatorError) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.error == Some(error))
    }

    /// The gains and the delay that [`Problem::with_margins`] made parameters of.
    pub fn stated_margins(&self) -> (Option<Interval>, Option<f64>) {
        let range = |error| self.parameters[self.error_parameter(error)?].range;
        (range(ActuatorError::Gain), range(ActuatorError::Lateness).map(|range| range.high))
    }

    /// Whether there are any such.
    pub fn has_stated_margins(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.error.is_some())
    }

    /// The whole samples that a stated delay margin reaches into.
    pub fn late_steps(&self) -> usize {
        self.stated_margins().1.map_or(0, |delay| (delay / self.dt - 1e-9).ceil() as usize)
    }

    /// Those that laws are trained through: all, or none if they are many.
    pub fn trained_late_steps(&self) -> usize {
        Some(self.late_steps()).filter(|&steps| steps <= LONGEST_TRAINED_DELAY).unwrap_or(0)
    }

    /// The lateness, in samples, that laws and estimators expect: the middle of what they are trained through.
    pub fn expected_lateness(&self) -> f64 {
        self.stated_margins().1.filter(|_| self.trained_late_steps() > 0).map_or(0.0, |delay| 0.5 * delay / self.dt)
    }

    /// The states, with each delay line filled as though the other signals had always been as they are.
    pub fn with_history<N: Number>(&self, state: &[N], control: &[N], reference: &[N]) -> Vec<N> {
        let mut state = state.to_vec();
        let delayed: Vec<usize> = (0..state.len()).filter(|&it| self.states[it].kind == StateKind::Delayed).collect();
        for _ in &delayed {
            let results = self.dynamics.equations.replay(state[0], &self.point(&state, control, reference));
            for &index in &delayed {
                state[index] = match self.dynamics.time {
                    Time::Continuous => state[index] + results[index] * self.dt,
                    Time::Discrete => results[index],
                };
            }
        }
        state
    }
}

/// The share of a sample during which the command of `age` samples ago acts, if commands come `delay` samples late.
pub fn share_of_sample<N: Number>(delay: N, age: usize) -> N {
    (-(delay - age as f64).abs() + 1.0).max(delay.constant(0.0))
}
