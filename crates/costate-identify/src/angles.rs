//! Outputs that start again after a full turn.

use std::f64::consts::TAU;

use costate_plants::Interval;

/// A full turn in radians and in degrees.
const TURNS: [f64; 2] = [TAU, 360.0];
/// By this share of a turn, noise may take a reading past the end of its range, or sampling keep it short of that.
const SLACK: f64 = 0.06;

/// The range in which a signal wraps: if it visibly does, or if it is `declared` an angle and fits one.
pub(crate) fn wrapping(columns: &[&[f64]], declared: bool) -> Option<Interval> {
    let values = || columns.iter().copied().flatten().copied().filter(|value| !value.is_nan());
    let (low, high) = (values().fold(f64::NAN, f64::min), values().fold(f64::NAN, f64::max));
    let steps = || values().zip(values().skip(1)).map(|(before, now)| (now - before).abs());
    let ranges = TURNS.into_iter().flat_map(|turn| [Interval::new(-turn / 2.0, turn / 2.0), Interval::new(0.0, turn)]);
    let holds = |range: &Interval| {
        let slack = SLACK * 2.0 * range.radius();
        low >= range.low - slack && high <= range.high + slack
    };
    let wraps = |range: &Interval| {
        let turn = 2.0 * range.radius();
        let count = |sizes: std::ops::Range<f64>| steps().filter(|step| sizes.contains(&(step / turn))).count();
        high - low > (1.0 - 2.0 * SLACK) * turn && count(0.75..2.0) > 10 * count(0.25..0.75)
    };
    ranges.clone().filter(holds).find(wraps).or_else(|| ranges.filter(holds).find(|_| declared))
}

/// Makes the values continuous, with the first as near `near` as whole turns can bring it.
pub(crate) fn unwrap(values: &mut [f64], range: Interval, mut near: f64) {
    let turn = 2.0 * range.radius();
    for value in values.iter_mut().filter(|value| !value.is_nan()) {
        *value += turn * ((near - *value) / turn).round();
        near = *value;
    }
}

/// The same angle within the range.
pub(crate) fn wrapped(value: f64, range: Interval) -> f64 {
    range.low + (value - range.low).rem_euclid(2.0 * range.radius())
}
