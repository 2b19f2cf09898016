//! What lies between a logged input and the plant: dead time and backlash.

use std::ops::Range;

use crate::{Record, Series};

/// The way from one logged input to the plant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Actuator {
    /// The rows by which the input acts late. At 0 it first shows in the next row, and at −1 in its own.
    pub delay: isize,
    /// How far the input must turn back before the plant feels it.
    pub backlash: f64,
}

/// How one input changes with a further parameter, row by row.
pub(crate) struct InputSlope {
    pub input: usize,
    pub values: Vec<f64>,
}

impl Actuator {
    /// Dead time alone.
    pub(crate) fn late(delay: isize) -> Self {
        Self { delay, backlash: 0.0 }
    }

    /// An input as the plant feels it. The first and the last value of a run stand for those beyond it.
    pub(crate) fn felt(self, record: &Record, input: usize) -> Vec<f64> {
        let mut felt = Vec::with_capacity(record.rows());
        for run in &record.runs {
            let (mut position, slack) = (record.inputs.row(run.start)[input], self.backlash / 2.0);
            felt.extend(run.clone().map(|row| {
                let command = record.inputs.row(row.saturating_add_signed(-self.delay).clamp(run.start, run.end - 1));
                position = position.clamp(command[input] - slack, command[input] + slack);
                position
            }));
        }
        felt
    }

    /// The slope of the felt input by its dead time, in units of so many rows.
    pub(crate) fn delay_slope(self, record: &Record, input: usize, rows: f64) -> InputSlope {
        let [sooner, later] = [-1, 1].map(|by| Self { delay: self.delay.saturating_add(by), ..self });
        difference([sooner, later], record, input, rows / 2.0)
    }

    /// The slope of the felt input by its backlash, in units of this size.
    pub(crate) fn backlash_slope(self, record: &Record, input: usize, size: f64) -> InputSlope {
        const NUDGE: f64 = 0.01;
        difference([self, Self { backlash: self.backlash + NUDGE * size, ..self }], record, input, 1.0 / NUDGE)
    }
}

fn difference(ends: [Actuator; 2], record: &Record, input: usize, factor: f64) -> InputSlope {
    let [from, to] = ends.map(|end| end.felt(record, input));
    InputSlope { input, values: from.iter().zip(to).map(|(from, to)| (to - from) * factor).collect() }
}

/// The record with its inputs as the plant feels them.
pub(crate) fn felt(record: &Record, actuators: &[Actuator]) -> Record {
    let columns: Vec<_> = actuators.iter().enumerate().map(|(input, actuator)| actuator.felt(record, input)).collect();
    record.with_inputs(Series::of_columns(&columns))
}

/// The longest dead time, in rows.
pub(crate) fn longest_delay(actuators: &[Actuator]) -> usize {
    actuators.iter().map(|actuator| actuator.delay.max(0).unsigned_abs()).max().unwrap_or(0)
}

/// The spans without the first rows of each run, which still answer inputs from before the log.
pub(crate) fn after_dead_time(record: &Record, spans: &[Range<usize>], rows: usize) -> Vec<Range<usize>> {
    let trimmed = |span: &Range<usize>| span.start.max(record.run_of(span.start).start.saturating_add(rows))..span.end;
    spans.iter().map(trimmed).filter(|span| span.len() > 1).collect()
}
