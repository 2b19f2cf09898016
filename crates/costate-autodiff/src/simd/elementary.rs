//! Elementary functions in registers: a range reduction, then a power series cut at the precision's last bit.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, SQRT_2};

use fearless_simd::Simd;

use crate::number::polynomial;
use crate::{Number, Real, Wide};

/// π and ln 2 in pieces whose products with small whole numbers are exact.
const PI_PIECES: [f64; 3] = [3.140_625, 9.676_536_e-4_f32 as f64, PI_REMAINDER];
const PI_REMAINDER: f64 = (std::f64::consts::PI - 3.140_625 - 9.676_536_e-4_f32 as f64) + 1.224_646_799_147_353_2e-16;
const LN_2_PIECES: [f64; 2] = [0.693_359_375, (LN_2 - 0.693_359_375) + 2.319_046_813_846_3e-17];

/// `1 / (first + k step)!` or `1 / (first + k step)`, by falling `k`.
const fn reciprocals<const TERMS: usize>(first: usize, step: usize, factorial: bool) -> [f64; TERMS] {
    let (mut terms, mut k) = ([0.0; TERMS], 0);
    while k < TERMS {
        let mut factor = first + k * step;
        let mut divisor = factor as f64;
        while factorial && factor > 1 {
            factor -= 1;
            divisor *= factor as f64;
        }
        terms[TERMS - 1 - k] = 1.0 / divisor;
        k += 1;
    }
    terms
}

const ODD_FACTORIALS: [f64; 11] = reciprocals(1, 2, true);
const FACTORIALS: [f64; 13] = reciprocals(1, 1, true);
const ODD_NUMBERS: [f64; 20] = reciprocals(1, 2, false);

/// The series with as many terms as the precision needs.
#[inline(always)]
fn series<R: Real, S: Simd>(x: Wide<R, S>, terms: &[f64], single: usize, double: usize) -> Wide<R, S> {
    let count = if R::BITS == 32 { single } else { double };
    polynomial(x, &terms[terms.len() - count..])
}

#[inline(always)]
fn minus_multiple<R: Real, S: Simd>(mut x: Wide<R, S>, times: Wide<R, S>, pieces: &[f64]) -> Wide<R, S> {
    for &piece in pieces {
        x = times.mul_add(x.constant(-piece), x);
    }
    x
}

/// `sin(x + shift π)`.
#[inline(always)]
fn shifted_sine<R: Real, S: Simd>(x: Wide<R, S>, shift: f64) -> Wide<R, S> {
    let half_turns = x.mul_add(x.constant(FRAC_1_PI), x.constant(shift)).round();
    let rest = minus_multiple(x, half_turns - shift, &PI_PIECES);
    let turns = half_turns * 0.5;
    let sign = (turns - turns.floor()).mul_add(x.constant(-4.0), x.constant(1.0));
    rest * sign * series(rest * -rest, &ODD_FACTORIALS, 6, 11)
}

#[inline(always)]
pub(super) fn sin<R: Real, S: Simd>(x: Wide<R, S>) -> Wide<R, S> {
    shifted_sine(x, 0.0)
}

#[inline(always)]
pub(super) fn cos<R: Real, S: Simd>(x: Wide<R, S>) -> Wide<R, S> {
    shifted_sine(x, 0.5)
}

/// `(s, f)` such that `exp(x) = s (1 + f)`, with `f` accurate near zero.
#[inline(always)]
fn split_exponential<R: Real, S: Simd>(x: Wide<R, S>) -> (Wide<R, S>, Wide<R, S>) {
    let doublings = (x * LOG2_E).round();
    let rest = minus_multiple(x, doublings, &LN_2_PIECES);
    (doublings.power_of_two(), rest * series(rest, &FACTORIALS, 7, 13))
}

#[inline(always)]
pub(super) fn exp<R: Real, S: Simd>(x: Wide<R, S>) -> Wide<R, S> {
    let (lowest, highest) = (x.constant((1.0 - R::MAX_EXPONENT) * LN_2), x.constant(R::MAX_EXPONENT * LN_2));
    let (scale, fraction) = split_exponential(x);
    let inside = scale.mul_add(fraction, scale);
    x.if_less(lowest, x.constant(0.0), highest.if_less(x, x.constant(f64::INFINITY), inside))
}

#[inline(always)]
pub(super) fn tanh<R: Real, S: Simd>(x: Wide<R, S>) -> Wide<R, S> {
    let (scale, fraction) = split_exponential(x.clamp(x.constant(-20.0), x.constant(20.0)) * 2.0);
    let grown = scale.mul_add(fraction, scale - 1.0);
    grown / (grown + 2.0)
}

#[inline(always)]
pub(super) fn ln<R: Real, S: Simd>(x: Wide<R, S>) -> Wide<R, S> {
    let (significand, exponent, root) = (x.significand(), x.exponent(), x.constant(SQRT_2));
    let near_one = root.if_less(significand, significand * 0.5, significand);
    let exponent = root.if_less(significand, exponent + 1.0, exponent);
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let inside = exponent.mul_add(x.constant(LN_2), ratio * 2.0 * series(ratio.square(), &ODD_NUMBERS, 5, 11));
    // The root is NaN below zero, and zero at zero.
    let outside = x.constant(-1.0) / x.sqrt().abs();
    x.constant(0.0).if_less(x, x.if_less(x.constant(f64::INFINITY), inside, x), outside)
}

#[inline(always)]
pub(super) fn atan<R: Real, S: Simd>(x: Wide<R, S>) -> Wide<R, S> {
    let (size, zero, one) = (x.abs(), x.constant(0.0), x.constant(1.0));
    let (low, high) = (x.constant(SQRT_2 - 1.0), x.constant(SQRT_2 + 1.0));
    let above = size.if_less(low, size, high.if_less(size, -one, size - 1.0));
    let below = size.if_less(low, one, high.if_less(size, size, size + 1.0));
    let base = size.if_less(low, zero, high.if_less(size, x.constant(FRAC_PI_2), x.constant(FRAC_PI_4)));
    let rest = above / below;
    let angle = rest.mul_add(series(rest * -rest, &ODD_NUMBERS, 9, 20), base);
    x.if_less(zero, -angle, angle)
}
