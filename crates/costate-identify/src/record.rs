//! Inputs and outputs at equal steps, from any number of logs.

use std::ops::Range;

use crate::grid::{self, Clock};
use crate::log::{Log, LogError, LogFault, MAX_ROWS, Repair, Repairs};

/// A gap of more than this many of a log's steps ends a run, as the inputs during it are not known.
const LONGEST_GAP: f64 = 4.5;
/// A step of up to this many is jitter, and no gap.
const SHORTEST_GAP: f64 = 1.75;

/// Rows of equal width.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    width: usize,
    values: Vec<f64>,
}

impl Series {
    /// Rows of this width, one after another.
    pub fn new(width: usize, values: Vec<f64>) -> Self {
        assert!(values.len().is_multiple_of(width), "the last row is incomplete");
        Self { width, values }
    }

    /// How many values a row has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// One column, from the first row to the last.
    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().skip(column).step_by(self.width).copied()
    }

    /// Adds rows that are given by columns.
    pub(crate) fn append(&mut self, columns: &[Vec<f64>]) {
        let rows = columns.first().map_or(0, Vec::len);
        self.values.extend((0..rows).flat_map(|row| columns.iter().map(move |column| column[row])));
    }
}

/// What a plant was given and what it did. An input acts from its own row until the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The time from one row to the next.
    pub dt: f64,
    /// The seconds in the unit of time, if the logs tell.
    pub time_unit: Option<f64>,
    /// The inputs' names.
    pub input_names: Vec<String>,
    /// The outputs' names.
    pub output_names: Vec<String>,
    /// The inputs, all finite.
    pub inputs: Series,
    /// The outputs; NaN where nothing was measured.
    pub outputs: Series,
    /// The stretches of rows that follow one another without a break.
    pub runs: Vec<Range<usize>>,
    /// What was done to the logs.
    pub repairs: Vec<Repair>,
}

/// The steps that logs are brought to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampling {
    /// The sample time. By default, that of the longest log.
    pub dt: Option<f64>,
    /// The seconds in the unit of time. By default, those of the longest log that tells.
    pub time_unit: Option<f64>,
}

impl Record {
    /// Brings logs to one sample time. Jitter is evened out, short gaps are bridged, and long ones end a run.
    pub fn new(logs: &[Log], inputs: &[String], outputs: &[String], sampling: Sampling) -> Result<Self, LogError> {
        let told = logs.iter().filter(|log| log.time_unit.is_some()).max_by_key(|log| log.time.len());
        let mut record = Self::empty(inputs, outputs, sampling.time_unit.or(told.and_then(|log| log.time_unit)));
        let mut clocks = Vec::new();
        for log in logs {
            record.repairs.extend(log.repairs.iter().cloned());
            clocks.push(Clock::new(log, record.time_unit, &mut Repairs { log: &log.name, made: &mut record.repairs })?);
        }
        let longest = logs.iter().zip(&clocks).max_by_key(|(log, _)| log.time.len());
        record.dt = sampling.dt.or(longest.map(|(_, clock)| clock.step)).unwrap_or(1.0);
        for (log, clock) in logs.iter().zip(clocks) {
            let places = clock.places(log, record.dt, &mut Repairs { log: &log.name, made: &mut record.repairs })?;
            for rows in record.unbroken(log, &places, clock.step / record.dt)? {
                record.append(log, &places, rows, usize::MAX)?;
            }
        }
        Ok(record)
    }

    /// One log as a single run with the outputs of its first rows only, and the place of each of its rows in that.
    pub(crate) fn for_prediction(
        log: &Log,
        [inputs, outputs]: [&[String]; 2],
        sampling: Sampling,
        warmup: usize,
    ) -> Result<(Self, Vec<f64>), LogError> {
        let mut record = Self::empty(inputs, outputs, sampling.time_unit);
        record.repairs.clone_from(&log.repairs);
        let mut repairs = Repairs { log: &log.name, made: &mut record.repairs };
        let clock = Clock::new(log, sampling.time_unit, &mut repairs)?;
        record.dt = sampling.dt.unwrap_or(clock.step);
        let places = clock.places(log, record.dt, &mut repairs)?;
        for row in
            (1..places.len()).filter(|&row| places[row] - places[row - 1] > SHORTEST_GAP * clock.step / record.dt)
        {
            repairs.note("held the inputs over a gap in time", Some(log.lines[row]));
        }
        record.append(log, &places, 0..places.len(), warmup)?;
        Ok((record, places))
    }

    fn empty(inputs: &[String], outputs: &[String], time_unit: Option<f64>) -> Self {
        Self {
            dt: 1.0,
            time_unit,
            input_names: inputs.to_vec(),
            output_names: outputs.to_vec(),
            inputs: Series::new(inputs.len(), Vec::new()),
            outputs: Series::new(outputs.len(), Vec::new()),
            runs: Vec::new(),
            repairs: Vec::new(),
        }
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.runs.last().map_or(0, |run| run.end)
    }

