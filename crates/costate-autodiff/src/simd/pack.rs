//! What kernels are generic over: one sample, or several.

use std::fmt::Debug;

use fearless_simd::Simd;

use crate::{Number, Real};

/// One variable of one or more samples in memory: `f64`, or [`Lanes`] of either precision.
///
/// Kernels load it into registers one *part* at a time.
pub trait Pack: Number + Default + Debug + PartialEq + Send + Sync + 'static {
    /// Samples in a pack.
    const LANES: usize;
    /// A weight that all lanes share.
    type Scalar: Real + Weight<Self>;
    /// One part in registers.
    type Register<S: Simd>: Number;

    /// Parts in a pack.
    fn parts<S: Simd>() -> usize;
    /// Reads one part.
    fn load<S: Simd>(&self, simd: S, part: usize) -> Self::Register<S>;
    /// Writes one part.
    fn store<S: Simd>(&mut self, part: usize, value: Self::Register<S>);
    /// The same value in every lane.
    fn splat(value: f64) -> Self;
    /// The value in one lane.
    fn lane(&self, lane: usize) -> f64;
    /// Overwrites one lane.
    fn set_lane(&mut self, lane: usize, value: f64);

    /// A pack with `value(lane)` in each lane.
    #[inline(always)]
    fn from_fn(mut value: impl FnMut(usize) -> f64) -> Self {
        let mut pack = Self::default();
        for lane in 0..Self::LANES {
            pack.set_lane(lane, value(lane));
        }
        pack
    }
}

impl Pack for f64 {
    const LANES: usize = 1;
    type Scalar = f64;
    type Register<S: Simd> = f64;

    #[inline(always)]
    fn parts<S: Simd>() -> usize {
        1
    }
    #[inline(always)]
    fn load<S: Simd>(&self, _: S, _: usize) -> f64 {
        *self
    }
    #[inline(always)]
    fn store<S: Simd>(&mut self, _: usize, value: f64) {
        *self = value;
    }
    #[inline(always)]
    fn splat(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn lane(&self, _: usize) -> f64 {
        *self
    }
    #[inline(always)]
    fn set_lane(&mut self, _: usize, value: f64) {
        *self = value;
    }
}

/// A number that all lanes of a pack `P` share as a weight.
pub trait Weight<P: Pack>: Copy + Default + Send + Sync + 'static {
    /// The weight in every lane of a register.
    fn spread<S: Simd>(&self, simd: S) -> P::Register<S>;
    /// Adds all lanes of a register to a gradient.
    fn collect<S: Simd>(&mut self, sum: P::Register<S>);
}

impl Weight<f64> for f64 {
    #[inline(always)]
    fn spread<S: Simd>(&self, _: S) -> f64 {
        *self
    }
    #[inline(always)]
    fn collect<S: Simd>(&mut self, sum: f64) {
        *self += sum;
    }
}
