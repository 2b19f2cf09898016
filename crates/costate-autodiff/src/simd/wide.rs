//! A SIMD register as a [`Number`].

use std::sync::Arc;

use fearless_simd::{ExtractToken, Select, Simd, SimdBase, SimdFloat};

use super::elementary;
use crate::number::operators;
use crate::{Number, Real};

/// As many samples as one register of the instruction set `S` holds.
#[derive(Clone, Copy, Debug)]
pub struct Wide<R: Real, S: Simd>(pub(crate) R::Native<S>);

impl<R: Real, S: Simd> Wide<R, S> {
    #[inline(always)]
    pub(crate) fn splat(simd: S, value: R) -> Self {
        Self(SimdBase::splat(simd, value))
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> R {
        self.0.reduce_sum()
    }

    #[inline(always)]
    pub(super) fn round(self) -> Self {
        Self(self.0.round_ties_even())
    }

    /// Two to the power of a whole number within the exponent's range.
    #[inline(always)]
    pub(super) fn power_of_two(self) -> Self {
        // Adding 2^FRACTION_BITS leaves the biased exponent in the lowest bits.
        let biased = self + (R::MAX_EXPONENT + Self::whole_numbers());
        Self(SimdFloat::from_bits(biased.0.to_bits() << R::FRACTION_BITS))
    }

    /// The binary exponent of a positive, normal number.
    #[inline(always)]
    pub(super) fn exponent(self) -> Self {
        let tagged = self.0.to_bits() >> R::FRACTION_BITS | self.constant(Self::whole_numbers()).0.to_bits();
        Self(SimdFloat::from_bits(tagged)) - (R::MAX_EXPONENT + Self::whole_numbers())
    }

    /// The significand, in [1, 2), of a positive, normal number.
    #[inline(always)]
    pub(super) fn significand(self) -> Self {
        let fraction = self.0.to_bits() & !self.constant(f64::NEG_INFINITY).0.to_bits();
        Self(SimdFloat::from_bits(fraction | self.constant(1.0).0.to_bits()))
    }

    /// The number from which neighbours are exactly one apart.
    #[inline(always)]
    fn whole_numbers() -> f64 {
        (1_u64 << R::FRACTION_BITS) as f64
    }
}

macro_rules! in_register {
    ($left:ident, $right:ident, $name:ident, $sign:tt) => {
        Wide($left.0 $sign $right.0)
    };
}
operators!([R: Real, S: Simd] Wide<R, S>, in_register);

impl<R: Real, S: Simd> std::ops::Neg for Wide<R, S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! functions {
    (native: $($native:ident)*; series: $($series:ident)*) => {
        $(#[inline(always)]
        fn $native(self) -> Self {
            Self(self.0.$native())
        })*
        $(#[inline(always)]
        fn $series(self) -> Self {
            elementary::$series(self)
        })*
    };
}

impl<R: Real, S: Simd> Number for Wide<R, S> {
    functions!(native: sqrt abs floor; series: sin cos tanh exp ln atan);

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.0.token(), R::narrow(value))
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0.simd_lt(bound.0).select(then.0, otherwise.0))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0))
    }

    // On x86 one instruction does it, and returns its second operand if either is NaN.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(other.0.min(self.0))
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(other.0.max(self.0))
    }

    #[inline(always)]
    fn look_up(mut self, array: &Arc<[f64]>) -> Self {
        for index in self.0.as_mut_slice() {
            *index = R::narrow(index.widen().look_up(array));
        }
        self
    }
}
