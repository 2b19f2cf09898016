//! Curved functions, as broken lines through tables of sixteen-bit entries.

use std::f64::consts::TAU;

use costate_autodiff::{Number, SQUASH_LIMIT};
use costate_fixed::{Bounds, FRACTION_BITS, Operation, Place};
use costate_plants::Interval;

use super::arithmetic::{Counted, Precision, power_above};
use super::builder::Builder;
use crate::affine::Affine;

/// Positions from one entry to the next.
const SEGMENT: f64 = (1 << FRACTION_BITS) as f64;
const LARGEST_ENTRY: f64 = i16::MAX as f64;
/// Entries per unit of the activation's argument. The broken line is then within 2.4·10⁻⁵ of the curve.
const SQUASH_ENTRIES: f64 = 64.0;
/// The sine has two to this power of segments in a turn, and is within 2·10⁻⁵.
const SINE_BITS: u8 = 9;
/// The most segments of any other function.
const MOST_SEGMENTS: f64 = 256.0;

impl Builder {
    /// The broken line through `function`, at a position that is never negative.
    fn interpolated(&mut self, position: Place, function: impl Fn(f64) -> f64) -> Place {
        let segments = (self.bounds(position).high >> FRACTION_BITS) + 1;
        let table = self.table((0..=segments).map(|entry| function(entry.into()).round() as i32).collect());
        self.add(Operation::Interpolate { table, position })
    }

    /// The networks' activation, in sixteen bits.
    pub fn squash(&mut self, number: &Affine, precision: Precision) -> Affine {
        let (unit, last) = (1.0 / (SQUASH_ENTRIES * SEGMENT), (SQUASH_LIMIT * SQUASH_ENTRIES * SEGMENT).round());
        // Half a count makes the shift round to the nearest.
        let sum = self.counted(&Affine::constant(0.5 * unit).plus(number, 1.0), precision);
        let signed = match sum.unit < unit {
            true => self.times(sum.place, sum.unit / unit),
            false => self.converted(sum, unit, Bounds { low: -last as i32, high: last as i32 }),
        };
        let magnitude = self.add(Operation::Abs(signed));
        let (position, zero) = (self.clamp(magnitude, 0.0, last), self.constant(0.0));
        let entry = |entry: i32| ((f64::from(entry) / SQUASH_ENTRIES).squash() * (LARGEST_ENTRY + 1.0)).round() as i32;
        let table = self.table((0..=(last / SEGMENT) as i32 + 1).map(|at| entry(at).min(i16::MAX.into())).collect());
        let line = self.add(Operation::Interpolate { table, position });
        let rounded = self.sum(0.5 * SEGMENT, [(line, 1.0)]);
        let level = self.times(rounded, SEGMENT.recip());
        let negated = self.sum(0.0, [(level, -1.0)]);
        Affine::term(self.add(Operation::IfLess([signed, zero, negated, level])) as usize, 1.0 / (LARGEST_ENTRY + 1.0))
    }

    /// `sin(number + phase)`.
    pub fn sine(&mut self, number: &Affine, phase: f64, precision: Precision) -> Affine {
        let segments = f64::from(SINE_BITS).exp2();
        let turned = Affine::constant(0.5).plus(&Affine::constant(phase).plus(number, 1.0), segments * SEGMENT / TAU);
        let Counted { place, unit } = self.counted(&turned, precision);
        let whole = self.times(place, unit);
        let position = self.add(Operation::LowBits(whole, SINE_BITS + FRACTION_BITS));
        let line = self.interpolated(position, |entry| LARGEST_ENTRY * (entry * TAU / segments).sin());
        Affine::term(line as usize, 1.0 / (LARGEST_ENTRY * SEGMENT))
    }

    /// A function that rises or falls throughout `domain`, within which its argument is held.
    pub fn tabulated(&mut self, number: Counted, domain: Interval, function: impl Fn(f64) -> f64) -> Affine {
        if domain.low >= domain.high {
            return Affine::constant(function(domain.low));
        }
        let unit = power_above(2.0 * domain.radius() / (MOST_SEGMENTS * SEGMENT));
        let last = (2.0 * domain.radius() / unit).floor();
        let along = self.counted(&Affine::constant(-domain.low).plus(&number.into(), 1.0), Precision::Fine);
        let position = self.converted(along, unit, Bounds { low: 0, high: last as i32 });
        let at = |entry: f64| function(domain.low + entry * SEGMENT * unit);
        let [first, end] = [0.0, (last / SEGMENT).floor() + 1.0].map(at);
        let (middle, worth) = (0.5 * (first + end), power_above(0.5 * (end - first).abs() / LARGEST_ENTRY));
        let line = self.interpolated(position, |entry| (at(entry) - middle) / worth);
        Affine { constant: middle, ..Affine::term(line as usize, worth / SEGMENT) }
    }

    /// The entry of an array at an index, which is rounded down and held within it.
    pub fn entry(&mut self, index: Counted, array: &[f64]) -> Affine {
        let largest = array.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
        let unit = if largest > 0.0 { power_above(largest / f64::from(1 << 24)) } else { 1.0 };
        let whole = self.floor(index);
        let index = self.converted(whole, 1.0, Bounds { low: 0, high: array.len() as i32 - 1 });
        let table = self.table(array.iter().map(|entry| (entry / unit).round() as i32).collect());
        Affine::term(self.add(Operation::Entry { table, index }) as usize, unit)
    }

    pub fn floor(&mut self, number: Counted) -> Counted {
        Counted { place: self.times(number.place, number.unit.min(1.0)), unit: number.unit.max(1.0) }
    }
}
