//! A SIMD register as a [`Number`].

use fearless_simd::{Simd, SimdBase, SimdFloat};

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
