//! Readings that are not the plant's: error codes and spikes.

use std::ops::Range;

use crate::log::{Log, Repairs};
use crate::statistics::quantile;

/// What sensors and loggers write in place of a reading.
const CODES: [f64; 16] = [
    -127.0,
    -999.0,
    999.0,
    -999.9,
    999.9,
    -999.25,
    -9999.0,
    9999.0,
    -99999.0,
    99999.0,
    -32768.0,
    32767.0,
    65535.0,
    -2_147_483_648.0,
    2_147_483_647.0,
    4_294_967_295.0,
];
/// Instruments give overloads as numbers from this size on.
const OVERLOAD: f64 = 1e30;
/// The most rows of a spike, unless it stands still.
const LONGEST_SPIKE: usize = 3;
/// A spike's jumps are at least this many ordinary steps, and this share of the signal's range.
const STEPS: f64 = 10.0;
const SHARE: f64 = 0.05;
/// The steps on either side of a spike that must be small beside its jumps.
const NEIGHBOURS: usize = 4;

/// Empties the cells of these columns that hold an error code far from the other values, among the first `rows`.
pub(crate) fn remove_codes(log: &mut Log, names: &[String], rows: usize, repairs: &mut Repairs<'_>) {
    for (name, values) in log.names.iter().zip(&mut log.values).filter(|(name, _)| names.contains(name)) {
        let rows = rows.min(values.len());
        let is_code = |value: f64| CODES.contains(&value) || value.abs() >= OVERLOAD;
        let others = values[..rows].iter().copied().filter(|&value| !is_code(value));
        let (low, high) = (others.clone().fold(f64::NAN, f64::min), others.fold(f64::NAN, f64::max));
        // Where the other values never vary, the code is the signal's second level.
        let is_far = |value: f64| high > low && (low - value).max(value - high) > 0.5 * (high - low);
        for (value, &line) in values[..rows].iter_mut().zip(&log.lines) {
            if is_code(*value) && is_far(*value) {
                let code = if value.abs() < OVERLOAD { value.to_string() } else { "an overload".to_owned() };
                repairs.note(&format!("took {code} in `{name}` for an error code, and did without it"), Some(line));
                *value = f64::NAN;
            }
        }
    }
}

/// Empties the outputs' cells that jump away from their neighbours and straight back, unless an input has just stepped.
pub(crate) fn remove_spikes(log: &mut Log, [inputs, outputs]: [&[String]; 2], repairs: &mut Repairs<'_>) {
    let mut stepped = vec![false; log.lines.len() + 2];
    for values in inputs.iter().filter_map(|name| log.column(name)) {
        let steps: Vec<usize> = (1..values.len()).filter(|&row| (values[row] - values[row - 1]).abs() > 0.0).collect();
        if 2 * steps.len() < values.len() {
            steps.into_iter().for_each(|row| stepped[row..row + 2].fill(true));
        }
    }
    for (name, values) in log.names.iter().zip(&mut log.values).filter(|(name, _)| outputs.contains(name)) {
        let rows: Vec<usize> = (0..values.len()).filter(|&row| !values[row].is_nan()).collect();
        let known: Vec<f64> = rows.iter().map(|&row| values[row]).collect();
        for spike in spikes(&known, |at| stepped[rows[at]]) {
            for &row in &rows[spike] {
                repairs.note(&format!("did without a spike in `{name}`"), Some(log.lines[row]));
                values[row] = f64::NAN;
            }
        }
    }
}

/// `expected` says of a place that a jump there is no surprise.
fn spikes(values: &[f64], expected: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    if values.len() < 8 * NEIGHBOURS {
        return Vec::new();
    }
    let steps: Vec<f64> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let width = quantile(values, 0.9) - quantile(values, 0.1);
    let resolution = steps.iter().copied().filter(|&step| step > 0.0).fold(f64::INFINITY, f64::min);
    let least = (STEPS * quantile(&steps, 0.75).max(resolution)).max(SHARE * width);
    let is_spike = |Range { start, end }: Range<usize>, size: f64| {
        let (before, after) = (values[start - 1], values[end]);
        let around =
            [&steps[(start - 1).saturating_sub(NEIGHBOURS)..start - 1], &steps[end..steps.len().min(end + NEIGHBOURS)]];
        (after - before).abs() < 0.4 * size
            && values[start..end].iter().all(|value| (value - before).abs().min((value - after).abs()) > 0.5 * least)
            && STEPS * quantile(&around.concat(), 0.5) < size
    };
    let (mut found, mut start) = (Vec::new(), 1);
    while start + 1 < values.len() {
        let size = steps[start - 1];
        let mut end = None;
        if size > least {
            let still = values[start..].iter().take_while(|&&value| value == values[start]).count();
            let stuck = (size > 2.0 * width && 10 * still < values.len()).then_some(still);
            let lengths = (1..=LONGEST_SPIKE).chain(stuck).filter(|_| !expected(start) || size > 10.0 * width);
            end = lengths.map(|length| start + length).find(|&end| end < values.len() && is_spike(start..end, size));
        }
        found.extend(end.map(|end| start..end));
        start = end.unwrap_or(start) + 1;
    }
    // At either end there is only one neighbour to go by, so it takes a wild value.
    let last = values.len() - 1;
    let wild = |step: f64, next: f64| step > least.max(10.0 * width) && step > 10.0 * STEPS * next && width > 0.0;
    found.extend(wild(steps[0], steps[1]).then_some(0..1));
    found.extend(wild(steps[last - 1], steps[last - 2]).then_some(last..last + 1));
    found
}
