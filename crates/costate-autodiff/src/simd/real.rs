//! The two precisions.

use fearless_simd::SimdFloatElement;

/// Single or double precision.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    /// Bits in the stored fraction.
    const FRACTION_BITS: u32;
    /// The largest binary exponent.
    const MAX_EXPONENT: f64;
    /// The nearest number to `value`.
    fn narrow(value: f64) -> Self;
    /// The same number in double precision.
    fn widen(self) -> f64;
    /// The bits of the stored fraction.
    fn fraction(self) -> usize;
}

macro_rules! real {
    ($type:ident) => {
        impl Real for $type {
            const FRACTION_BITS: u32 = $type::MANTISSA_DIGITS - 1;
            const MAX_EXPONENT: f64 = ($type::MAX_EXP - 1) as f64;
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                f64::from(self)
            }
            #[inline(always)]
            fn fraction(self) -> usize {
                (self.to_bits() & ((1 << Self::FRACTION_BITS) - 1)) as usize
            }
        }
    };
}
real!(f32);
real!(f64);
