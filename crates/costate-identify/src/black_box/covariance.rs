//! How far the log leaves a model's linear path and dead times uncertain.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::candidate::Candidate;
use super::retiming::Timed;
use crate::data::Data;
use crate::model::Deviation;
use crate::shooting::Ridge;

/// What is known without the log, as inverse variances: of a scaled weight, and of a scaled entry of the filter's gain.
const WEIGHT: f64 = 0.1;
const GAIN: f64 = 1e-4;
/// The loss in log-likelihood at three standard errors.
const THREE_ERRORS: f64 = 4.5;

impl Timed {
    /// Independent deviations of one standard error each, from the curvature of the likelihood.
    ///
    /// The filter's gain is left free, so that feedback cannot pass for excitation. A network is held as it is, and
    /// its uncertainty is taken to be that of the linear path.
    pub fn deviations(&self, logged: Data<'_>, delays_are_free: bool) -> Option<Vec<Deviation>> {
        let pace = logged.summary.pace[0] as f64;
        let mut bounds: Vec<_> =
            self.actuators.iter().map(|it| (delays_are_free && it.delay >= 0).then_some(pace)).collect();
        let deviations = self.deviations_within(logged, &bounds)?;
        // To first order a zero can stand in for any dead time, so a large error of one is checked by fitting again.
        let is_loose = |input: &usize| deviations.iter().map(|it| it.delays[*input].powi(2)).sum::<f64>() > 1.0;
        let loose: Vec<usize> = (0..bounds.len()).filter(is_loose).collect();
        loose.iter().for_each(|&input| bounds[input] = Some(self.delay_error(logged, input)));
        if loose.is_empty() { Some(deviations) } else { self.deviations_within(logged, &bounds) }
    }

    /// The standard error of a dead time in rows, from how far it can move before the best fit is clearly worse.
    fn delay_error(&self, logged: Data<'_>, input: usize) -> f64 {
        let readings = (logged.spans.iter().map(Range::len).sum::<usize>() * self.candidate.outputs()) as f64;
        let refit = |from: &Candidate, by: isize| {
            let mut moved = self.clone();
            moved.actuators[input].delay += by;
            moved.on(logged, |data| from.refined(data, data.summary.horizon(), 8))
        };
        let best = refit(&self.candidate, 0);
        let reach = |sign: isize, most: isize| {
            let (mut last, mut rows) = (best.clone(), 0);
            while rows < most {
                rows = (2 * rows).clamp(1, most);
                last = refit(&last, sign * rows);
                let loss = readings * (last.misfit / best.misfit).ln();
                if loss > THREE_ERRORS {
                    return rows as f64 * (THREE_ERRORS / loss).sqrt().max(0.6);
                }
            }
            rows as f64
        };
        let (sooner, later) =
            rayon::join(|| reach(-1, self.actuators[input].delay), || reach(1, logged.summary.pace[0].cast_signed()));
        sooner.max(later) / 3.0
    }

    /// `bounds` has the standard error that each dead time has at most, in rows, unless it is known.
    fn deviations_within(&self, logged: Data<'_>, bounds: &[Option<f64>]) -> Option<Vec<Deviation>> {
        let candidate = &self.candidate;
        let (plant, weights) = (&candidate.plant, candidate.estimate.parameters.len());
        let (states, read, units) = (plant.states(), plant.inputs.centres.len(), candidate.units());
        let free = self.actuators.iter().enumerate();
        let slopes: Vec<_> =
            free.filter_map(|(input, it)| Some(it.delay_slope(logged.record, input, bounds[input]?))).collect();
        // An integral may leak for all that the log shows, unless it is an angle.
        let mut candidate = candidate.clone();
        candidate.form.integrating.retain(|&output| logged.record.turns[output].is_some());
        let is_direct = |at: usize| {
            at.checked_sub(units * (read + 1))
                .is_some_and(|at| !(read..read + units).contains(&(at % (read + units + 1))))
        };
        let (direct, kept) = (states * (read + 1), states * (read + 1) + slopes.len());
        let information = self.on(logged, |data| {
            let predictor = candidate.predictor(data, &slopes).keeping(|at| at >= weights || is_direct(at));
            let mut stage = predictor.stage(data, data.summary.horizon());
            let (spreads, outputs) = (&data.summary.spreads, candidate.outputs());
            let prior = |at: usize| match at.checked_sub(kept) {
                Some(at) => GAIN * spreads[at % outputs].powi(2) / predictor.estimate.belief.variance(at / outputs),
                None if at < direct => WEIGHT,
                None => 1.0,
            };
            // Errors that hang together tell less than as many independent ones.
            let repeats = stage.errors.repeats();
            stage.ridge =
                (0..predictor.system.parameters).map(|at| Ridge { centre: 0.0, weight: prior(at) * repeats }).collect();
            Some(stage.information()? / repeats)
        })?;
        let root = inverse_root(&information)?;
        let deviation = |column: DVector<f64>| {
            let scale =
                |state: usize, at: usize| plant.changes.spreads[state] / plant.inputs.spreads.get(at).unwrap_or(&1.0);
            let mut delays = vec![0.0; self.actuators.len()];
            slopes
                .iter()
                .zip(direct..)
                .for_each(|(slope, at)| delays[slope.input] = column[at] * bounds[slope.input].unwrap_or(0.0));
            let mut direct =
                DMatrix::from_fn(states, read + 1, |state, at| column[state * (read + 1) + at] * scale(state, at));
            candidate.form.integrating.iter().for_each(|&angle| direct.column_mut(angle).fill(0.0));
            Deviation { direct, delays: DVector::from_vec(delays) }
        };
        Some(root.column_iter().map(|column| deviation(column.into_owned())).collect())
    }
}

/// A matrix that times its transpose is the inverse of the information.
fn inverse_root(information: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let (size, scales) = (information.nrows(), information.diagonal().map(|entry| entry.sqrt().recip()));
    let scaled = information.map_with_location(|i, j, entry| entry * scales[i] * scales[j]);
    // Rounding can take a direction that the log does not see below zero.
    let factor = [1e-13, 1e-11, 1e-9, 1e-6]
        .iter()
        .find_map(|floor| (&scaled + DMatrix::identity(size, size) * *floor).cholesky())?;
    let root = factor.l().tr_solve_lower_triangular(&DMatrix::identity(size, size))?;
    Some(root.map_with_location(|i, _, entry| entry * scales[i])).filter(|root| root.iter().all(|it| it.is_finite()))
}
