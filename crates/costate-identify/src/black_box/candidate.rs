//! One model of one size, and how it is refined.

use costate_autodiff::random;
use costate_autodiff::random::Stream;
use costate_plants::learned::{LearnedModel, Scaling};
use nalgebra::DMatrix;

use super::Structure;
use super::disturbance::Disturbance;
use super::weights::Weights;
use crate::Rectifier;
use crate::shooting::{Belief, Estimate, System};
use crate::summary::Summary;

/// Errors that are at most this many times their white part leave nothing to explain.
pub(super) const WHITE: f64 = 1.05;

/// A model with what has been learnt about it. Its first states are the outputs.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub plant: LearnedModel,
    pub form: Form,
    pub estimate: Estimate,
    /// Its misfit on the rows that it was last refined on.
    pub misfit: f64,
    /// The most by which an output's error there exceeds its own white part, as a factor.
    pub colour: f64,
    /// The linear model that its network grew from, as [`Weights::direct`].
    pub(super) origin: DMatrix<f64>,
    /// The last choice of [`Decay`] for each group of weights.
    pub(super) ridges: Vec<f64>,
}

/// What a model has beside its weights.
#[derive(Clone, Debug, Default)]
pub(super) struct Form {
    /// The outputs that are pure integrals: no change depends on them.
    pub integrating: Vec<usize>,
    pub rectifier: Option<Rectifier>,
    /// With this, it is fitted by the errors of its Kalman filter; without, by those of free runs.
    pub disturbance: Option<Disturbance>,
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
            form: Form::default(),
            estimate,
            misfit: f64::INFINITY,
            colour: f64::INFINITY,
            ridges: Vec::new(),
        }
    }

    pub fn units(&self) -> usize {
        self.plant.hidden().iter().sum()
    }

    pub fn outputs(&self) -> usize {
        self.estimate.noise.len()
    }

    pub fn input_spreads(&self) -> &[f64] {
        &self.plant.inputs.spreads[self.plant.states()..]
    }

    pub fn structure(&self) -> Structure {
        Structure { states: self.plant.states(), units: self.units(), lags: None }
    }

    pub fn is_disturbed(&self) -> bool {
        self.form.disturbance.is_some_and(Disturbance::is_present)
    }

    pub fn has_loads(&self) -> bool {
        self.form.disturbance.is_some_and(Disturbance::has_loads)
    }

    /// Whether its errors are more than the sensors' noise.
    pub fn is_wanting(&self) -> bool {
        self.is_disturbed() || self.colour > WHITE
    }

    /// `∂x′/∂x` and `∂x′/∂u` in the middle of the log.
    pub fn linearised(&self) -> (DMatrix<f64>, DMatrix<f64>) {
        let (state, input) = self.plant.inputs.centres.split_at(self.plant.states());
        self.plant.slopes(state, input)
    }

    /// The plant as a system whose parameters are its weights.
    pub fn system(&self) -> System {
        let Self { plant, form, .. } = self;
        let sizes = [plant.states(), plant.controls(), plant.network.weights.len()];
        System::trace(sizes, vec![false; self.outputs()], |graph, [state, input, weights]| {
            let mut seen = state.to_vec();
            form.integrating.iter().for_each(|&at| seen[at] = graph.constant(plant.inputs.centres[at]));
            let mut next = plant.next_with(weights, &seen, input);
            form.integrating.iter().for_each(|&at| next[at] = next[at] + (state[at] - seen[at]));
            state[..self.outputs()].iter().map(|&value| Rectifier::reading(form.rectifier, value)).chain(next).collect()
        })
    }

    /// The system and its estimate, with loads if it has any.
    pub fn loaded(&self) -> (System, Estimate) {
        match self.has_loads() {
            true => (self.system().with_loads(), self.estimate.with_loads(self.input_spreads())),
            false => (self.system(), self.estimate.clone()),
        }
    }

    pub(super) fn with_plant(&self, plant: LearnedModel, origin: DMatrix<f64>, belief: Belief) -> Self {
        let estimate = Estimate { parameters: plant.network.weights.clone(), belief, ..self.estimate.clone() };
        Self {
            plant,
            form: self.form.clone(),
            estimate,
            misfit: self.misfit,
            colour: self.colour,
            origin,
            ridges: Vec::new(),
        }
    }

    /// The same model with more units in its network.
    pub fn with_units(&self, added: usize, rng: &mut Stream) -> Self {
        let LearnedModel { inputs, changes, .. } = &self.plant;
        let weights = Weights::of(&self.plant).with_units(added, inputs, rng).blind_to(&self.form.integrating, inputs);
        let origin = if self.units() == 0 { &weights.direct } else { &self.origin };
        self.with_plant(
            weights.model(inputs.clone(), changes.spreads.clone()),
            origin.clone(),
            self.estimate.belief.clone(),
        )
    }

    /// Nearly the same linear model, with these outputs as pure integrals too.
    pub fn integrating(&self, outputs: &[usize]) -> Self {
        let (LearnedModel { inputs, changes, .. }, states) = (&self.plant, self.plant.states());
        let (weights, hidden) = (Weights::of(&self.plant), states - self.outputs());
        // The hidden states are measured from where they lie when only such an output has moved.
        let mut basis = DMatrix::identity(states, states + 1);
        let solver = (hidden > 0).then(|| weights.direct.columns(self.outputs(), hidden).into_owned());
        let solver = solver.and_then(|by_hidden| by_hidden.try_svd(true, true, f64::EPSILON, 1_000));
        for &output in outputs {
            if let Some(along) = solver.as_ref().and_then(|svd| svd.solve(&weights.direct.column(output), 0.0).ok()) {
                basis.view_mut((self.outputs(), output), (hidden, 1)).copy_from(&-&along);
                basis
                    .view_mut((self.outputs(), states), (hidden, 1))
                    .zip_apply(&along, |to, it| *to += it * inputs.centres[output]);
            }
        }
        let weights = weights.in_basis(&basis).unwrap_or(weights).blind_to(outputs, inputs);
        let plant = weights.model(inputs.clone(), changes.spreads.clone());
        let mut integrating = self.with_plant(plant, weights.direct, self.estimate.belief.clone());
        integrating.form.integrating.extend(outputs);
        integrating
    }

    /// Ways to give it one more state: a quick one, and a slow one.
    pub fn grown(&self, summary: &Summary) -> [Self; 2] {
        let (mut rng, [fast, slow]) = (random::stream(0, self.plant.states() as u64), summary.pace);
        [0.2 * fast as f64, slow as f64].map(|rows| self.with_state(rows, &mut rng))
    }

    /// The same model with one more hidden state, which forgets in about this many rows.
    fn with_state(&self, rows: f64, rng: &mut Stream) -> Self {
        let (states, rate) = (self.plant.states(), 1.0 / (1.0 + rows));
        let weights = Weights::of(&self.plant).with_state(rate, &self.plant.inputs, rng);
        let (mut inputs, changes) = (self.plant.inputs.clone(), [&self.plant.changes.spreads[..], &[rate]].concat());
        inputs.centres.insert(states, 0.0);
        inputs.spreads.insert(states, 1.0);
        let weights = weights.blind_to(&self.form.integrating, &inputs);
        let mut origin = self.origin.clone().insert_row(states, 0.0).insert_column(states, 0.0);
        origin.set_row(states, &weights.direct.row(states));
        self.with_plant(weights.model(inputs, changes), origin, self.estimate.belief.extended(&[1.0]))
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
}
