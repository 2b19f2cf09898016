//! Lowering a model's error on the rows of a log.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};

use super::candidate::Candidate;
use super::decay::Decay;
use super::filters::Filters;
use super::weights::Weights;
use crate::Record;
use crate::actuator::InputSlope;
use crate::data::Data;
use crate::shooting::{Belief, Estimate, Ridge, Stage, System};
use crate::statistics::Moments;

/// The ridge on the amount of an input's slope. It keeps that of an input without effect near zero.
pub(super) const SLOPE_RIDGE: f64 = 10.0;
/// Steps between two choices of the ridge.
pub(super) const ROUND: usize = 8;

/// What a model is fitted as. The parameters are its weights, the amounts of some slopes, and then any filter's gain.
pub(super) struct Predictor<'a> {
    pub system: System,
    pub record: Cow<'a, Record>,
    pub estimate: Estimate,
}

impl Predictor<'_> {
    /// With only the parameters that are `free`.
    pub fn keeping(self, free: impl Fn(usize) -> bool) -> Self {
        let values = || self.estimate.parameters.iter().copied().enumerate();
        if values().all(|(at, _)| free(at)) {
            return self;
        }
        let system =
            self.system.with_fixed(&values().map(|(at, value)| (!free(at)).then_some(value)).collect::<Vec<_>>());
        let parameters = values().filter(|(at, _)| free(*at)).map(|(_, value)| value).collect();
        Self { system, record: self.record, estimate: Estimate { parameters, ..self.estimate } }
    }

    pub fn stage<'a>(&'a self, data: Data<'a>, length: usize) -> Stage<'a> {
        Stage::new(&self.system, (&self.record, data.summary), (data.spans, length), self.estimate.clone())
    }
}

