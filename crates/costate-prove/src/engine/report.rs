//! What a step shows of the sets that it moves.

use costate_autodiff::Lanes;

use super::set::{MOST_DIMENSIONS, Matrix};

/// What one step found.
#[derive(Clone, Copy, Debug)]
pub struct Report<N, const D: usize> {
    /// The sum of all magnitudes. Unless it is below [`LARGEST`], nothing else holds.
    pub magnitude: N,
    /// Of the bounds that must always hold, and of those that end a task.
    pub breach: Excess<N, D>,
    pub miss: Excess<N, D>,
    /// A bound on the norm of the new set's moving coordinates.
    pub distance: N,
    /// The radius of what is not affine in the new set.
    pub blur: N,
    /// Each axis's part in the step's errors, relative to the set's size.
    pub blame: [N; D],
    /// Large in the directions in which the commands change, in so far as the step has errors.
    pub metric: Matrix<N, D>,
}

/// The bounded value that is furthest beyond its bounds.
#[derive(Clone, Copy, Debug)]
pub struct Excess<N, const D: usize> {
    /// The share of its range that lies beyond them. If no value's does, it is zero.
    pub share: N,
    /// For choosing cuts: each axis's part in that range, and the part of no axis.
    pub along: [N; D],
    pub blur: N,
}

/// Sixteen reports in memory.
pub type Reports = Report<Lanes<f64>, MOST_DIMENSIONS>;

impl<N: Copy, const D: usize> Report<N, D> {
    #[inline(always)]
    pub fn filled(zero: N) -> Self {
        let none = Excess { share: zero, along: [zero; D], blur: zero };
        Self {
            magnitude: zero,
            breach: none,
            miss: none,
            distance: zero,
            blur: zero,
            blame: [zero; D],
            metric: [[zero; D]; D],
        }
    }
}
