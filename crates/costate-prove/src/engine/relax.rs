//! Enclosures of single operations over a range of their argument.

use std::sync::Arc;

use costate_autodiff::{Number, SQUASH_LIMIT};
use costate_plants::Interval;

use super::activation::{PER_UNIT, THIRD_DERIVATIVE};
use crate::program::{Curve, TINY};

/// Relative to the values involved, what one enclosure's own double precision may cost, elementary functions included.
pub const ROUNDING: f64 = 1.0 / (1_u64 << 36) as f64;
/// The outer two of Chebyshev's three points in [−1, 1]: √3 / 2.
const CHEBYSHEV: f64 = 0.866_025_403_784_438_6;

/// At a distance `t` from the middle of the range, the function is within `remainder` of `value + slope t + bend t²`,
/// and between `low` and `high`. Those two are not both finite if the range leaves the function's domain.
#[derive(Clone, Copy, Debug)]
pub struct Relaxed<N> {
    pub value: N,
    pub slope: N,
    pub bend: N,
    pub remainder: N,
    pub low: N,
    pub high: N,
}

/// A function's values at the ends of a range and at Chebyshev's points in it, from left to right.
macro_rules! sampled {
    ($at:ident, $x:ident => $value:expr) => {{
        let mut values = $at;
        for value in &mut values {
            let $x = *value;
            *value = $value;
        }
        values
    }};
}

/// Interpolation at Chebyshev's points, whose error is at most `max |f‴| r³ / 24` over a radius `r`.
#[inline(always)]
pub fn curve<N: Number>(curve: Curve, low: N, high: N) -> Relaxed<N> {
    let (zero, one, infinite) = (low.constant(0.0), low.constant(1.0), low.constant(f64::INFINITY));
    let (middle, radius) = ((low + high) * 0.5, (high - low) * 0.5);
    let (step, nearest) = (radius * CHEBYSHEV + TINY, low.max(-high).max(zero));
    let at = [low, middle - step, middle, middle + step, high];
    let values = match curve {
        Curve::Squash => sampled!(at, x => x.squash()),
        Curve::Sin => sampled!(at, x => x.sin()),
        Curve::Cos => sampled!(at, x => x.cos()),
        Curve::Tanh => sampled!(at, x => x.tanh()),
        Curve::Exp => sampled!(at, x => x.exp()),
        Curve::Ln => sampled!(at, x => x.ln()),
        Curve::Sqrt => sampled!(at, x => x.sqrt()),
        Curve::Atan => sampled!(at, x => x.atan()),
        Curve::Asinh => sampled!(at, x => {
            let magnitude = (x.abs() + (x.square() + 1.0).sqrt()).ln();
            x.if_less(zero, -magnitude, magnitude)
        }),
        Curve::Square => sampled!(at, x => x.square()),
        Curve::Reciprocal => sampled!(at, x => one / x),
    };
    let [first, left, value, right, last] = values;
    // Most of the functions rise.
    let (mut least, mut most, mut size) = (first, last, first.abs() + last.abs());
    let third = match curve {
        Curve::Squash => {
            // Past its limit it has a kink, and only the plain range holds.
            let bound = (nearest * PER_UNIT).look_up(&THIRD_DERIVATIVE);
            high.max(-low).if_less(low.constant(SQUASH_LIMIT), bound, infinite)
        }
        Curve::Sin | Curve::Cos => {
            // The slope at the middle follows from the value, and changes no faster than the argument.
            let steepest = (((one - value.square()).max(zero) + ROUNDING).sqrt() + radius).min(one);
            size = one + middle.abs() + radius;
            (least, most) = ((value - steepest * radius).max(-one), (value + steepest * radius).min(one));
            steepest
        }
        Curve::Tanh => {
            let least_magnitude = first.max(-last).max(zero);
            ((one - least_magnitude.square()) * 4.0 + ROUNDING).min(one * 2.0)
        }
        Curve::Exp => last + TINY,
        Curve::Ln => {
            size = size + 1.0;
            one * 2.0 / (low * low.square())
        }
        Curve::Sqrt => one * 0.375 / (first * low.square()),
        Curve::Atan => (one * 6.0 / (nearest.square() + 1.0).square()).min(one * 2.0),
        Curve::Asinh => {
            size = size + 1.0;
            let square = nearest.square() + 1.0;
            (one * 2.0 / (square * square.sqrt())).min(one)
        }
        Curve::Square => {
            (least, most) = (nearest.square(), first.max(last));
            zero
        }
        Curve::Reciprocal => {
            (least, most) = (last, zero.if_less(nearest, first, infinite));
            first.square().max(last.square()).square() * 6.0
        }
    };
    let (per_step, rounding) = (one / step, size * ROUNDING + TINY);
    Relaxed {
        value,
        slope: (right - left) * per_step * 0.5,
        bend: ((right - value) + (left - value)) * per_step.square() * 0.5,
        remainder: third * radius * radius.square() * ((1.0 + ROUNDING) / 24.0) + rounding,
        low: least - rounding,
        high: most + rounding,
    }
}

/// The chord, with the exact deviation from it, which is greatest at an end or at a kink.
#[inline(always)]
pub fn clamp<N: Number>(bounds: Interval, low: N, high: N) -> Relaxed<N> {
    let (floor, ceiling, middle) = (low.constant(bounds.low), low.constant(bounds.high), (low + high) * 0.5);
    let (first, last) = (low.clamp(floor, ceiling), high.clamp(floor, ceiling));
    let slope = (last - first) / (high - low + TINY);
    let mut least = first - slope * (low - middle);
    let mut most = least;
    for x in [floor.clamp(low, high), ceiling.clamp(low, high), high] {
        let deviation = x.clamp(floor, ceiling) - slope * (x - middle);
        (least, most) = (least.min(deviation), most.max(deviation));
    }
    let rounding = (first.abs() + last.abs() + slope * middle.abs()) * ROUNDING;
    let (value, remainder) = ((least + most) * 0.5, (most - least) * 0.5 + rounding);
    Relaxed { value, slope, bend: low.constant(0.0), remainder, low: first, high: last }
}

/// The least and the greatest of the entries at the whole numbers in a range, or bounds on them.
#[inline(always)]
pub fn look_up<N: Number>(entries: &Arc<[f64]>, variation: &Arc<[f64]>, low: N, high: N) -> [N; 2] {
    let (first, last) = (-(-low).floor(), high.floor());
    let middle = (first.look_up(entries) + last.look_up(entries)) * 0.5;
    let radius =
        (last.look_up(variation) - first.look_up(variation)).abs() * (0.5 + ROUNDING) + middle.abs() * ROUNDING;
    [middle - radius, middle + radius]
}