impl Candidate {
    pub fn predictor<'a>(&self, data: Data<'a>, slopes: &[InputSlope]) -> Predictor<'a> {
        let ((mut system, mut estimate), mut record) = (self.loaded(), Cow::Borrowed(data.record));
        if !slopes.is_empty() {
            (system, record) = (system.with_slopes(slopes), Cow::Owned(record.with_slopes(slopes)));
            estimate.parameters.resize(system.parameters, 0.0);
        }
        if let Some(disturbance) = self.form.disturbance {
            (system, record) = (system.with_gain(), Cow::Owned(record.with_outputs_as_inputs()));
            estimate.parameters.extend(Filters::new(self, data).gain(disturbance));
        }
        Predictor { system, record, estimate }
    }

    /// Lowers its error over windows of this length, in at most so many steps.
    pub fn refined(&self, data: Data<'_>, length: usize, steps: usize) -> Self {
        self.refined_along(data, &[], length, steps).0
    }

    /// The same, with an amount of each of these slopes added to the inputs. Also gives those amounts.
    pub fn refined_along(
        &self,
        data: Data<'_>,
        slopes: &[InputSlope],
        length: usize,
        steps: usize,
    ) -> (Self, Vec<f64>) {
        let (states, weights) = (self.plant.states(), self.estimate.parameters.len());
        let summary =
            &if self.form.disturbance.is_some() { data.summary.for_predictions() } else { data.summary.clone() };
        let data = Data { summary, ..data };
        let predictor = self.predictor(data, slopes).keeping(|at| at < weights + slopes.len());
        let mut stage = predictor.stage(data, length);
        let mut decay = Decay::new(&self.plant, &self.origin, &self.ridges, data);
        stage.alike = true;
        for round in 0..steps.div_ceil(ROUND) {
            decay.apply(&mut stage);
            stage.ridge.resize(weights + slopes.len(), Ridge { centre: 0.0, weight: SLOPE_RIDGE });
            let gain = stage.improve(ROUND.min(steps - round * ROUND), 1e-4);
            decay.choose(&stage);
            if gain < 2e-3 || gain.is_nan() {
                break;
            }
        }
        let (mut changes, mut last) = (Moments::new(states), (usize::MAX, vec![0.0; states]));
        stage.visit(|row, state, _| {
            if last.0.wrapping_add(1) == row && row > 0 {
                last.1.iter_mut().zip(state).for_each(|(before, now)| *before = now - *before);
                changes.add(&last.1);
            }
            last.0 = row;
            last.1.copy_from_slice(&state[..states]);
        });
        let sizes = stage.errors.sizes().into_iter().zip(stage.errors.white()).zip(&data.summary.spreads);
        let colour =
            sizes.map(|((size, white), spread)| size / white.hypot(summary.negligible * spread)).fold(0.0, f64::max);
        let colour = if stage.misfit().is_finite() { colour } else { f64::INFINITY };
        let mut refined = Self { estimate: stage.finish(), colour, misfit: stage.misfit(), ..self.clone() };
        let amounts = refined.estimate.parameters.split_off(weights);
        let loads = refined.estimate.belief.mean[states..].to_vec();
        refined.estimate.belief = refined.estimate.belief.first(states);
        refined.plant.network.weights.clone_from(&refined.estimate.parameters);
        let refined = if loads.is_empty() { refined } else { refined.under(&loads) };
        let refined = refined.standardised(&changes.covariance()).unwrap_or(refined);
        (Self { ridges: decay.ridges, ..refined }, amounts)
    }

    /// The model with these loads built in, so that what is left of them has a mean of zero.
    pub(super) fn under(&self, loads: &[f64]) -> Self {
        let plant =
            Weights::of(&self.plant).under(loads).model(self.plant.inputs.clone(), self.plant.changes.spreads.clone());
        self.with_plant(plant, Weights::linear(self.origin.clone()).under(loads).direct, self.estimate.belief.clone())
    }

    /// The same model with hidden states of mean zero and spread one, uncorrelated with each other and the outputs.
    /// An integral is not mixed into them, so that nothing comes to depend on it.
    pub(super) fn standardised(&self, changes: &DMatrix<f64>) -> Option<Self> {
        let (states, outputs, belief) = (self.plant.states(), self.outputs(), &self.estimate.belief);
        let apart = |i: usize, j: usize| i != j && [i, j].iter().any(|at| self.form.integrating.contains(at));
        let mixed = belief.matrix().map_with_location(|i, j, entry| if apart(i, j) { 0.0 } else { entry });
        let mut basis = mixed.cholesky()?.unpack();
        let mut keep_outputs = DMatrix::identity(states, states);
        let own = basis.view((0, 0), (outputs, outputs)).into_owned().try_inverse()?;
        keep_outputs.view_mut((0, 0), (outputs, outputs)).copy_from(&own);
        basis *= keep_outputs;
        basis.view_mut((0, 0), (outputs, outputs)).fill_with_identity();
        let inverse = basis.clone().try_inverse()?;
        let mean = DVector::from_fn(states, |state, _| if state < outputs { belief.mean[state] } else { 0.0 });
        let shift = DVector::from_column_slice(&belief.mean) - &basis * &mean;
        let mut affine = basis.insert_column(states, 0.0);
        affine.set_column(states, &shift);

        let [covariance, changes] = [&belief.matrix(), changes].map(|old| &inverse * old * inverse.transpose());
        let mut inputs = self.plant.inputs.clone();
        inputs.centres[..states].copy_from_slice(mean.as_slice());
        inputs.spreads[..states].copy_from_slice(covariance.diagonal().map(f64::sqrt).as_slice());
        let sizes = (0..states).map(|state| changes[(state, state)].sqrt().max(1e-6 * inputs.spreads[state])).collect();
        let origin = Weights::linear(self.origin.clone()).in_basis(&affine)?.direct;
        let plant = Weights::of(&self.plant).in_basis(&affine)?.model(inputs, sizes);
        let belief = Belief { mean: mean.as_slice().to_vec(), covariance: covariance.as_slice().to_vec() };
        plant.network.weights.iter().all(|weight| weight.is_finite()).then(|| self.with_plant(plant, origin, belief))
    }
}
