//! Real numbers as counts of a unit. Every product has two factors of sixteen bits, so nothing needs more than 32.
//!
//! A number is kept as an [`Affine`] combination of integer values for as long as possible, since scaling and adding
//! then cost nothing.

use costate_fixed::{Bounds, Operation, Place};
use costate_plants::Interval;

use super::builder::Builder;
use crate::affine::Affine;

/// The most counts of a sum of products, and of any value. The rest of 32 bits is room for rounding.
const PRODUCTS: f64 = (1 << 30) as f64;
const FULL: f64 = 1.75 * PRODUCTS;
/// The bits that [`Precision::Fine`] adds to a factor.
const FURTHER_BITS: u8 = 8;
/// A constant is met to this share of the values beside it.
const FINEST_CONSTANT: f64 = 1.0 / (1 << 22) as f64;

/// How many bits of each factor count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Sixteen.
    Coarse,
    /// Twenty-four, for three times the multiplications.
    Fine,
}

/// An integer value, and what one count of it is worth: a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Counted {
    pub place: Place,
    pub unit: f64,
}

impl From<Counted> for Affine {
    fn from(Counted { place, unit }: Counted) -> Self {
        Self::term(place as usize, unit)
    }
}

/// The least power of two that is not below `value`.
pub fn power_above(value: f64) -> f64 {
    value.max(f64::MIN_POSITIVE).log2().ceil().exp2()
}

/// The power of two that `value` is, but for rounding.
fn as_power(value: f64) -> Option<f64> {
    Some(value.abs().log2().round().exp2().copysign(value)).filter(|power| (value / power - 1.0).abs() < 1e-12)
}

/// The coarsest unit that meets a constant among values of this size.
fn unit_for(constant: f64, size: f64) -> f64 {
    let mut unit = if constant == 0.0 { f64::INFINITY } else { power_above(constant.abs()) };
    while unit > FINEST_CONSTANT * size && constant % unit != 0.0 && unit.is_finite() {
        unit /= 2.0;
    }
    unit
}

pub fn size(range: Interval) -> f64 {
    range.low.abs().max(range.high.abs())
}

impl Builder {
    /// All that a number can be.
    pub fn range(&self, number: &Affine) -> Interval {
        number.terms.iter().fold(Interval::new(number.constant, number.constant), |sum, &(term, factor)| {
            let Bounds { low, high } = self.bounds(term as Place);
            let [one, other] = [low, high].map(|end| f64::from(end) * factor);
            Interval::new(sum.low + one.min(other), sum.high + one.max(other))
        })
    }

    /// The sum of the terms' largest magnitudes.
    fn extent(&self, terms: &[(usize, f64)]) -> f64 {
        terms.iter().map(|&(term, factor)| self.bounds(term as Place).size() as f64 * factor.abs()).sum()
    }

    /// A number as one integer value.
    pub fn counted(&mut self, number: &Affine, precision: Precision) -> Counted {
        let (mut parts, mut leading, mut trailing) =
            (Affine::constant(number.constant), Affine::default(), Affine::default());
        for &(term, factor) in &number.terms {
            if let Some(value) = self.value(term as Place) {
                parts.constant += f64::from(value) * factor;
            } else if let Some(power) = as_power(factor) {
                parts = parts.plus(&Affine::term(term, power), 1.0);
            } else {
                let [high, low] = self.split(term as Place, precision);
                (leading, trailing) = (leading.plus(&high, factor), trailing.plus(&low, factor));
            }
        }
        let (products, left) = self.weighted(&leading);
        parts = parts.plus(&products, 1.0);
        if precision == Precision::Fine {
            parts = parts.plus(&self.weighted(&trailing.plus(&left, 1.0)).0, 1.0);
        }
        let extent = self.extent(&parts.terms) + parts.constant.abs();
        let finest = parts.terms.iter().fold(unit_for(parts.constant, extent), |unit, it| unit.min(it.1.abs()));
        let unit = if extent == 0.0 { 1.0 } else { finest.max(power_above(extent / FULL)) };
        let align = |(term, factor): (usize, f64)| match factor.abs() < unit {
            true => (self.times(term as Place, factor.abs() / unit), factor.signum()),
            false => (term as Place, factor / unit),
        };
        let terms: Vec<_> = parts.terms.into_iter().map(align).collect();
        Counted { place: self.sum(parts.constant / unit, terms), unit }
    }

    /// A combination of short values with its factors made whole, and what their rounding leaves out.
    fn weighted(&mut self, short: &Affine) -> (Affine, Affine) {
        if short.terms.is_empty() {
            return (short.clone(), Affine::default());
        }
        let unit = power_above(self.extent(&short.terms) / PRODUCTS);
        let place = self.sum(0.0, short.terms.iter().map(|&(term, factor)| (term as Place, factor / unit)));
        let left = short.terms.iter().map(|&(term, factor)| (term, factor - (factor / unit).round() * unit));
        (
            Affine { constant: short.constant, ..Counted { place, unit }.into() },
            Affine { constant: 0.0, terms: left.collect() },
        )
    }

