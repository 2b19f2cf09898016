//! Numbers as people read them.

use costate_plants::{Interval, significant};

use crate::Named;

/// A number to four significant digits.
pub fn short(value: f64) -> String {
    rounded(value, 4)
}

fn rounded(value: f64, digits: usize) -> String {
    let rounded = significant(value, digits) + 0.0;
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// An interval to four significant digits, or as many more as tell its ends apart.
pub fn range(Interval { low, high }: Interval) -> String {
    if high - low < 0.02 * low.abs() && low < high {
        return format!("[{}, {}]", low as f32, high as f32);
    }
    format!("[{}, {}]", short(low), short(high))
}

/// A share in per cent, to two significant digits or to the nearest whole.
pub fn percent(share: f64) -> String {
    let decimals = (1.0 - (100.0 * share.abs()).log10().floor()).clamp(0.0, 3.0);
    format!("{:.*} %", if share == 0.0 { 0 } else { decimals as usize }, 100.0 * share)
}

/// The largest factor, either way, at which a margin is looked for.
pub const LARGEST_FACTOR: f64 = 10.0;

/// The factors that a loop stands. An end at [`LARGEST_FACTOR`] was not found, and says so.
pub fn factors(Interval { low, high }: Interval) -> String {
    let [below, above] =
        [(1.0 / low, "below "), (high, "above ")].map(|(end, word)| if end >= LARGEST_FACTOR { word } else { "" });
    format!("{below}×{} to {above}×{high}", short((low * 100.0).round() / 100.0))
}

/// Values under their names, to five significant digits.
pub fn assignments(values: &[Named<f64>]) -> String {
    values.iter().map(assignment).collect::<Vec<_>>().join(", ")
}

fn assignment(Named { name, value }: &Named<f64>) -> String {
    format!("`{name}` = {}", rounded(*value, 5))
}

/// A mean cost, which is infinite if a run was lost, and not a number if there were no runs.
pub fn mean_cost(cost: f64) -> String {
    if cost.is_finite() { short(cost) } else { (if cost.is_nan() { "none" } else { "fails" }).to_owned() }
}
