//! The Kalman filters of a model, one for each disturbance that may drive it.

use nalgebra::{DMatrix, DVector};

use super::candidate::Candidate;
use super::disturbance::{Disturbance, SOURCES};
use crate::data::Data;
use crate::shooting::{Estimate, Filter, System};

/// What a source must gain in log-likelihood.
pub(super) const PRICE: f64 = 4.0;
/// The levels at which a source is first tried, and the highest and lowest.
pub(super) const PROBES: [f64; 3] = [-3.0, 0.0, 3.0];
pub(super) const MOST_LEVEL: f64 = 16.0;

/// A model's filters on some rows.
pub(super) struct Filters<'a> {
    pub data: Data<'a>,
    /// The model with its weights frozen: without loads, and with them.
    pub models: [(System, Estimate); 2],
    /// The covariance that each source adds in a step at level zero, to the states and the loads.
    pub shapes: [DMatrix<f64>; SOURCES],
}

impl<'a> Filters<'a> {
    pub fn new(candidate: &Candidate, data: Data<'a>) -> Self {
        let (states, summary) = (candidate.plant.states(), data.summary.for_predictions());
        let noise = candidate.estimate.noise.iter().zip(&summary.spreads);
        let noise: Vec<f64> = noise.map(|(noise, spread)| noise.max(summary.negligible * spread)).collect();
        let (share, pace) = (summary.misfit(&noise).powi(2), summary.pace[1] as f64);
        let plain = candidate.system().frozen(&candidate.estimate.parameters);
        let estimate = Estimate { noise, ..candidate.estimate.clone() };

        let spreads = DMatrix::from_diagonal(&DVector::from_column_slice(candidate.input_spreads()));
        let (size, pushes) = (states + spreads.nrows(), candidate.linearised().1 * &spreads);
        let mut loads = DMatrix::zeros(size, size);
        loads.view_mut((states, states), spreads.shape()).copy_from(&(&spreads * &spreads / pace));
        let on_states = [estimate.belief.matrix() / pace, &pushes * pushes.transpose() * pace];
        let [everywhere, pushes] = on_states.map(|shape| shape.resize(size, size, 0.0));
        let loaded = (plain.with_loads(), estimate.with_loads(candidate.input_spreads()));
        Self { data, models: [(plain, estimate), loaded], shapes: [everywhere, pushes, loads].map(|it| it * share) }
    }

    pub(super) fn filter(&self, disturbance: Disturbance) -> Filter<'_> {
        let (system, estimate) = &self.models[usize::from(disturbance.has_loads())];
        let mut filter = estimate.filter(system);
        filter.process.fill(0.0);
        for (level, shape) in disturbance.0.iter().zip(&self.shapes) {
            filter.process +=
                shape.view((0, 0), (system.states, system.states)) * level.map_or(0.0, |it| 10_f64.powf(it));
        }
        filter
    }

    /// Calls `see(filter, is_late)` after each row is observed. A row is late once the first guess is forgotten.
    pub(super) fn visit(&self, disturbance: Disturbance, mut see: impl FnMut(&Filter<'_>, bool)) {
        let mut filter = self.filter(disturbance);
        for span in self.data.spans {
            filter.reset();
            for row in span.clone() {
                filter.observe(self.data.record, row);
                see(&filter, 4 * (row - span.start) >= span.len());
                filter.advance(self.data.record, row);
            }
        }
    }

    /// The negative log-likelihood, with each output's noise scaled to suit, plus the price of the sources.
    pub fn cost(&self, disturbance: Disturbance) -> f64 {
        let (spreads, negligible) = (&self.data.summary.spreads, self.data.summary.for_predictions().negligible);
        let mut sums = vec![[0.0; 3]; spreads.len()];
        self.visit(disturbance, |filter, _| {
            for ((sums, innovation), spread) in sums.iter_mut().zip(&filter.innovations).zip(spreads) {
                if let Some((error, variance)) = innovation {
                    let square = (error * error + (negligible * spread).powi(2)) / variance;
                    *sums = [sums[0] + 1.0, sums[1] + variance.ln(), sums[2] + square];
                }
            }
        });
        let each = sums
            .iter()
            .filter(|sums| sums[0] > 0.0)
            .map(|[count, logs, squares]| logs + count * (squares / count).ln());
        let cost = each.sum::<f64>() / 2.0 + PRICE * disturbance.0.iter().flatten().count() as f64;
        if cost.is_finite() { cost } else { f64::INFINITY }
    }

    /// The likeliest levels near these, and their cost. If the search is `wide`, it tries absent sources too.
    pub fn tuned(&self, start: Disturbance, wide: bool) -> (Disturbance, f64) {
        let mut best = (start, self.cost(start));
        let tried = |best: &mut (Disturbance, f64), other: Disturbance| {
            let cost = if other == best.0 { f64::INFINITY } else { self.cost(other) };
            (cost < best.1).then(|| *best = (other, cost)).is_some()
        };
        let climb = |best: &mut (Disturbance, f64), source: usize, step: f64| {
            for by in [-step, step] {
                let before = best.0;
                while let Some(level) = best.0.0[source].map(|level| level + by).filter(|it| it.abs() <= MOST_LEVEL)
                    && tried(best, best.0.with(source, Some(level)))
                {}
                if best.0 != before {
                    break;
                }
            }
        };
        for source in (0..SOURCES).rev().filter(|&source| wide && start.0[source].is_none()) {
            // One source can stand in for another, so each is tried alone, and then beside those that are there.
            let mut alone = (start, f64::INFINITY);
            PROBES.iter().for_each(|&level| _ = tried(&mut alone, Disturbance::default().with(source, Some(level))));
            climb(&mut alone, source, 1.0);
            let beside = alone.0.0[source].map(|level| best.0.with(source, Some(level - 1.0)));
            let beside = beside.filter(|_| best.0.is_present());
            best = if alone.1 < best.1 { alone } else { best };
            beside.into_iter().for_each(|both| _ = tried(&mut best, both));
        }
        for source in 0..SOURCES {
            climb(&mut best, source, 1.0);
            climb(&mut best, source, 0.4);
            let without = best.0.with(source, None);
            tried(&mut best, without);
        }
        best
    }

    /// The filter's mean gain, by rows.
    pub fn gain(&self, disturbance: Disturbance) -> Vec<f64> {
        let (states, outputs) =
            (self.models[usize::from(disturbance.has_loads())].0.states, self.data.summary.spreads.len());
        let (mut sums, mut counts) = (vec![0.0; states * outputs], vec![0.0_f64; outputs]);
        self.visit(disturbance, |filter, is_late| {
            let counts_here = |output: usize| is_late && filter.innovations[output].is_some();
            for (at, gain) in filter.gain().enumerate().filter(|(at, _)| counts_here(at % outputs)) {
                sums[at] += gain;
            }
            (0..outputs).for_each(|output| counts[output] += f64::from(counts_here(output)));
        });
        sums.iter().zip(counts.iter().cycle()).map(|(sum, count)| sum / count.max(1.0)).collect()
    }

    /// Per input, its load at each late row. None, if there are no loads.
    pub fn loads(&self, disturbance: Disturbance) -> Vec<Vec<f64>> {
        let (plain, mut loads) = (&self.models[0].0, vec![Vec::new(); self.models[0].0.inputs]);
        self.visit(disturbance, |filter, is_late| {
            let found = filter.state.iter().skip(plain.states).filter(|_| is_late);
            loads.iter_mut().zip(found).for_each(|(loads, &load)| loads.push(load));
        });
        loads
    }
}
