//! Inputs and outputs at equal steps, from any number of logs.

use std::ops::Range;

use costate_plants::Interval;

use crate::grid::{self, Clock};
use crate::log::{Log, LogError, LogFault, MAX_ROWS, Repair, Repairs};
use crate::series::Series;
use crate::{angles, screening};

/// A gap of more than this many of a log's steps ends a run, as the inputs during it are not known.
const LONGEST_GAP: f64 = 4.5;
/// A step of up to this many is jitter, and no gap.
const SHORTEST_GAP: f64 = 1.75;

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
    /// Per output that is an angle, the range in which the logs wrap it. Here it is continuous.
    pub turns: Vec<Option<Interval>>,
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
    ///
    /// Error codes and spikes are left out, and outputs that visibly wrap are made continuous.
    pub fn new(logs: &[Log], inputs: &[String], outputs: &[String], sampling: Sampling) -> Result<Self, LogError> {
        Self::with_angles(logs, [inputs, outputs], sampling, &[])
    }

    /// Like [`Record::new`], and takes the outputs named in `angles` to wrap even if the logs do not show it.
    pub fn with_angles(
        logs: &[Log],
        [inputs, outputs]: [&[String]; 2],
        sampling: Sampling,
        angles: &[String],
    ) -> Result<Self, LogError> {
        let told = logs.iter().filter(|log| log.time_unit.is_some()).max_by_key(|log| log.time.len());
        let mut record = Self::empty(inputs, outputs, sampling.time_unit.or(told.and_then(|log| log.time_unit)));
        let mut clocks = Vec::new();
        for log in logs {
            record.repairs.extend(log.repairs.iter().cloned());
            clocks.push(Clock::new(log, record.time_unit, &mut Repairs { log: &log.name, made: &mut record.repairs })?);
        }
        let longest = logs.iter().zip(&clocks).max_by_key(|(log, _)| log.time.len());
        record.dt = sampling.dt.or(longest.map(|(_, clock)| clock.step)).unwrap_or(1.0);
        for ((log, logged), clock) in record.screened(logs, angles).iter().zip(logs).zip(clocks) {
            let places = clock.places(log, record.dt, &mut Repairs { log: &log.name, made: &mut record.repairs })?;
            for rows in record.unbroken(log, &places, clock.step / record.dt)? {
                record.append([log, logged], &places, rows, usize::MAX)?;
            }
        }
        Ok(record)
    }

    /// The logs without error codes and spikes, and with continuous angles.
    fn screened(&mut self, logs: &[Log], declared: &[String]) -> Vec<Log> {
        let (mut screened, names) = (logs.to_vec(), [&self.input_names[..], &self.output_names]);
        for (log, Log { name, .. }) in screened.iter_mut().zip(logs) {
            let repairs = &mut Repairs { log: name, made: &mut self.repairs };
            screening::remove_codes(log, &names.concat(), usize::MAX, repairs);
        }
        for (name, turn) in self.output_names.iter().zip(&mut self.turns) {
            let columns: Vec<_> = screened.iter().filter_map(|log| log.column(name)).collect();
            *turn = angles::wrapping(&columns, declared.contains(name));
            let first = columns.into_iter().flatten().copied().find(|value| !value.is_nan());
            let Some((range, first)) = turn.zip(first) else { continue };
            let unit = if range.high > 7.0 { "degrees" } else { "radians" };
            for log in &mut screened {
                let action = format!("took `{name}` for an angle in {unit} that wraps after a full turn");
                Repairs { log: &log.name, made: &mut self.repairs }.note(&action, None);
                angles::unwrap(log.column_mut(name), range, first);
            }
        }
        for (log, Log { name, .. }) in screened.iter_mut().zip(logs) {
            screening::remove_spikes(log, names, &mut Repairs { log: name, made: &mut self.repairs });
        }
        screened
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
        let (mut repairs, mut screened) = (Repairs { log: &log.name, made: &mut record.repairs }, log.clone());
        screening::remove_codes(&mut screened, inputs, usize::MAX, &mut repairs);
        screening::remove_codes(&mut screened, outputs, warmup, &mut repairs);
        let clock = Clock::new(log, sampling.time_unit, &mut repairs)?;
        record.dt = sampling.dt.unwrap_or(clock.step);
        let places = clock.places(log, record.dt, &mut repairs)?;
        for row in
            (1..places.len()).filter(|&row| places[row] - places[row - 1] > SHORTEST_GAP * clock.step / record.dt)
        {
            repairs.note("held the inputs over a gap in time", Some(log.lines[row]));
        }
        record.append([&screened, log], &places, 0..places.len(), warmup)?;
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
            turns: vec![None; outputs.len()],
            runs: Vec::new(),
            repairs: Vec::new(),
        }
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.runs.last().map_or(0, |run| run.end)
    }

    /// The run that a row lies in.
    pub(crate) fn run_of(&self, row: usize) -> &Range<usize> {
        &self.runs[self.runs.partition_point(|run| run.end <= row)]
    }

    /// The same rows with other inputs.
    pub(crate) fn with_inputs(&self, inputs: Series) -> Self {
        let (outputs, turns, runs) = (self.outputs.clone(), self.turns.clone(), self.runs.clone());
        let empty = Self::empty(&self.input_names, &self.output_names, self.time_unit);
        Self { dt: self.dt, inputs, outputs, turns, runs, ..empty }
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
        Self { dt: self.dt * factor as f64, outputs, runs, ..self.with_inputs(inputs) }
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

    /// Adds rows of a screened log as a run, with the outputs of those before row `seen`. `logged` is as it was read.
    fn append(
        &mut self,
        [log, logged]: [&Log; 2],
        places: &[f64],
        rows: Range<usize>,
        seen: usize,
    ) -> Result<(), LogError> {
        let (first, places) = (self.rows(), &places[rows.clone()]);
        let length = grid::length(log, places)?;
        if first + length > MAX_ROWS {
            return Err(log.error(LogFault::TooLarge(format!("{MAX_ROWS} rows, with the logs before it"))));
        }
        let mut repairs = Repairs { log: &log.name, made: &mut self.repairs };
        let mut note_empty = |name: &str, count: usize, action: String| {
            let values = logged.column(name).unwrap_or_default().iter().skip(rows.start).take(count);
            let empty = values.zip(&log.lines[rows.start..]).filter(|(value, _)| value.is_nan());
            empty.for_each(|(_, &line)| repairs.note(&action, Some(line)));
        };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for name in &self.input_names {
            let column = input(log, name)?;
            note_empty(name, rows.len(), format!("held `{name}` over an empty cell"));
            let mut values = column[rows.clone()].to_vec();
            let known = |value: &&f64| !value.is_nan();
            values[0] =
                *column[..=rows.start].iter().rfind(known).or_else(|| column.iter().find(known)).unwrap_or(&0.0);
            inputs.push(grid::held(places, &values, length));
        }
        for name in &self.output_names {
            let mut values = log.column(name).map_or_else(Vec::new, |all| all[rows.start..rows.end.min(seen)].to_vec());
            note_empty(name, values.len(), format!("did without `{name}` where its cell is empty"));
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
