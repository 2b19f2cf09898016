//! Logs of a step or two from rest.
//!
//! A few flat rows before a step do not show that a slow plant was at rest, yet without that its gain cannot be told
//! from its starting state. Whoever makes a step test knows it, so the rest is written into the record.

use std::ops::Range;

use crate::statistics::quantile;
use crate::{Record, Series};

/// The most steps of each input in a step test.
const MOST_STEPS: usize = 2;
/// A change below this share of an input's range is its noise, and one within this many rows of a step is part of that.
const STEP: f64 = 0.1;
const SAME_STEP: usize = 2;
/// Of the rows of rest that are added, only one in so many has outputs, since they bring no new reading.
const SPACING: usize = 16;

/// The rows at which an input steps.
fn steps(record: &Record, input: usize) -> Vec<usize> {
    let values = record.inputs.column(input);
    let width = values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min);
    let mut steps = Vec::new();
    for run in &record.runs {
        let mut level = record.inputs.row(run.start)[input];
        for row in run.clone() {
            let value = record.inputs.row(row)[input];
            if (value - level).abs() > STEP * width {
                level = value;
                steps.extend(steps.last().is_none_or(|last| row > last + SAME_STEP).then_some(row));
            }
        }
    }
    steps
}

/// The record with a long rest before each run that begins at rest, if it is that of a step test.
pub(crate) fn from_rest(record: &Record) -> Option<Record> {
    let steps: Vec<Vec<usize>> = (0..record.inputs.width()).map(|input| steps(record, input)).collect();
    if steps.is_empty() || steps.iter().any(|steps| !(1..=MOST_STEPS).contains(&steps.len())) {
        return None;
    }
    let (mut inputs, mut outputs, mut runs) = (Vec::new(), Vec::new(), Vec::<Range<usize>>::new());
    for run in &record.runs {
        let first = steps.iter().flatten().copied().filter(|step| run.contains(step)).min();
        let rest = first.and_then(|first| rest(record, run.start..first, run));
        let added = if rest.is_some() { run.len() / 2 } else { 0 };
        for row in 0..added {
            inputs.extend(record.inputs.row(run.start));
            outputs.extend(rest.iter().flatten().map(|&level| if row % SPACING == 0 { level } else { f64::NAN }));
        }
        inputs.extend(run.clone().flat_map(|row| record.inputs.row(row)));
        outputs.extend(run.clone().flat_map(|row| record.outputs.row(row)));
        let start = runs.last().map_or(0, |last| last.end);
        runs.push(start..start + added + run.len());
    }
    let outputs = Series::new(record.outputs.width(), outputs);
    Some(Record { outputs, runs, ..record.with_inputs(Series::new(record.inputs.width(), inputs)) })
}

/// The outputs' levels in the rows before a run's first step, unless one of them is moving.
fn rest(record: &Record, before: Range<usize>, run: &Range<usize>) -> Option<Vec<f64>> {
    let level = |output: usize| {
        let known = |rows: Range<usize>| -> Vec<f64> {
            rows.map(|row| record.outputs.row(row)[output]).filter(|value| !value.is_nan()).collect()
        };
        let (early, all) = (known(before.clone()), known(run.clone()));
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let bends: Vec<f64> = all.windows(3).map(|three| (three[0] - 2.0 * three[1] + three[2]).abs()).collect();
        // The upper quartile of a normal second difference is 2.8 standard deviations of the noise.
        let chance = 4.0 * (quantile(&bends, 0.75) / 2.8) * (4.0 / early.len() as f64).sqrt();
        let (first, second) = early.split_at(early.len() / 2);
        let moving = (mean(first) - mean(second)).abs() > chance + 0.005 * (quantile(&all, 1.0) - quantile(&all, 0.0));
        (!early.is_empty() && !moving).then(|| mean(&early))
    };
    (0..record.outputs.width()).map(level).collect()
}
