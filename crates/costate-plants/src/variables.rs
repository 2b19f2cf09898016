//! The named quantities of a problem.

use costate_autodiff::random;
use rand::Rng;
use serde::{Deserialize, Serialize};

/// The numbers from `low` to `high`. Either end may be infinite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// Every number.
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    /// From `low` to `high`.
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// Whether both ends are finite.
    pub fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    /// Whether `value` lies in it.
    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    /// The point nearest to `value`.
    pub fn nearest(self, value: f64) -> f64 {
        value.max(self.low).min(self.high)
    }

    /// The middle; if an end is infinite, the point nearest to zero.
    pub fn middle(self) -> f64 {
        if self.is_finite() { self.low / 2.0 + self.high / 2.0 } else { self.nearest(0.0) }
    }

    /// Half the width.
    pub fn radius(self) -> f64 {
        self.high / 2.0 - self.low / 2.0
    }

    /// A typical size of changes in it: the radius; failing that, the size of the middle; failing that, one.
    pub fn scale(self) -> f64 {
        [self.radius(), self.middle().abs()].into_iter().find(|size| size.is_normal()).unwrap_or(1.0)
    }

    /// Itself if finite, and else its part within [`Interval::scale`] of the middle.
    pub fn bounded(self) -> Self {
        let (middle, scale) = (self.middle(), self.scale());
        if self.is_finite() { self } else { Self::new(self.nearest(middle - scale), self.nearest(middle + scale)) }
    }

    /// A uniform draw from [`Interval::bounded`].
    pub fn draw(self, rng: &mut impl Rng) -> f64 {
        let Self { low, high } = self.bounded();
        random::uniform(rng, low, high)
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "[{}, {}]", self.low, self.high)
    }
}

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
