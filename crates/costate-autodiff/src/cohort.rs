//! Several [`Lanes`] as one pack.

use std::sync::Arc;

use crate::Executable;
use crate::number::operators;
use crate::{LANES, Lanes, Machine, Number, Pack, Simd, Weight, Wide, vectorised};

/// One variable of `16 N` samples in single precision.
///
/// With networks of a few units, sixteen lanes leave the processor waiting for results and counting loops. A wider
/// pack shares both among more samples, as long as the weights still fit the nearest cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cohort<const N: usize>(pub [Lanes<f32>; N]);

impl<const N: usize> Default for Cohort<N> {
    #[inline(always)]
    fn default() -> Self {
        Self::splat(0.0)
    }
}

impl<const N: usize> Pack for Cohort<N> {
    const LANES: usize = N * LANES;
    type Scalar = f32;
    type Register<S: Simd> = Wide<f32, S>;

    #[inline(always)]
    fn parts<S: Simd>() -> usize {
        N * Lanes::<f32>::parts::<S>()
    }
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, part: usize) -> Wide<f32, S> {
        let parts = Lanes::<f32>::parts::<S>();
        self.0[part / parts].load(simd, part % parts)
    }
    #[inline(always)]
    fn store<S: Simd>(&mut self, part: usize, value: Wide<f32, S>) {
        let parts = Lanes::<f32>::parts::<S>();
        self.0[part / parts].store(part % parts, value);
    }
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([Lanes::splat(value); N])
    }
    #[inline(always)]
    fn lane(&self, lane: usize) -> f64 {
        self.0[lane / LANES].lane(lane % LANES)
    }
    #[inline(always)]
    fn set_lane(&mut self, lane: usize, value: f64) {
        self.0[lane / LANES].set_lane(lane % LANES, value);
    }
}

impl<const N: usize> Executable for Cohort<N> {
    #[inline(never)]
    fn execute(machine: &mut Machine<Self>) {
        vectorised!(simd => machine.interpret(simd));
    }
}

impl<const N: usize> Weight<Cohort<N>> for f32 {
    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S) -> Wide<f32, S> {
        Weight::<Lanes<f32>>::spread(self, simd)
    }
    #[inline(always)]
    fn collect<S: Simd>(&mut self, sum: Wide<f32, S>) {
        Weight::<Lanes<f32>>::collect::<S>(self, sum);
    }
}

/// Computes each block of the result from the same block of the operands.
macro_rules! blocks {
    ($first:ident $(, $other:ident)* => $value:expr) => {{
        let mut result = $first;
        for block in 0..N {
            let ($first, $($other,)*) = ($first.0[block], $($other.0[block],)*);
            result.0[block] = $value;
        }
        result
    }};
}

macro_rules! block_by_block {
    ($left:ident, $right:ident, $name:ident, $sign:tt) => {{
        let left = $left;
        blocks!(left, $right => left $sign $right)
    }};
}
operators!([const N: usize] Cohort<N>, block_by_block);

impl<const N: usize> std::ops::Neg for Cohort<N> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0.map(Lanes::neg))
    }
}

macro_rules! functions {
    ($($name:ident)*) => {$(
        fn $name(self) -> Self {
            Self(self.0.map(Lanes::$name))
        }
    )*};
}

impl<const N: usize> Number for Cohort<N> {
    functions!(sin cos tanh exp ln sqrt abs atan floor);

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(value)
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let x = self;
        blocks!(x, bound, then, otherwise => x.if_less(bound, then, otherwise))
    }

    fn look_up(self, array: &Arc<[f64]>) -> Self {
        Self(self.0.map(|block| block.look_up(array)))
    }
}
