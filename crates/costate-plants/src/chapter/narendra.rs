//! Narendra and Mukhopadhyay's benchmark for tracking.

use costate_autodiff::Number;

use crate::{Plant, Signals, Time};

/// Three states and two controls, where `x₁` follows a control one step later and `x₂` two steps later.
///
/// The references are therefore `r₁(t+1)` and `r₂(t+2)`, and the cost is the sum of the squared [`Narendra::misses`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Narendra;

impl Narendra {
    /// The ranges by which the chapter scales the states.
    pub const RANGES: [f64; 3] = [1.6, 1.6, 4.0];

    /// The `x₂` that follows a given `x₃`.
    #[inline(always)]
    pub fn second_output<N: Number>(x3: N) -> N {
        x3 * ((x3 * 4.0).sin() + 1.0) + x3 / (x3.square() + 1.0)
    }

    /// `x₁(t+1) − r₁(t+1)` and `x₂(t+2) − r₂(t+2)`, from the states at `t + 1`.
    #[inline(always)]
    pub fn misses<N: Number>(next: &[N], reference: &[N]) -> [N; 2] {
        [next[0] - reference[0], Self::second_output(next[2]) - reference[1]]
    }
}

impl Plant for Narendra {
    const TIME: Time = Time::Discrete;

    #[inline(always)]
    fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
        let (x, u) = (at.state, at.control);
        let product = x[0] * u[0];
        let first_gain = product * 1.5 / (product.square() + 1.0) + 2.0;
        let second_gain = x[0] + x[0] * 2.0 / (x[0].square() + 1.0);
        next[0] = x[0] * 0.9 * x[1].sin() + first_gain * u[0] + second_gain * u[1];
        next[1] = Self::second_output(x[2]);
        next[2] = ((x[0] * 2.0).sin() + 3.0) * u[1];
    }

    #[inline(always)]
    fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
        let mut next = [at.state[0]; 3];
        self.dynamics(at, &mut next);
        let [first, second] = Self::misses(&next, at.reference);
        first.square() + second.square()
    }
}
