//! Starts that fill only a part of their ranges, as around an obstacle.

use costate_autodiff::random;

use crate::{Interval, Problem};

/// The most starts that are drawn to find one that is admitted.
const MOST_DRAWS: usize = 2_000;

impl Problem {
    /// Whether a run may start here.
    pub fn admits(&self, state: &[f64], reference: &[f64]) -> bool {
        let point = || self.point(state, &vec![0.0; self.controls.len()], reference);
        self.starts.iter().all(|condition| condition.bounds.contains(condition.value.evaluate(&point())[0]))
    }

    /// Leaves states that are admitted, and otherwise draws others from `ranges` until some are.
    ///
    /// So a uniform sample stays uniform over what is admitted. The same arguments and `seed` give the same result.
    pub fn admit(&self, state: &mut [f64], reference: &[f64], ranges: &[Interval], seed: u64) {
        if self.admits(state, reference) {
            return;
        }
        let mut rng = random::stream(seed, 10);
        let draws = (0..MOST_DRAWS).map(|_| ranges.iter().map(|range| range.draw(&mut rng)).collect::<Vec<_>>());
        draws.filter(|drawn| self.admits(drawn, reference)).take(1).for_each(|drawn| state.copy_from_slice(&drawn));
    }
}
