//! Estimating parameters: by simulation over ever longer windows, or by the innovation form.

use std::ops::Range;

use costate_autodiff::Tape;
use costate_plants::Problem;

use super::dead_time::DeadTimes;
use super::diagnosis::{is_white, stable_rows};
use super::equations::Equations;
use super::precision::{ParameterEstimate, assess};
use super::rig::Rig;
use crate::actuator::after_dead_time;
use crate::black_box::{Data, linear_baseline};
use crate::error::{enough_rows, sized};
use crate::method::Method;
use crate::shooting::{Estimate, Stage, System};
use crate::spans::{excerpt, hold_back, split};
use crate::summary::Summary;
use crate::{FitError, Observer, Progress, Record, Repair, Validation, step_test};

/// The most parameters that one fit estimates.
pub const MAX_ESTIMATED: usize = 100;
/// The most states of the equations.
const MOST_STATES: usize = 100;
/// The rows on which the method is chosen. The estimate is then refined on all rows.
const SEARCH_ROWS: usize = 12_000;
/// If doubling the windows raises the misfit by this factor, the simulation has lost track of the log.
const LOST: f64 = 3.0;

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

pub(super) fn estimate(
    equations: Equations<'_>,
    logged: &Record,
    (names, delays): (&[String], Option<&Tape>),
    observe: Observer<'_>,
) -> Result<Estimation, FitError> {
    sized("parameters", names.len(), MAX_ESTIMATED)?;
    sized("states", equations.0.states.len(), MOST_STATES)?;
    let first_guess = Rig::new(equations, logged, names, None)?.first_guess();
    enough_rows(logged, 16 + 2 * (names.len() + equations.0.states.len()))?;
    let (repairs, rested) = (logged.repairs.clone(), step_test::from_rest(logged));
    let logged = rested.as_ref().unwrap_or(logged);
    let summary = Summary::new(logged)?;
    let some = excerpt(&logged.runs, 4 * summary.horizon(), SEARCH_ROWS);
    let dead_times = delays.and_then(|delays| DeadTimes::new(equations.0, delays, names));
    let rough = |problem: &Problem| {
        let rig = Rig::new(Equations(problem), logged, names, dead_times.as_ref())?;
        let (_, estimate, _) = Fitter::new(&rig, &summary, observe).choose(&usable(&rig, &some)?)?;
        Ok((estimate.parameters[..names.len()].to_vec(), summary.misfit(&estimate.noise)))
    };
    let data = Data { record: logged, summary: &summary, spans: &some };
    let timed = dead_times.as_ref().map(|it| it.settled(equations.0, data, &rough)).transpose()?;
    let rig = Rig::new(timed.as_ref().map_or(equations, Equations), logged, names, dead_times.as_ref())?;
    let parts = hold_back(logged, &usable(&rig, &some)?);
    let fitter = Fitter::new(&rig, &summary, observe);
    let (method, estimate, length) = fitter.choose(&parts[0])?;

    let windows = split(&parts[1], length);
    let mut validation = fitter.validate(&estimate, &windows)?;
    if let Some((structure, simulated)) = linear_baseline(logged, &summary, &parts, length, observe) {
        validation.compare(structure, simulated);
    }
    observe(Progress::Refining(logged.rows()));
    let system = fitter.system(method, &estimate)?;
    let stage = fitter.fitted(method, &system, &usable(&rig, &logged.runs)?, estimate);
    let each = |((name, first_guess), &value): ((&String, f64), &f64)| ParameterEstimate {
        name: name.clone(),
        first_guess,
        value,
        standard_error: f64::INFINITY,
        confused_with: Vec::new(),
    };
    let mut parameters: Vec<_> = names.iter().zip(first_guess).zip(stage.parameters()).map(each).collect();
    let information = stage.information().filter(|_| stage.misfit().is_finite()).ok_or(FitError::NotComputable)?;
    assess(&mut parameters, &information, stage.errors.repeats());
    dead_times.iter().for_each(|it| it.round(equations.0, &mut parameters));
    Ok(Estimation { parameters, method, outputs: logged.output_names.clone(), validation, repairs })
}

/// The spans without the rows that answer inputs from before the log.
fn usable(rig: &Rig, spans: &[Range<usize>]) -> Result<Vec<Range<usize>>, FitError> {
    let spans = after_dead_time(&rig.record, spans, rig.longest_delay());
    if spans.iter().any(|span| span.len() >= 8) { Ok(spans) } else { Err(FitError::LongDelay(rig.longest_delay())) }
}

struct Fitter<'a> {
    rig: &'a Rig,
    summary: &'a Summary,
    /// The record for the innovation form.
    corrected: Record,
    observe: Observer<'a>,
}

impl<'a> Fitter<'a> {
    fn new(rig: &'a Rig, summary: &'a Summary, observe: Observer<'a>) -> Self {
        Self { rig, summary, corrected: rig.record.with_outputs_as_inputs(), observe }
    }

    /// The method, its estimate on the rows to fit, and the rows over which a free run can be judged.
    fn choose(&self, spans: &[Range<usize>]) -> Result<(Method, Estimate, usize), FitError> {
        let Summary { means, spreads, pace, .. } = self.summary;
        let belief = self.rig.belief(|output| Some((means[output], spreads[output])));
        let longest = spans.iter().map(Range::len).max().unwrap_or(1).min(self.summary.horizon());
        let mut length = (pace[0] / 4).max(2 * belief.mean.len() + 4);
        let (mut estimate, mut stable) = (Estimate::rough(self.rig.first_guess(), belief, self.summary), longest);
        let mut found: Vec<(usize, f64, Estimate)> = Vec::new();
        loop {
            (self.observe)(Progress::Estimating(Method::Simulation(length)));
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
        (self.observe)(Progress::Estimating(Method::Innovations));
        let plain = self.rig.system(&estimate.parameters)?;
        let (frozen, system) = (plain.frozen(&estimate.parameters), plain.with_gain());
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
        Ok(if method == Method::Innovations { system.with_gain() } else { system })
    }

    fn fitted<'s>(
        &'s self,
        method: Method,
        system: &'s System,
        spans: &[Range<usize>],
        estimate: Estimate,
    ) -> Stage<'s> {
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
