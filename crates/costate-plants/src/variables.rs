//! The named quantities of a problem.

use costate_autodiff::Number;

use crate::Interval;

/// A state of the plant.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The user's name for it.
    pub name: String,
    /// Where runs start.
    pub start: Interval,
    /// Whether values 2π apart are the same.
    pub angle: bool,
    /// Never to be left.
    pub limits: Interval,
    /// Whether it need not come to rest, like a distance travelled.
    pub free: bool,
}

impl State {
    /// A state without limits that starts between `low` and `high`.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self { name: name.into(), start: Interval::new(low, high), angle: false, limits: Interval::ALL, free: false }
    }

    /// A difference between two of its values, taken the short way round if it is an angle.
    pub fn wrapped<N: Number>(&self, difference: N) -> N {
        if self.angle { difference.wrap() } else { difference }
    }
}

/// An input that the controller sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    /// The user's name for it.
    pub name: String,
    /// What the actuator can do.
    pub limits: Interval,
    /// The largest change per unit of time.
    pub rate: Option<f64>,
    /// Steps until a command acts.
    pub delay: usize,
}

impl Control {
    /// A control between `low` and `high` that acts at once.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self { name: name.into(), limits: Interval::new(low, high), rate: None, delay: 0 }
    }
}

/// A set-point or a measured disturbance, which the controller is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The user's name for it.
    pub name: String,
    /// Where it lies, or where it starts if it moves.
    pub range: Interval,
    /// Whether it moves by an equation of its own.
    pub moves: bool,
}

impl Reference {
    /// A constant reference between `low` and `high`.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self { name: name.into(), range: Interval::new(low, high), moves: false }
    }
}

/// A constant of the plant, which the controller is not told.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The user's name for it.
    pub name: String,
    /// Its nominal value.
    pub value: f64,
    /// The values over which the controller must work, if it is uncertain.
    pub range: Option<Interval>,
}

impl Parameter {
    /// A parameter that is known exactly.
    pub fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value, range: None }
    }
}