    /// Every so many rows, with the inputs averaged between them.
    pub(crate) fn coarser(&self, factor: usize) -> Self {
        let (mut inputs, mut outputs, mut runs) = (Vec::new(), Vec::new(), Vec::<Range<usize>>::new());
        for run in &self.runs {
            for first in run.clone().step_by(factor) {
                let rows = first..run.end.min(first + factor);
                let mean = |input| rows.clone().map(|row| self.inputs.row(row)[input]).sum::<f64>() / rows.len() as f64;
                inputs.extend((0..self.inputs.width()).map(mean));
                let known = |output| rows.clone().map(|row| self.outputs.row(row)[output]).find(|y: &f64| !y.is_nan());
                outputs.extend((0..self.outputs.width()).map(|output| known(output).unwrap_or(f64::NAN)));
            }
            let start = runs.last().map_or(0, |last| last.end);
            runs.push(start..start + run.len().div_ceil(factor));
        }
        let (inputs, outputs) = (Series::new(self.inputs.width(), inputs), Series::new(self.outputs.width(), outputs));
        let (input_names, output_names) = (self.input_names.clone(), self.output_names.clone());
        let dt = self.dt * factor as f64;
        Self { dt, time_unit: self.time_unit, input_names, output_names, inputs, outputs, runs, repairs: Vec::new() }
    }

    /// The stretches of a log's rows in which the inputs are known, given its usual step in places.
    fn unbroken(&mut self, log: &Log, places: &[f64], step: f64) -> Result<Vec<Range<usize>>, LogError> {
        let inputs: Vec<&[f64]> = self.input_names.iter().map(|name| input(log, name)).collect::<Result<_, _>>()?;
        // A column that is mostly empty is logged when it changes; in any other, an empty cell is a lost value.
        let dense = |column: &&[f64]| 2 * column.iter().filter(|value| value.is_nan()).count() < column.len();
        let inputs: Vec<&[f64]> = inputs.into_iter().filter(dense).collect();
        let mut repairs = Repairs { log: &log.name, made: &mut self.repairs };
        let mut stretches: Vec<Range<usize>> = Vec::new();
        for row in (0..places.len()).filter(|&row| inputs.iter().all(|column| !column[row].is_nan())) {
            let gap = stretches.last().map(|last| places[row] - places[last.end - 1]);
            match (stretches.last_mut(), gap) {
                (Some(last), Some(gap)) if gap <= LONGEST_GAP * step.max(1.0) => {
                    if row == last.end && gap > SHORTEST_GAP * step {
                        repairs.note("held the inputs over a short gap in time", Some(log.lines[row]));
                    }
                    last.end = row + 1;
                }
                _ => {
                    if row > 0 {
                        repairs.note("began a new run after a gap in the time or the inputs", Some(log.lines[row]));
                    }
                    stretches.push(row..row + 1);
                }
            }
        }
        if let Some(&line) = log.lines.get(stretches.last().map_or(0, |last| last.end)) {
            repairs.note("left out the last rows, which lack an input", Some(line));
        }
        Ok(stretches)
    }

    /// Adds rows of a log as a run, with the outputs of those before row `seen`.
    fn append(&mut self, log: &Log, places: &[f64], rows: Range<usize>, seen: usize) -> Result<(), LogError> {
        let (first, places) = (self.rows(), &places[rows.clone()]);
        let length = grid::length(log, places)?;
        if first + length > MAX_ROWS {
            return Err(log.error(LogFault::TooLarge(format!("{MAX_ROWS} rows, with the logs before it"))));
        }
        let mut repairs = Repairs { log: &log.name, made: &mut self.repairs };
        let mut note_empty = |values: &[f64], action: String| {
            let empty = values.iter().zip(&log.lines[rows.start..]).filter(|(value, _)| value.is_nan());
            empty.for_each(|(_, &line)| repairs.note(&action, Some(line)));
        };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for name in &self.input_names {
            let column = input(log, name)?;
            note_empty(&column[rows.clone()], format!("held `{name}` over an empty cell"));
            let mut values = column[rows.clone()].to_vec();
            let known = |value: &&f64| !value.is_nan();
            values[0] =
                *column[..=rows.start].iter().rfind(known).or_else(|| column.iter().find(known)).unwrap_or(&0.0);
            inputs.push(grid::held(places, &values, length));
        }
        for name in &self.output_names {
            let mut values = log.column(name).map_or_else(Vec::new, |all| all[rows.start..rows.end.min(seen)].to_vec());
            note_empty(&values, format!("did without `{name}` where its cell is empty"));
            values.resize(rows.len(), f64::NAN);
            outputs.push(grid::sampled(places, &values, length));
        }
        self.inputs.append(&inputs);
        self.outputs.append(&outputs);
        self.runs.push(first..first + length);
        Ok(())
    }
}

/// An input's column, which must hold a number.
fn input<'a>(log: &'a Log, name: &str) -> Result<&'a [f64], LogError> {
    let column = log.column(name).filter(|values| values.iter().any(|value| !value.is_nan()));
    column.ok_or_else(|| log.error(LogFault::EmptyColumn(name.to_owned())))
}
