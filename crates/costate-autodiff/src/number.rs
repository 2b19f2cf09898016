//! The arithmetic that plants, costs and controllers are written in.

use std::f64::consts::{PI, TAU};
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use crate::{Activation, Layer};

/// [`Number::squash`] clamps its argument to this magnitude, where the approximant reaches one.
pub const SQUASH_LIMIT: f64 = 4.97;
/// The numerator of [`Number::squash`] over `x`, by falling powers of `x²`.
pub const SQUASH_NUMERATOR: [f64; 4] = [1.0, 378.0, 17_325.0, 135_135.0];
/// The denominator of [`Number::squash`], by falling powers of `x²`.
pub const SQUASH_DENOMINATOR: [f64; 4] = [28.0, 3_150.0, 62_370.0, 135_135.0];

/// A number, a SIMD register of numbers, or a number being recorded.
///
/// A plain `f64` may stand on the right of an operator. There is no `<`: branch with [`Number::if_less`].
pub trait Number:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// `value`, as a number of the same kind as `self`.
    fn constant(self, value: f64) -> Self;
    /// `then` where `self < bound`, and `otherwise` elsewhere, which includes NaN.
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self;
    /// The sine.
    fn sin(self) -> Self;
    /// The cosine.
    fn cos(self) -> Self;
    /// The hyperbolic tangent.
    fn tanh(self) -> Self;
    /// The exponential.
    fn exp(self) -> Self;
    /// The natural logarithm.
    fn ln(self) -> Self;
    /// The square root. Its slope at zero counts as zero.
    fn sqrt(self) -> Self;
    /// The magnitude. Its slope at zero counts as zero.
    fn abs(self) -> Self;
    /// The arc tangent.
    fn atan(self) -> Self;
    /// The largest whole number not above `self`.
    fn floor(self) -> Self;
    /// The entry of a non-empty `array` at index `self`, rounded down and clamped to the array; NaN reads entry 0.
    fn look_up(self, array: &Arc<[f64]>) -> Self;

    /// `self * factor + term`, fused where that is fast.
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    /// `self * self`.
    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// The tangent.
    #[inline(always)]
    fn tan(self) -> Self {
        self.sin() / self.cos()
    }

    /// −1, 0 or 1.
    #[inline(always)]
    fn sign(self) -> Self {
        let zero = self.constant(0.0);
        self.if_less(zero, self.constant(-1.0), zero.if_less(self, self.constant(1.0), zero))
    }

    /// The smaller number; `self` if either is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        other.if_less(self, other, self)
    }

    /// The larger number; `self` if either is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.if_less(other, other, self)
    }

    /// `self` held between `low` and `high`. NaN stays NaN.
    #[inline(always)]
    fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// `self` if it is finite, and else `fallback`.
    #[inline(always)]
    fn finite_or(self, fallback: Self) -> Self {
        self.abs().if_less(self.constant(f64::INFINITY), self, fallback)
    }

    /// The same angle in [−π, π).
    #[inline(always)]
    fn wrap(self) -> Self {
        self - ((self + PI) / TAU).floor() * TAU
    }

    /// The angle of the point `(x, self)`, in [−π, π].
    #[inline(always)]
    fn atan2(self, x: Self) -> Self {
        // Dividing by the larger coordinate keeps the ratio, and so its slope, finite.
        let (zero, one) = (self.constant(0.0), self.constant(1.0));
        let (across, up) = (x.abs(), self.abs());
        let below = across.if_less(up, self, x);
        let angle = (across.if_less(up, x, self) / zero.if_less(below.abs(), below, one)).atan();
        let half_turn = self.if_less(zero, self.constant(-PI), self.constant(PI));
        across.if_less(up, half_turn * 0.5 - angle, angle + x.if_less(zero, half_turn, zero))
    }

    /// A whole power, by repeated squaring.
    #[inline(always)]
    fn powi(self, exponent: i32) -> Self {
        let (mut product, mut power, mut left) = (self.constant(1.0), self, exponent.unsigned_abs());
        while left > 0 {
            if left % 2 == 1 {
                product = product * power;
            }
            (power, left) = (power.square(), left / 2);
        }
        if exponent < 0 { self.constant(1.0) / product } else { product }
    }

    /// Any power of a number that is not negative.
    #[inline(always)]
    fn powf(self, exponent: Self) -> Self {
        (self.ln() * exponent).exp()
    }

    /// The networks' activation: the [7/6] Padé approximant of tanh, the same in every precision and every export.
    ///
    /// It is within 10⁻⁷ of tanh up to ±2, and within 10⁻⁴ everywhere. NaN stays NaN.
    #[inline(always)]
    fn squash(self) -> Self {
        let x = self.clamp(self.constant(-SQUASH_LIMIT), self.constant(SQUASH_LIMIT));
        let square = x.square();
        x * polynomial(square, &SQUASH_NUMERATOR) / polynomial(square, &SQUASH_DENOMINATOR)
    }

    /// The outputs of a fixed layer, given one argument per column.
    fn dense(layer: &Arc<Layer>, arguments: &[Self]) -> Vec<Self> {
        let unit = |row: usize| {
            let bias = arguments[0].constant(layer.bias(row));
            let sum = arguments.iter().zip(layer.row(row)).fold(bias, |sum, (&x, &weight)| sum + x * weight);
            if layer.activation() == Activation::Squash { sum.squash() } else { sum }
        };
        (0..layer.rows()).map(unit).collect()
    }
}

/// Horner's rule, with the coefficients by falling powers.
#[inline(always)]
pub(crate) fn polynomial<N: Number>(x: N, coefficients: &[f64]) -> N {
    let mut sum = x.constant(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, x.constant(coefficient));
    }
    sum
}

macro_rules! from_std {
    ($($name:ident)*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            f64::$name(self)
        }
    )*};
}

impl Number for f64 {
    from_std!(sin cos tan tanh exp ln sqrt abs atan floor);

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        if self < bound { then } else { otherwise }
    }

    #[inline(always)]
    fn powf(self, exponent: Self) -> Self {
        f64::powf(self, exponent)
    }

    #[inline(always)]
    fn look_up(self, array: &Arc<[f64]>) -> Self {
        // The conversion to 32 bits takes three instructions, and that to 64 bits takes ten.
        array[Ord::min(self as u32 as usize, array.len() - 1)]
    }
}

/// Implements the four operators, with `Self` and with `f64` on the right, from one expression.
macro_rules! operators {
    ([$($generics:tt)*] $type:ty, $apply:ident) => {
        $crate::number::operators!(@one [$($generics)*] $type, $apply, Add add +);
        $crate::number::operators!(@one [$($generics)*] $type, $apply, Sub sub -);
        $crate::number::operators!(@one [$($generics)*] $type, $apply, Mul mul *);
        $crate::number::operators!(@one [$($generics)*] $type, $apply, Div div /);
    };
    (@one [$($generics:tt)*] $type:ty, $apply:ident, $trait:ident $method:ident $sign:tt) => {
        impl<$($generics)*> std::ops::$trait for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                $apply!(self, other, $trait, $sign)
            }
        }
        impl<$($generics)*> std::ops::$trait<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self $sign self.constant(other)
            }
        }
    };
}
pub(crate) use operators;
