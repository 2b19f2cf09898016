//! Summaries of samples. Those of an empty one are zero.

use std::f64::consts::PI;

use costate_autodiff::Number;
use costate_plants::Interval;

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

pub fn root_mean_square(values: impl IntoIterator<Item = f64>) -> f64 {
    mean(values.into_iter().map(Number::square)).sqrt()
}

pub fn deviation(values: impl IntoIterator<Item = f64> + Clone) -> f64 {
    let centre = mean(values.clone());
    root_mean_square(values.into_iter().map(|value| value - centre))
}

/// The value that this share of them lie below.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// From the least to the largest.
pub fn span(values: impl IntoIterator<Item = f64>) -> Interval {
    let points = values.into_iter().map(|value| Interval::new(value, value));
    points.reduce(|a, b| Interval::new(a.low.min(b.low), a.high.max(b.high))).unwrap_or(Interval::new(0.0, 0.0))
}

/// The shortest arc that holds all these angles. Its middle lies within half a turn of zero.
pub fn arc(angles: impl IntoIterator<Item = f64>) -> Interval {
    let mut angles: Vec<f64> = angles.into_iter().map(Number::wrap).collect();
    angles.sort_by(f64::total_cmp);
    angles.extend(angles.first().map(|first| first + 2.0 * PI));
    let Some(gap) = angles.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0]))) else { return span([]) };
    around((0.5 * (gap[0] + gap[1]) + PI).wrap(), PI - 0.5 * (gap[1] - gap[0]))
}

pub fn around(middle: f64, radius: f64) -> Interval {
    Interval::new(middle - radius, middle + radius)
}
