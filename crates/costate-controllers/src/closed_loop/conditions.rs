//! Where a run begins, and what disturbs it.

use costate_plants::Problem;

/// Where a run begins, and on which plant.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    /// The states.
    pub state: Vec<f64>,
    /// The references.
    pub reference: Vec<f64>,
    /// Every parameter of the problem. Only those that the loop lets vary are read.
    pub parameter: Vec<f64>,
    /// The rest command: the one before the first, and those in flight.
    pub rest_control: Vec<f64>,
}

impl Start {
    /// A start on the nominal plant.
    pub fn new(problem: &Problem, state: &[f64], reference: &[f64], rest_control: &[f64]) -> Self {
        Self {
            state: state.to_vec(),
            reference: reference.to_vec(),
            parameter: problem.parameter_values(0.0, &[]),
            rest_control: rest_control.to_vec(),
        }
    }
}

/// What is drawn at random: the problem's process and sensor noise, and a randomised controller's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// Nothing. A randomised controller gives its likeliest mean.
    Off,
    /// All of it, for each run by itself.
    Independent,
    /// All of it, with every normal draw shrunk to [`FAINT`] of its size, so that the loop answers linearly.
    Faint,
}

/// The share of its size at which [`Noise::Faint`] is drawn.
pub const FAINT: f64 = 0.01;

/// The circumstances of a run. The default is the problem as stated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditions {
    /// Seeds the noise. Each block draws from its own stream of it.
    pub seed: u64,
    /// What is drawn at random.
    pub noise: Noise,
    /// Multiplies each whole command on its way to the plant.
    pub gain: f64,
    /// Steps of delay beyond the problem's own.
    pub extra_delay: usize,
    /// The standard deviation of further noise on all that the controller sees, as a share of each input's scale.
    pub sensor_noise: f64,
}

impl Default for Conditions {
    fn default() -> Self {
        Self { seed: 0, noise: Noise::Independent, gain: 1.0, extra_delay: 0, sensor_noise: 0.0 }
    }
}
