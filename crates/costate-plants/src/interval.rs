//! Ranges and limits.

use costate_autodiff::{Number, random};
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

    /// The least interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The point nearest to `value`.
    pub fn nearest(self, value: f64) -> f64 {
        value.max(self.low).min(self.high)
    }

    /// [`Interval::nearest`] in any kind of number. NaN stays NaN.
    pub fn clip<N: Number>(self, value: N) -> N {
        value.clamp(value.constant(self.low), value.constant(self.high))
    }

    /// How far `value` lies above it; negative below it, and zero within.
    pub fn excess<N: Number>(self, value: N) -> N {
        value - self.clip(value)
    }

    /// The distance of `value` from the middle, in units of [`Interval::scale`].
    pub fn scaled<N: Number>(self, value: N) -> N {
        (value - self.middle()) / self.scale()
    }

    /// Its ends rounded inward to single precision, so that a command clipped to them is within the user's own numbers.
    pub fn in_single_precision(self) -> Self {
        let (low, high) = (self.low as f32, self.high as f32);
        let low = if f64::from(low) < self.low { low.next_up() } else { low };
        let high = if f64::from(high) > self.high { high.next_down() } else { high };
        Self::new(low.into(), high.into())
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

    /// The same, but that it is one of the ends with the chance `at_ends`.
    pub fn draw_toward_ends(self, at_ends: f64, rng: &mut impl Rng) -> f64 {
        let (Self { low, high }, chance) = (self.bounded(), random::uniform(rng, 0.0, 1.0));
        if chance < at_ends { [low, high][usize::from(chance < at_ends / 2.0)] } else { self.draw(rng) }
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "[{}, {}]", self.low, self.high)
    }
}
