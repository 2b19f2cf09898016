//! The one rule for what is a swing-up.

use costate_autodiff::Number;

use super::Design;

/// With a little to spare, so that a range of exactly ±90° is within it.
const QUARTER_TURN: f64 = 1.6;

impl Design {
    /// The angles that may start more than a quarter turn from rest, where the linearisation points the wrong way.
    pub fn swung_angles(&self) -> Vec<usize> {
        let problem = self.problem();
        let (states, rest) = (&problem.states, self.mapped_rest(0.0, &problem.middle_references()).0);
        let farthest =
            |index: usize| (states[index].start.middle() - rest[index]).wrap().abs() + states[index].start.radius();
        (0..states.len()).filter(|&index| states[index].angle && farthest(index) > QUARTER_TURN).collect()
    }

    /// Whether there are any.
    pub fn swings_up(&self) -> bool {
        !self.swung_angles().is_empty()
    }
}
