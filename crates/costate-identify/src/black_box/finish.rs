//! From the model that was chosen to one that is refined on all rows, and knows how wrong it may be.

use costate_plants::Interval;
use costate_plants::learned::Scaling;

use super::behaviour::Behaviour;
use super::candidate::Candidate;
use super::choice::Choice;
use super::filters::Filters;
use super::guesses::from_arx;
use super::options::{FitOptions, SEARCH_ROWS};
use super::regression::Scaled;
use super::retiming::{Free, Timed};
use super::rivals::rivals;
use super::search::Search;
use crate::actuator::{Actuator, after_dead_time, longest_delay};
use crate::data::Data;
use crate::model::{Deviation, Uncertainty};
use crate::spans::{excerpt, hold_back};
use crate::statistics::quantile;
use crate::summary::Summary;
use crate::{FitError, Model, Record};

/// Refining has done harm if the error on the held-back rows, which it has seen, grew by more than this factor.
const SPOILT: f64 = 1.25;
/// The rows on which most steps of refinement are taken.
const MANY_ROWS: usize = 10 * SEARCH_ROWS;
/// The multiplications that finding the covariance may take.
const WORK: usize = 2_000_000_000;
/// A load below this share of its input's spread is not worth allowing for.
const SLIGHT_LOAD: f64 = 0.03;

pub(super) struct Finisher<'a> {
    pub record: &'a Record,
    pub summary: &'a Summary,
    pub scaling: &'a Scaling,
    pub options: &'a FitOptions,
}

