//! A register as a [`Number`].

use super::elementary;
use crate::Wide;
use crate::number::operators;
use crate::{Number, Real};
use fearless_simd::{ExtractToken, Select, Simd, SimdBase, SimdFloat};
use std::sync::Arc;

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
