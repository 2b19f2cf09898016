//! One model of one size, and how it is refined.

use std::ops::Range;

use costate_autodiff::random::Stream;
use costate_plants::learned::{LearnedModel, Scaling};
use nalgebra::{DMatrix, DVector};

use super::decay::Decay;
use super::weights::Weights;
use crate::Record;
use crate::shooting::{Belief, Estimate, Stage, System};
use crate::statistics::Moments;
use crate::summary::{NEGLIGIBLE, Summary};

/// Steps between two choices of the ridge.
const ROUND: usize = 8;

/// A model with what has been learnt about it. Its first states are the outputs.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub plant: LearnedModel,
    pub estimate: Estimate,
    /// Its misfit on the rows that it was last refined on.
    pub misfit: f64,
    /// The most by which an output's error there exceeds its own white part, as a factor.
    pub colour: f64,
    /// The linear model that its network grew from, as [`Weights::direct`].
    origin: DMatrix<f64>,
    /// The last choice of [`Decay`] for each group of weights.
    ridges: Vec<f64>,
}

/// The rows to refine on.
#[derive(Clone, Copy)]
pub(super) struct Data<'a> {
    pub record: &'a Record,
    pub summary: &'a Summary,
    pub spans: &'a [Range<usize>],
}

/// The plant as a system whose parameters are its weights.
pub(crate) fn system(plant: &LearnedModel, outputs: usize) -> System {
    let sizes = [plant.states(), plant.controls(), plant.network.weights.len()];
    System::trace(sizes, vec![false; outputs], |_, [state, input, weights]| {
        [&state[..outputs], &plant.next_with(weights, state, input)].concat()
    })
}

impl Candidate {
    /// A model whose states are spread as its scales say.
    pub fn new(plant: LearnedModel, summary: &Summary) -> Self {
        let (Scaling { centres, spreads }, states) = (&plant.inputs, plant.states());
        let belief = Belief::independent(centres[..states].to_vec(), &spreads[..states]);
        let estimate = Estimate::rough(plant.network.weights.clone(), belief, summary);
        Self {
            origin: Weights::of(&plant).direct,
            plant,
            estimate,
            misfit: f64::INFINITY,
            colour: f64::INFINITY,
            ridges: Vec::new(),
        }
    }

    pub fn units(&self) -> usize {
        self.plant.hidden().iter().sum()
    }

    fn with_plant(&self, plant: LearnedModel, origin: DMatrix<f64>, belief: Belief) -> Self {
        let estimate = Estimate { parameters: plant.network.weights.clone(), belief, ..self.estimate.clone() };
        Self { plant, estimate, misfit: self.misfit, colour: self.colour, origin, ridges: Vec::new() }
    }

    /// The same model with more units in its network.
    pub fn with_units(&self, added: usize, rng: &mut Stream) -> Self {
        let LearnedModel { inputs, changes, .. } = &self.plant;
        let weights = Weights::of(&self.plant).with_units(added, inputs, rng);
        let origin = if self.units() == 0 { &weights.direct } else { &self.origin };
        self.with_plant(
            weights.model(inputs.clone(), changes.spreads.clone()),
            origin.clone(),
            self.estimate.belief.clone(),
        )
    }

    /// The same model with one more hidden state, which forgets in about this many rows.
    pub fn with_state(&self, rows: f64, rng: &mut Stream) -> Self {
        let (states, rate) = (self.plant.states(), 1.0 / (1.0 + rows));
        let weights = Weights::of(&self.plant).with_state(rate, &self.plant.inputs, rng);
        let (mut inputs, changes) = (self.plant.inputs.clone(), [&self.plant.changes.spreads[..], &[rate]].concat());
        inputs.centres.insert(states, 0.0);
        inputs.spreads.insert(states, 1.0);
        let mut covariance = self.estimate.belief.matrix().resize(states + 1, states + 1, 0.0);
        covariance[(states, states)] = 1.0;
        let mean = [&self.estimate.belief.mean[..], &[0.0]].concat();
        let mut origin = self.origin.clone().insert_row(states, 0.0).insert_column(states, 0.0);
        origin.set_row(states, &weights.direct.row(states));
        let belief = Belief { mean, covariance: covariance.as_slice().to_vec() };
        self.with_plant(weights.model(inputs, changes), origin, belief)
    }

    /// Roughly the same model in steps that are shorter by this factor.
    pub fn finer(&self, factor: f64) -> Self {
        let changes = self.plant.changes.spreads.iter().map(|size| size / factor).collect();
        let plant = Weights::of(&self.plant).finer(factor).model(self.plant.inputs.clone(), changes);
        Self {
            ridges: self.ridges.clone(),
            ..self.with_plant(plant, &self.origin / factor, self.estimate.belief.clone())
        }
    }

    /// Lowers the simulation error over windows of this length, in at most so many steps.
    pub fn refined(&self, data: Data<'_>, length: usize, steps: usize) -> Self {
        let system = system(&self.plant, data.summary.spreads.len());
        let mut stage = Stage::new(&system, (data.record, data.summary), (data.spans, length), self.estimate.clone());
        let mut decay = Decay::new(&self.plant, &self.origin, &self.ridges, data);
        stage.alike = true;
        for round in 0..steps.div_ceil(ROUND) {
            decay.apply(&mut stage);
            let gain = stage.improve(ROUND.min(steps - round * ROUND), 1e-4);
            decay.choose(&stage);
            if gain < 2e-3 || gain.is_nan() {
                break;
            }
        }
        let (mut changes, mut last) = (Moments::new(system.states), (usize::MAX, vec![0.0; system.states]));
        stage.visit(|row, state, _| {
            if last.0.wrapping_add(1) == row && row > 0 {
                last.1.iter_mut().zip(state).for_each(|(before, now)| *before = now - *before);
                changes.add(&last.1);
            }
            last.0 = row;
            last.1.copy_from_slice(state);
        });
        let sizes = stage.errors.sizes().into_iter().zip(stage.errors.white()).zip(&data.summary.spreads);
        let colour = sizes.map(|((size, white), spread)| size / white.hypot(NEGLIGIBLE * spread)).fold(0.0, f64::max);
        let colour = if stage.misfit().is_finite() { colour } else { f64::INFINITY };
        let mut refined = Self { estimate: stage.finish(), colour, misfit: stage.misfit(), ..self.clone() };
        refined.plant.network.weights.clone_from(&refined.estimate.parameters);
        let refined = refined.standardised(system.outputs(), &changes.covariance()).unwrap_or(refined);
        Self { ridges: decay.ridges, ..refined }
    }

    /// The same model with hidden states of mean zero and spread one, uncorrelated with each other and the outputs.
    fn standardised(&self, outputs: usize, changes: &DMatrix<f64>) -> Option<Self> {
        let (states, belief) = (self.plant.states(), &self.estimate.belief);
        let mut basis = belief.matrix().cholesky()?.unpack();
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