impl Finisher<'_> {
    /// `factor` is how many rows each of those that the choice was made on stands for.
    pub fn finish(&self, choice: &Choice, factor: usize) -> Result<(Model, Behaviour), FitError> {
        let Self { record, summary, options, .. } = *self;
        let mut timed = choice.timed.with(choice.timed.candidate.finer(factor as f64));
        for (input, Actuator { delay, .. }) in timed.actuators.iter_mut().enumerate() {
            *delay = options.delays.as_ref().map_or((*delay * factor.cast_signed()).max(-1), |given| given[input]);
        }
        let spans = &after_dead_time(record, &record.runs, longest_delay(&timed.actuators) + factor - 1);
        let data = Data { record, summary, spans };
        let some = Data { spans: &excerpt(spans, 2 * summary.horizon(), 2 * SEARCH_ROWS), ..data };
        if factor > 1 {
            timed.candidate = timed.on(some, |some| {
                let mut candidate = timed.candidate.clone();
                for length in [summary.horizon() / 4, summary.horizon()] {
                    let tuned = candidate.form.disturbance.map(|it| Filters::new(&candidate, some).tuned(it, true).0);
                    candidate.form.disturbance = tuned;
                    candidate = candidate.refined(some, length, 8);
                }
                candidate
            });
            timed = timed.retimed(some, Free { delays: options.delays.is_none(), backlash: false });
        }
        timed.candidate =
            timed.on(data, |data| self.refined(&timed.candidate, choice.structure.lags.filter(|_| factor == 1), data));

        // However it was fitted, the likelihood tells what the log leaves uncertain. A rectifier defeats a fixed gain.
        let mut likely = timed.clone();
        if likely.candidate.form.rectifier.is_none() {
            let start = timed.candidate.form.disturbance.unwrap_or_default();
            likely.candidate.form.disturbance =
                Some(timed.on(some, |some| Filters::new(&timed.candidate, some).tuned(start, true).0));
        }
        let (uncertainty, deviations) = self.uncertainty(&likely, choice, data).ok_or(FitError::NoModel)?;
        let model = timed.on(data, |data| {
            let predictor = timed.candidate.predictor(data, &[]).keeping(|_| false);
            let mut stage = predictor.stage(data, summary.horizon());
            let mut model = Model::new(data.record, timed.candidate.plant.clone(), &mut stage);
            (model.rectifier, model.integrating) =
                (timed.candidate.form.rectifier, timed.candidate.form.integrating.clone());
            (model.actuators, model.uncertainty) = (timed.actuators.clone(), uncertainty);
            stage.misfit().is_finite().then(|| model.tuned_to_warm_up(Data { spans: some.spans, ..data }))
        });
        Ok((model.ok_or(FitError::NoModel)?, Behaviour::new(&timed, summary, record.dt, &deviations)))
    }

    /// The model refined on all the data. Steps are cheap on a part of the rows, and leave few to take on the whole.
    fn refined(&self, before: &Candidate, lags: Option<[usize; 2]>, data: Data<'_>) -> Candidate {
        let horizon = self.summary.horizon();
        let part = Data { spans: &excerpt(data.spans, 2 * horizon, MANY_ROWS), ..data };
        if before.form.disturbance.is_some() {
            let refined = before.refined(part, horizon, 16);
            return if self.record.rows() <= MANY_ROWS { refined } else { refined.refined(data, horizon, 4) };
        }
        let after = match lags {
            Some(lags) => {
                let all =
                    Scaled::new(data.record, &excerpt(data.spans, SEARCH_ROWS, 2 * MANY_ROWS), self.scaling).arx();
                all.into_iter().find(|arx| arx.lags == lags).map(|arx| from_arx(&arx, self.scaling, data))
            }
            None => {
                let refined = before.refined(part, horizon / 4, 8).refined(part, horizon, 40);
                Some(if self.record.rows() <= MANY_ROWS { refined } else { refined.refined(data, horizon, 8) })
            }
        };
        // Refining is judged by windows with free starts, and can spoil the free run from a warm-up.
        let [_, held] = &hold_back(data.record, &excerpt(data.spans, 4 * horizon, MANY_ROWS));
        let judge = Search::new(data, held, self.scaling, &|_| {});
        let score = |candidate: &Candidate| judge.score(candidate.clone(), None).score;
        after.filter(|after| score(after) <= SPOILT * score(before)).unwrap_or_else(|| before.clone())
    }

    /// What a design must allow for, and independent deviations of one standard error each.
    fn uncertainty(&self, likely: &Timed, choice: &Choice, data: Data<'_>) -> Option<(Uncertainty, Vec<Deviation>)> {
        let (candidate, summary) = (&likely.candidate, self.summary);
        let (states, inputs) = (candidate.plant.states(), likely.actuators.len());
        let budget =
            (WORK / (candidate.outputs() * (states * (states + inputs + 2)).pow(2))).clamp(SEARCH_ROWS / 4, MANY_ROWS);
        let data = Data { spans: &excerpt(data.spans, 2 * summary.horizon(), budget), ..data };
        let mut deviations = likely.deviations(data, self.options.delays.is_none())?;
        if choice.timed.candidate.form.disturbance.is_none() {
            // What free runs miss beyond the noise may as well be gain that varies over the range.
            let missed = candidate.misfit * (1.0 - candidate.colour.powi(-2)).max(0.0).sqrt();
            let mut gain = Deviation::zero(states, inputs);
            gain.direct.columns_mut(states, inputs).copy_from(&(candidate.linearised().1 * missed.min(1.0) / 3.0));
            deviations.push(gain);
        }
        let (rivals, vagueness) = rivals(candidate, summary, &deviations)?;

        let disturbance = candidate.form.disturbance.unwrap_or_default();
        let loads = likely.on(data, |data| Filters::new(candidate, data).loads(disturbance));
        let offset = |((loads, actuator), spread): ((&Vec<f64>, &Actuator), &f64)| {
            let [low, high] = [quantile(loads, 0.02).min(0.0), quantile(loads, 0.98).max(0.0)];
            let range = Interval::new(low - actuator.backlash / 2.0, high + actuator.backlash / 2.0);
            if range.radius() > SLIGHT_LOAD * spread / 2.0 { range } else { Interval::new(0.0, 0.0) }
        };
        let offsets = loads.iter().zip(&likely.actuators).zip(candidate.input_spreads()).map(offset).collect();
        let shares =
            choice.validation.model.errors.iter().zip(&choice.validation.spreads).map(|(error, spread)| error / spread);
        let uncertainty =
            Uncertainty { rivals, offsets, vagueness, missed: shares.collect(), feedback: choice.feedback };
        Some((uncertainty, deviations))
    }
}
