//! Estimating parameters: by simulation over ever longer windows, or by the innovation form.

use std::fmt;
use std::ops::Range;

use super::Equations;
use super::diagnosis::{is_white, stable_rows};
use super::precision::{ParameterEstimate, assess};
use super::rig::{Rig, with_gain};
use crate::black_box::linear_baseline;
use crate::error::{enough_rows, sized};
use crate::shooting::{Estimate, Stage, System};
use crate::spans::{excerpt, hold_back, split};
use crate::summary::Summary;
use crate::{FitError, Record, Repair, Validation};

/// The most parameters that one fit estimates.
pub const MAX_ESTIMATED: usize = 100;
/// The most states of the equations.
const MOST_STATES: usize = 100;
/// The rows on which the method is chosen. The estimate is then refined on all rows.
const SEARCH_ROWS: usize = 12_000;
/// If doubling the windows raises the misfit by this factor, the simulation has lost track of the log.
const LOST: f64 = 3.0;

/// What an estimate minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The error of free runs over windows of this many rows, each from a start that is estimated too.
    Simulation(usize),
    /// The error of a predictor that is corrected by the measurements through an estimated gain. Feedback and
    /// disturbances do not bias it, and it works on unstable plants.
    Innovations,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simulation(rows) => write!(formatter, "free runs of {rows} rows"),
            Self::Innovations => write!(formatter, "the innovation form, as the plant is unstable or disturbed"),
        }
    }
}

/// Estimated parameters, and the evidence for them.
#[derive(Clone, Debug)]
pub struct Estimation {
    /// The estimates from all rows, in the order asked for.
    pub parameters: Vec<ParameterEstimate>,
    /// How they were found.
    pub method: Method,
    /// The names of the outputs.
    pub outputs: Vec<String>,
    /// Free runs on rows held back, with estimates from the other rows.
    pub validation: Validation,
    /// What was done to the logs.
    pub repairs: Vec<Repair>,
}

pub(super) fn estimate(equations: Equations<'_>, logged: &Record, names: &[String]) -> Result<Estimation, FitError> {
    sized("parameters", names.len(), MAX_ESTIMATED)?;
    sized("states", equations.0.states.len(), MOST_STATES)?;
    let rig = Rig::new(equations, logged, names)?;
    enough_rows(logged, 16 + 2 * (names.len() + equations.0.states.len()))?;
    let summary = Summary::new(logged)?;
    let parts = hold_back(logged, &excerpt(&logged.runs, 4 * summary.horizon(), SEARCH_ROWS));
    let fitter = Fitter { rig: &rig, summary: &summary, corrected: rig.with_outputs_as_inputs() };
    let (method, estimate, length) = fitter.choose(&parts[0])?;

    let windows = split(&parts[1], length);
    let mut validation = fitter.validate(&estimate, &windows)?;
    if let Some((structure, simulated)) = linear_baseline(logged, &summary, &parts, length) {
        validation.compare(structure, simulated);
    }
    let system = fitter.system(method, &estimate)?;
    let stage = fitter.fitted(method, &system, &logged.runs, estimate);
    let each = |((name, first_guess), &value): ((&String, f64), &f64)| ParameterEstimate {
        name: name.clone(),
        first_guess,
        value,
        standard_error: f64::INFINITY,
        confused_with: Vec::new(),
    };
    let mut parameters: Vec<_> = names.iter().zip(rig.first_guess()).zip(stage.parameters()).map(each).collect();
    let information = stage.information().filter(|_| stage.misfit().is_finite()).ok_or(FitError::NotComputable)?;
    assess(&mut parameters, &information, stage.errors.repeats());
    Ok(Estimation {
        parameters,
        method,
        outputs: logged.output_names.clone(),
        validation,
        repairs: logged.repairs.clone(),
    })
}

struct Fitter<'a> {
    rig: &'a Rig,
    summary: &'a Summary,
    /// The record for the innovation form.
    corrected: Record,
}