    /// An integer value as a short one, and if the precision is fine, a second for what that misses. A value far from
    /// zero is measured from its middle, and any other keeps its zero.
    fn split(&mut self, place: Place, precision: Precision) -> [Affine; 2] {
        let [low, high] = [self.bounds(place).low, self.bounds(place).high].map(f64::from);
        let is_far = (low + high).abs() > 3.0 * (high - low) && !self.bounds(place).is_short();
        let middle = if is_far { (0.5 * (low + high)).round() } else { 0.0 };
        let step = power_above((high - middle).max(middle - low) / f64::from(i16::MAX)).max(1.0);
        // Half a step makes the shift round to the nearest.
        let (biased, bits) = (self.sum((0.5 * step).floor() - middle, [(place, 1.0)]), step.log2() as u8);
        let leading = Affine::term(self.add(Operation::Shift(biased, bits)) as usize, step);
        let mut trailing = Affine::default();
        if precision == Precision::Fine && bits > 0 {
            let (left, dropped) = (self.add(Operation::LowBits(biased, bits)), bits.saturating_sub(FURTHER_BITS));
            let kept = self.add(Operation::Shift(left, dropped));
            let centred = self.sum(-f64::from(bits - dropped - 1).exp2(), [(kept, 1.0)]);
            trailing = Affine::term(centred as usize, f64::from(dropped).exp2());
        }
        [Affine { constant: middle, ..leading }, trailing]
    }

    /// The product of two numbers that have one term each.
    pub fn product(&mut self, x: &Affine, y: &Affine, precision: Precision) -> Affine {
        let [[x_high, x_low], [y_high, y_low]] = [x, y].map(|number| match number.terms[..] {
            [(term, factor)] => {
                let [high, low] = self.split(term as Place, precision);
                [Affine::constant(number.constant).plus(&high, factor), Affine::default().plus(&low, factor)]
            }
            _ => [number.clone(), Affine::default()],
        });
        let mut total = Affine::default();
        for (x, y) in [(&x_high, &y_high), (&x_high, &y_low), (&x_low, &y_high)] {
            total = total.plus(y, x.constant).plus(&Affine { constant: 0.0, ..x.clone() }, y.constant);
            if let ([(x, one)], [(y, other)]) = (&x.terms[..], &y.terms[..]) {
                let place = self.add(Operation::Product([*x.min(y) as Place, *x.max(y) as Place]));
                total = total.plus(&Affine::term(place as usize, one * other), 1.0);
            }
        }
        total
    }

    /// The same number in as many counts as there is room for.
    fn stretched(&mut self, number: Counted) -> Counted {
        let power = power_above(self.bounds(number.place).size().max(1) as f64 / FULL).min(1.0);
        Counted { place: self.times(number.place, power.recip()), unit: number.unit * power }
    }

    /// The quotient, held within `±room` or a little more. A divisor of zero counts as one count.
    pub fn quotient(&mut self, dividend: Counted, divisor: Counted, room: f64, precision: Precision) -> Counted {
        let (divisor, room, zero) = (self.stretched(divisor), power_above(room), self.constant(0.0));
        let [above, below] = [dividend, divisor].map(|it| Counted { place: self.add(Operation::Abs(it.place)), ..it });
        let below = self.clamp(below.place, 1.0, f64::INFINITY);
        let above = self.converted(above, divisor.unit * room, Bounds { low: 0, high: self.bounds(below).high });
        let bits = if precision == Precision::Fine { 24 } else { 18 };
        let magnitude = self.add(Operation::Ratio([above, below], bits));
        let place = [dividend, divisor].into_iter().fold(magnitude, |place, signed| {
            let negated = self.sum(0.0, [(place, -1.0)]);
            self.add(Operation::IfLess([signed.place, zero, negated, place]))
        });
        Counted { place, unit: room / f64::from(bits).exp2() }
    }

    /// The square root; zero below zero.
    pub fn root(&mut self, number: Counted) -> Counted {
        let place = self.clamp(number.place, 0.0, f64::INFINITY);
        let Counted { place, unit } = self.stretched(Counted { place, ..number });
        let root = power_above(unit.sqrt());
        let place = self.times(place, unit / (root * root));
        Counted { place: self.add(Operation::Root(place)), unit: root }
    }

    /// Two numbers in one unit, and that unit. Each is a constant, or one term whose factor is a power of two.
    pub fn alike(&mut self, numbers: [&Affine; 2]) -> ([Place; 2], f64) {
        let largest = size(self.range(numbers[0])).max(size(self.range(numbers[1])));
        let [one, other] = numbers.map(|it| it.terms.first().map_or(unit_for(it.constant, 4.0 * largest), |it| it.1));
        let unit = if largest == 0.0 { 1.0 } else { one.min(other).max(power_above(largest / FULL)) };
        let places = numbers.map(|number| match number.terms.first() {
            Some(&(term, factor)) => self.times(term as Place, factor / unit),
            None => self.constant(number.constant / unit),
        });
        (places, unit)
    }

    /// The nearest count of another `unit`, held within `range`.
    pub fn converted(&mut self, number: Counted, unit: f64, range: Bounds) -> Place {
        let (power, [low, high]) = (number.unit / unit, [range.low, range.high].map(f64::from));
        let near = if power >= 1.0 {
            self.clamp(number.place, (low / power).floor(), (high / power).ceil())
        } else {
            self.sum((0.5 / power).min(0.125 * PRODUCTS), [(number.place, 1.0)])
        };
        let place = self.times(near, power.min(PRODUCTS));
        self.clamp(place, low, high)
    }
}
