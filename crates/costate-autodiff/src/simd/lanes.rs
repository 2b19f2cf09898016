//! Sixteen samples of one variable, in memory.

use std::sync::Arc;

use fearless_simd::{Simd, SimdBase};

use crate::Weight;
use crate::number::operators;
use crate::{Number, Pack, Real, Wide};

/// Samples in [`Lanes`], whatever the processor.
pub const LANES: usize = 16;

/// One variable of sixteen samples.
///
/// Its own arithmetic is plain loops, which suit a few operations between kernels. For more, use a [`Machine`](crate::Machine).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub struct Lanes<R>(pub [R; LANES]);

impl<R: Real> Lanes<R> {
    /// The same samples in another precision.
    #[inline(always)]
    pub fn cast<T: Real>(&self) -> Lanes<T> {
        Lanes::from_fn(|lane| self.lane(lane))
    }

    /// The sum over the lanes, pairwise.
    #[inline(always)]
    pub fn sum(&self) -> f64 {
        let mut partial = self.0;
        for width in [8, 4, 2, 1] {
            for lane in 0..width {
                partial[lane] += partial[lane + width];
            }
        }
        partial[0].widen()
    }
}

impl<R: Real> Pack for Lanes<R> {
    const LANES: usize = LANES;
    type Scalar = R;
    type Register<S: Simd> = Wide<R, S>;

    #[inline(always)]
    fn parts<S: Simd>() -> usize {
        LANES / R::Native::<S>::LEN
    }
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, part: usize) -> Wide<R, S> {
        let width = R::Native::<S>::LEN;
        Wide(SimdBase::from_slice(simd, &self.0[part * width..][..width]))
    }
    #[inline(always)]
    fn store<S: Simd>(&mut self, part: usize, value: Wide<R, S>) {
        let width = R::Native::<S>::LEN;
        value.0.store_slice(&mut self.0[part * width..][..width]);
    }
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([R::narrow(value); LANES])
    }
    #[inline(always)]
    fn lane(&self, lane: usize) -> f64 {
        self.0[lane].widen()
    }
    #[inline(always)]
    fn set_lane(&mut self, lane: usize, value: f64) {
        self.0[lane] = R::narrow(value);
    }
}

macro_rules! lane_by_lane {
    ($left:ident, $right:ident, $name:ident, $sign:tt) => {{
        let mut result = $left;
        for lane in 0..LANES {
            result.0[lane] = $left.0[lane] $sign $right.0[lane];
        }
        result
    }};
}
operators!([R: Real] Lanes<R>, lane_by_lane);

impl<R: Real> std::ops::Neg for Lanes<R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self * -1.0
    }
}

macro_rules! through_f64 {
    ($($name:ident)*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            Self::from_fn(|lane| self.lane(lane).$name())
        }
    )*};
}

impl<R: Real> Number for Lanes<R> {
    through_f64!(sin cos tanh exp ln sqrt abs atan floor);

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(value)
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, mut otherwise: Self) -> Self {
        for lane in 0..LANES {
            otherwise.0[lane] = if self.0[lane] < bound.0[lane] { then.0[lane] } else { otherwise.0[lane] };
        }
        otherwise
    }

    fn look_up(self, array: &Arc<[f64]>) -> Self {
        Self::from_fn(|lane| self.lane(lane).look_up(array))
    }
}

impl<R: Real> Weight<Lanes<R>> for R {
    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S) -> Wide<R, S> {
        Wide::splat(simd, *self)
    }
    #[inline(always)]
    fn collect<S: Simd>(&mut self, sum: Wide<R, S>) {
        *self += sum.sum();
    }
}
