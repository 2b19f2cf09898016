//! One model of one size, and how it is refined.

use std::ops::Range;

use costate_autodiff::random::Stream;
use costate_plants::learned::{LearnedModel, Scaling};
use nalgebra::{DMatrix, DVector};

use super::weights::Weights;
use crate::Record;
use crate::shooting::{Belief, Estimate, Stage, System};
use crate::summary::{Moments, Summary};

/// Steps between two choices of the ridge.
const ROUND: usize = 8;

/// A model with what has been learnt about it. Its first states are the outputs.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub plant: LearnedModel,
    pub estimate: Estimate,
    /// Its misfit on the rows that it was last refined on.
    pub misfit: f64,
    /// How many rounds have chosen its ridge, and their last choice for each group of weights.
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
        Self { plant, estimate, misfit: f64::INFINITY, ridges: Vec::new() }
    }

    pub fn units(&self) -> usize {
        self.plant.hidden().iter().sum()
    }

    fn with_plant(&self, plant: LearnedModel, belief: Belief) -> Self {
        let estimate = Estimate { parameters: plant.network.weights.clone(), belief, ..self.estimate.clone() };
        Self { plant, estimate, misfit: self.misfit, ridges: Vec::new() }
    }

    /// The same model with more units in its network.
    pub fn with_units(&self, added: usize, rng: &mut Stream) -> Self {
        let LearnedModel { inputs, changes, .. } = &self.plant;
        let weights = Weights::of(&self.plant).with_units(added, inputs, rng);
        self.with_plant(weights.model(inputs.clone(), changes.spreads.clone()), self.estimate.belief.clone())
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
        self.with_plant(weights.model(inputs, changes), Belief { mean, covariance: covariance.as_slice().to_vec() })
    }

    /// Roughly the same model in steps that are shorter by this factor.
    pub fn finer(&self, factor: f64) -> Self {
        let changes = self.plant.changes.spreads.iter().map(|size| size / factor).collect();
        let plant = Weights::of(&self.plant).finer(factor).model(self.plant.inputs.clone(), changes);
        Self { ridges: self.ridges.clone(), ..self.with_plant(plant, self.estimate.belief.clone()) }
    }

    /// Lowers the simulation error over windows of this length, in at most so many steps.
    pub fn refined(&self, data: Data<'_>, length: usize, steps: usize) -> Self {
        let system = system(&self.plant, data.summary.spreads.len());
        let mut stage = Stage::new(&system, (data.record, data.summary), (data.spans, length), self.estimate.clone());
        let mut decay = Decay::new(self);
        stage.alike = true;
        for round in 0..steps.div_ceil(ROUND) {
            decay.apply(&mut stage);
            let gain = stage.improve(ROUND.min(steps - round * ROUND), 1e-4);
            if self.units() > 0 {
                decay.choose(&stage);
            }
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
        let mut refined = Self { estimate: stage.finish(), misfit: stage.misfit(), ..self.clone() };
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
        let plant = Weights::of(&self.plant).in_basis(&affine)?.model(inputs, sizes);
        let belief = Belief { mean: mean.as_slice().to_vec(), covariance: covariance.as_slice().to_vec() };
        plant.network.weights.iter().all(|weight| weight.is_finite()).then(|| self.with_plant(plant, belief))
    }
}

/// A ridge for each group of the network's weights, chosen by MacKay's evidence rule.
///
/// The groups are the weights from each signal, the biases, and the weights into each state. A signal that acts
/// linearly thus drops out of the network, and the model stays right where that signal leaves the data.
struct Decay {
    /// The group of each weight; the linear path has none.
    groups: Vec<Option<usize>>,
    ridges: Vec<f64>,
}

impl Decay {
    fn new(candidate: &Candidate) -> Self {
        let (states, read, units) = (candidate.plant.states(), candidate.plant.inputs.centres.len(), candidate.units());
        let sense = (0..units).flat_map(|_| (0..=read).map(Some));
        let last = (0..states).flat_map(|state| {
            (0..=read + units).map(move |column| (read..read + units).contains(&column).then_some(read + 1 + state))
        });
        let mut ridges = candidate.ridges.clone();
        ridges.resize(read + 1 + states, 1.0);
        Self { groups: sense.chain(last).collect(), ridges }
    }

    fn apply(&self, stage: &mut Stage<'_>) {
        stage.ridge = self.groups.iter().map(|group| group.map_or(1e-4, |group| self.ridges[group])).collect();
    }

    fn choose(&mut self, stage: &Stage<'_>) {
        let Some(factor) = stage.information().and_then(DMatrix::cholesky) else { return };
        let (variances, repeats) = (factor.inverse().diagonal(), stage.errors.repeats().min(20.0));
        for (group, ridge) in self.ridges.iter_mut().enumerate() {
            let members = || (0..self.groups.len()).filter(|&weight| self.groups[weight] == Some(group));
            let determined: f64 = members().map(|weight| 1.0 - *ridge * variances[weight]).sum();
            let squares: f64 = members().map(|weight| stage.parameters()[weight].powi(2)).sum();
            let wanted = repeats * determined.max(1e-3) / squares.max(1e-12);
            *ridge = wanted.clamp(*ridge / 10.0, *ridge * 10.0).clamp(1e-2, 1e7);
        }
    }
}
