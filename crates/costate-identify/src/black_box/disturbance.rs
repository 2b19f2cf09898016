//! What drives a plant besides its logged inputs, as the process noise of a Kalman filter.
//!
//! The filter's innovations give the likelihood of a log. Unlike the error of a free run, that is not biased by
//! feedback and does not need a stable plant (Ljung, *System Identification*, 1999, chapters 7 and 13).

/// The sources: white noise on every state, white noise on the inputs, and loads on the inputs that wander.
pub(super) const SOURCES: usize = 3;
const LOADS: usize = 2;

/// The level of each source that is present, as the decimal logarithm of its variance beside the sensors' noise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Disturbance(pub [Option<f64>; SOURCES]);

impl Disturbance {
    pub fn is_present(self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    pub fn has_loads(self) -> bool {
        self.0[LOADS].is_some()
    }

    pub(super) fn with(mut self, source: usize, level: Option<f64>) -> Self {
        self.0[source] = level;
        self
    }
}
