//! Putting a log's rows on a grid of equal steps.

use costate_plants::significant;

use crate::log::{Log, LogError, LogFault, MAX_ROWS, Repairs};

/// A step within this share of a whole number of sample times counts as that number.
const JITTER: f64 = 0.25;
/// A log's sample time may differ from the expected one by this factor.
pub(crate) const MOST_RATIO: f64 = 300.0;

/// A log's time, in the unit of the model.
pub(crate) struct Clock {
    time: Vec<f64>,
    /// The usual step, to six digits.
    pub step: f64,
}

impl Clock {
    /// `unit` is the seconds in the model's unit of time, if that is known.
    pub fn new(log: &Log, unit: Option<f64>, repairs: &mut Repairs<'_>) -> Result<Self, LogError> {
        let factor = log.time_unit.zip(unit).map_or(1.0, |(own, wanted)| own / wanted);
        if factor != 1.0 {
            repairs.note(&format!("multiplied the time by {factor}, for its unit"), None);
        }
        let mut time: Vec<f64> = log.time.iter().map(|time| (time - log.time[0]) * factor).collect();
        let still = || log.error(LogFault::TimeStill(log.time_header.clone()));
        let ticks: Vec<f64> = time.chunk_by(|a, b| a == b).map(|rows| rows[0]).collect();
        let tick = usual_step(&ticks).ok_or_else(still)?;
        if ticks.len() * 10 < time.len() * 9 {
            repairs.note("spread out the rows that share a time, as the clock is coarser than the sampling", None);
            spread(&mut time, tick, ticks.len());
        }
        let step = usual_step(&time).ok_or_else(still)?;
        Ok(Self { time, step: significant(step, 6) })
    }

    /// Each row's place on a grid of steps `dt` that starts at the first row. Jitter is taken out.
    pub fn places(&self, log: &Log, dt: f64, repairs: &mut Repairs<'_>) -> Result<Vec<f64>, LogError> {
        if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&(self.step / dt)) {
            return Err(log.error(LogFault::OtherTimeScale { found: self.step, expected: dt }));
        }
        let steps = || self.time.windows(2).map(|pair| (pair[1] - pair[0]) / dt);
        let irregular = steps().filter(|&step| step != 0.0 && (step - step.round().max(1.0)).abs() > JITTER).count();
        let ratio = self.step / dt;
        if irregular * 20 > self.time.len() || (ratio / ratio.round() - 1.0).abs() > 0.005 {
            repairs.note(&format!("resampled steps of about {} to steps of {dt}", self.step), None);
            return Ok(self.time.iter().map(|time| (time - self.time[0]) / dt).collect());
        }
        if ratio > 1.5 {
            repairs.note(&format!("divided steps of {} into steps of {dt}", self.step), None);
        }
        let jitter = steps().map(|step| (step - step.round()).abs()).fold(0.0, f64::max) / ratio;
        if jitter > 1e-3 {
            repairs.note(&format!("evened out jitter of up to {:.1} % of a step", 100.0 * jitter), None);
        }
        // A row that is stamped late is followed by a short step, so what is rounded off is carried forward a little.
        let (mut places, mut carried) = (vec![0.0], 0.0);
        for (step, &line) in steps().zip(&log.lines[1..]) {
            let whole = if step == 0.0 { 0.0 } else { (step + carried).round().max(1.0) };
            carried = (step - whole).clamp(-0.45, 0.45);
            places.push(places[places.len() - 1] + whole);
            if step == 0.0 {
                repairs.note("kept the later of two rows with the same time", Some(line));
            }
        }
        Ok(places)
    }
}

/// The mean of the steps near the median.
fn usual_step(time: &[f64]) -> Option<f64> {
    let mut steps: Vec<f64> = time.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect();
    let middle = steps.len().checked_sub(1)? / 2;
    let median = *steps.select_nth_unstable_by(middle, f64::total_cmp).1;
    steps.retain(|step| (step / median - 1.0).abs() < 0.75);
    Some(steps.iter().sum::<f64>() / steps.len() as f64).filter(|step| step.is_normal())
}

/// Spaces the rows of each tick evenly over it. The first and the last tick may be incomplete.
fn spread(time: &mut [f64], tick: f64, ticks: usize) {
    let mut groups: Vec<&mut [f64]> = time.chunk_by_mut(|a, b| a == b).collect();
    let inner: usize = groups[1..ticks - 1].iter().map(|rows| rows.len()).sum();
    let usual = inner as f64 / (ticks - 2).max(1) as f64;
    for (index, rows) in groups.iter_mut().enumerate() {
        let count = rows.len() as f64;
        let slots = if index == 0 || index == ticks - 1 { usual.max(count) } else { count };
        let skipped = if index == 0 { slots - count } else { 0.0 };
        rows.iter_mut().enumerate().for_each(|(row, time)| *time += tick * (skipped + row as f64) / slots);
    }
}

/// Grid points from the first of these places to the last.
pub(crate) fn length(log: &Log, places: &[f64]) -> Result<usize, LogError> {
    let steps = (places[places.len() - 1] - places[0] - 1e-6).ceil();
    if steps < MAX_ROWS as f64 {
        Ok(steps as usize + 1)
    } else {
        Err(log.error(LogFault::TooLarge(format!("{MAX_ROWS} steps of the model"))))
    }
}

/// An input's mean over each step, when it is held from one value to the next. At least one value must be there.
pub(crate) fn held(places: &[f64], values: &[f64], length: usize) -> Vec<f64> {
    let mut known = places.iter().zip(values).filter(|(_, value)| !value.is_nan()).peekable();
    let mut level = known.peek().map_or(f64::NAN, |(_, value)| **value);
    let mean = |step: usize| {
        let (end, mut mean) = (places[0] + step as f64 + 1.0, level);
        while let Some((place, &value)) = known.next_if(|(place, _)| **place < end) {
            mean = if end - place >= 1.0 { value } else { mean + (value - level) * (end - place) };
            level = value;
        }
        mean
    };
    (0..length).map(mean).collect()
}

/// An output at the grid points that have a value within half a step, interpolated between neighbouring rows.
pub(crate) fn sampled(places: &[f64], values: &[f64], length: usize) -> Vec<f64> {
    let mut after = 0;
    let at = |step: usize| {
        let point = places[0] + step as f64;
        after += places[after..].iter().take_while(|&&place| place <= point).count();
        let (left, right) = (after - 1, after.min(places.len() - 1));
        let (behind, ahead) = (point - places[left], places[right] - point);
        let (distance, nearest) = if left == right || behind <= ahead { (behind, left) } else { (ahead, right) };
        let between = values[left] + (values[right] - values[left]) * behind / (behind + ahead);
        match distance {
            0.0 => values[nearest],
            ..=0.5 if between.is_finite() => between,
            ..=0.5 => values[nearest],
            _ => f64::NAN,
        }
    };
    (0..length).map(at).collect()
}