impl Fitter<'_> {
    /// The method, its estimate on the rows to fit, and the rows over which a free run can be judged.
    fn choose(&self, spans: &[Range<usize>]) -> Result<(Method, Estimate, usize), FitError> {
        let Summary { means, spreads, pace } = self.summary;
        let belief = self.rig.belief(|output| Some((means[output], spreads[output])));
        let longest = spans.iter().map(Range::len).max().unwrap_or(1).min(self.summary.horizon());
        let mut length = (pace[0] / 4).max(2 * belief.mean.len() + 4);
        let (mut estimate, mut stable) = (Estimate::rough(self.rig.first_guess(), belief, self.summary), longest);
        let mut found: Vec<(usize, f64, Estimate)> = Vec::new();
        loop {
            let system = self.system(Method::Simulation(length), &estimate)?;
            let mut stage = self.fitted(Method::Simulation(length), &system, spans, estimate);
            let limit = found.last().map_or(f64::INFINITY, |(_, misfit, _)| LOST * misfit);
            if stage.misfit() >= limit {
                break;
            }
            estimate = stage.finish();
            stable = stable_rows(&system, &self.rig.record, &estimate, spans).clamp(length.min(longest), longest);
            found.push((length, stage.misfit(), estimate.clone()));
            if length >= stable {
                break;
            }
            length = stable.min(2 * length);
        }
        let (length, misfit, estimate) = found.last().ok_or(FitError::NotComputable)?.clone();
        let (corrected, corrected_misfit, white) = self.innovations(found[0].2.clone(), spans)?;
        // White innovations say that the equations are right and the rest is disturbance. Other errors are the
        // equations' own, and long free runs then give the values that predict best, if the plant allows them.
        let needed = if 2 * stable < longest {
            corrected_misfit < 2.0 * misfit
        } else {
            white && corrected_misfit < 0.97 * misfit
        };
        Ok(if needed {
            (Method::Innovations, corrected, stable)
        } else {
            (Method::Simulation(length), estimate, stable)
        })
    }

    /// The estimate in innovation form, its misfit, and whether its errors are white, as they are if the equations
    /// are right. The gain starts as a Kalman filter's mean gain, with which the predictor is stable.
    fn innovations(&self, mut estimate: Estimate, spans: &[Range<usize>]) -> Result<(Estimate, f64, bool), FitError> {
        let plain = self.rig.system(&estimate.parameters)?;
        let (frozen, system) = (plain.frozen(&estimate.parameters), with_gain(&plain));
        let eager = Estimate { drift: estimate.drift * self.summary.memory() as f64 / 10.0, ..estimate.clone() };
        let (mut filter, mut gain) = (eager.filter(&frozen), vec![0.0; system.parameters - plain.parameters]);
        let rows: usize = spans.iter().map(Range::len).sum();
        for span in spans {
            filter.reset();
            for row in span.clone() {
                filter.observe(&self.rig.record, row);
                if row >= span.start + plain.states {
                    gain.iter_mut().zip(filter.gain()).for_each(|(mean, gain)| *mean += gain / rows as f64);
                }
                filter.advance(&self.rig.record, row);
            }
        }
        estimate.parameters.extend(gain);
        let mut stage = self.fitted(Method::Innovations, &system, spans, estimate);
        let estimate = stage.finish();
        // An unstable predictor, started just right, seems to foresee the noise. Its misfit means nothing.
        let stable = stable_rows(&system, &self.corrected, &estimate, spans) > 10 * self.summary.horizon();
        Ok((estimate, if stable { stage.misfit() } else { f64::INFINITY }, is_white(&self.rig.record, &stage, &system)))
    }

    fn system(&self, method: Method, estimate: &Estimate) -> Result<System, FitError> {
        let system = self.rig.system(&estimate.parameters[..self.rig.estimated.len()])?;
        Ok(if method == Method::Innovations { with_gain(&system) } else { system })
    }

    fn fitted<'a>(
        &'a self,
        method: Method,
        system: &'a System,
        spans: &[Range<usize>],
        estimate: Estimate,
    ) -> Stage<'a> {
        let (record, length) = match method {
            Method::Simulation(length) => (&self.rig.record, length),
            Method::Innovations => (&self.corrected, self.summary.horizon()),
        };
        converged(Stage::new(system, (record, self.summary), (spans, length), estimate))
    }

    fn validate(&self, estimate: &Estimate, windows: &[Range<usize>]) -> Result<Validation, FitError> {
        let estimate =
            Estimate { parameters: estimate.parameters[..self.rig.estimated.len()].to_vec(), ..estimate.clone() };
        let (system, record) = (self.rig.system(&estimate.parameters)?, &self.rig.record);
        let simulated = estimate.free_run(&system, record, windows, self.summary.memory());
        Ok(Validation::new(record, windows, simulated, &system.angles))
    }
}

/// Improves a stage until weighing the outputs again changes nothing.
fn converged(mut stage: Stage<'_>) -> Stage<'_> {
    for _ in 0..8 {
        let gain = stage.improve(12, 1e-6);
        if gain < 1e-3 || gain.is_nan() {
            break;
        }
    }
    stage
}
