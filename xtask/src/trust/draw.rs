//! The random choices of the generator and of the simulation.

use costate::Interval;
use costate::autodiff::random::{self, Stream};

use super::equations::rounded;

/// A seeded source of choices.
pub struct Draw(Stream);

impl Draw {
    /// Stream number `index` of a seed.
    pub fn new(seed: u64, index: u64) -> Self {
        Self(random::stream(seed, index))
    }

    /// Uniform in a range.
    pub fn within(&mut self, range: Interval) -> f64 {
        random::uniform(&mut self.0, range.low, range.high)
    }

    /// Either end of a range.
    pub fn end(&mut self, range: Interval) -> f64 {
        self.pick(&[range.low, range.high])
    }

    /// Uniform, to three digits, as a person would write it.
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        rounded(self.within(Interval::new(low, high)), 3)
    }

    /// The same, but uniform in its logarithm.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        rounded(self.within(Interval::new(low.ln(), high.ln())).exp(), 3)
    }

    /// From `low` to `high`, both included.
    pub fn whole(&mut self, low: usize, high: usize) -> usize {
        self.within(Interval::new(low as f64, high as f64 + 1.0)) as usize
    }

    /// One of the items.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.whole(0, items.len() - 1)]
    }

    /// True with this probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.within(Interval::new(0.0, 1.0)) < probability
    }

    /// Normal, about zero.
    pub fn normal(&mut self, deviation: f64) -> f64 {
        deviation * random::normal(&mut self.0)
    }
}
