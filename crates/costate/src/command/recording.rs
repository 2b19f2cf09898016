//! References played from a CSV file.

use std::path::Path;

use costate::identify::{Column, Columns, Log, LogFault, TimeColumn};
use costate::{Problem, Reference};

use super::{Stop, announce};

/// A sample that rounding puts this many steps after a step's time still counts for that step.
const SLACK: f64 = 1e-6;

pub struct Recording {
    tracks: Vec<Track>,
    /// How many steps it covers.
    pub steps: usize,
}

struct Track {
    /// Steps since the first row, and the value then. It is not empty.
    samples: Vec<(f64, f64)>,
    /// Between samples, a reference that moves is interpolated, and one that stays is held.
    moves: bool,
}

impl Recording {
    /// Reads a column per reference. Without a column for the time, each row is a step.
    pub fn read(path: &Path, problem: &Problem) -> Result<Self, Stop> {
        let refusal = |cause: String| Stop::Arguments(format!("{}: {cause}", path.display()));
        if problem.references.is_empty() {
            return Err(refusal("the problem has no `[references]` to play".to_owned()));
        }
        let required: Vec<_> = problem.references.iter().map(|reference| Column::named(&reference.name)).collect();
        let columns = Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() };
        let log = Log::read_or_count(path, &columns, Some(problem.dt));
        let log = log.map_err(|error| match error.fault {
            LogFault::NoColumn { name, found, .. } => {
                refusal(format!("no column is called `{name}`; the header has `{}`", found.join("`, `")))
            }
            LogFault::NoHeader { name, .. } => refusal(format!("it needs a header with a column called `{name}`")),
            fault => refusal(fault.to_string()),
        })?;
        announce(&log.repairs);
        if is_in_another_unit(&log, problem) {
            let (header, remedy) =
                (&log.time_header, "give the time in the unit of `dt`, and take the unit out of the header");
            return Err(refusal(format!("`{header}` seems to count in another unit than the problem does; {remedy}")));
        }

        let position = |row: usize| (log.time[row] - log.time[0]) / problem.dt;
        let track = |(reference, values): (&Reference, &Vec<f64>)| {
            let filled = values.iter().enumerate().filter(|(_, value)| value.is_finite());
            let samples: Vec<_> = filled.map(|(row, &value)| (position(row), value)).collect();
            if samples.is_empty() {
                return Err(refusal(LogFault::EmptyColumn(reference.name.clone()).to_string()));
            }
            Ok(Track { samples, moves: reference.moves })
        };
        let tracks = problem.references.iter().zip(&log.values).map(track).collect::<Result<_, _>>()?;
        Ok(Self { tracks, steps: (position(log.values[0].len() - 1) + SLACK + 1.0) as usize })
    }

    /// The references at a step. Before its first sample and after its last, each is held.
    pub fn at(&self, step: usize) -> Vec<f64> {
        let now = step as f64;
        let value = |Track { samples, moves }: &Track| {
            let next = samples.partition_point(|&(at, _)| at <= now + SLACK);
            let (since, held) = samples[next.saturating_sub(1)];
            match samples.get(next) {
                Some(&(until, coming)) if *moves && since < now => {
                    held + (coming - held) * (now - since) / (until - since)
                }
                _ => held,
            }
        };
        self.tracks.iter().map(value).collect()
    }
}

/// A problem does not name its unit of time. It is not the log's if the log is nearer a horizon long in seconds.
fn is_in_another_unit(log: &Log, problem: &Problem) -> bool {
    let horizons = (log.time[log.time.len() - 1] - log.time[0]) / (problem.dt * problem.horizon as f64);
    log.time_unit.is_some_and(|seconds| (horizons * seconds).ln().abs() < horizons.ln().abs())
}
