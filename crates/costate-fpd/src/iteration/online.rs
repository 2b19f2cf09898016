//! Learning beside a running plant, one step at a time.

use costate_autodiff::{Network, random, vectorised};
use costate_plants::learned::{LearnError, LearnedModel};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use super::AdaptiveCritic;
use crate::error::require;
use crate::{Error, ForwardModel, Lookahead};

/// The variance of each weight before any step is seen, beside that of the noise.
const IGNORANCE: f64 = 1e6;

/// A forward model, a critic and a controller that all learn from each step of a plant.
///
/// The model's last layer, which reads the inputs too, learns by recursive least squares; any hidden layers stay as
/// they are. The controller's own randomness is the independent excitation that the model needs.
#[derive(Clone, Debug)]
pub struct Online {
    agent: AdaptiveCritic,
    model: LearnedModel,
    /// The covariance of the weights in a row of the model's last layer, beside that of the noise.
    weight_covariance: DMatrix<f64>,
    covariance: DMatrix<f64>,
    steps: usize,
    memory: usize,
}

impl Online {
    /// Starts from `model`, which may be untrained. Of the agent's task only the ideal counts, not the plant.
    /// A step is forgotten over about `memory` later ones, so that the model can follow a changing plant.
    pub fn new(agent: AdaptiveCritic, model: LearnedModel, memory: usize) -> Result<Self, Error> {
        let task = &agent.task;
        if (model.states(), model.controls()) != (task.point(), task.controls) || task.point() != task.states {
            return Err(Error::WrongSize("the model".to_owned()));
        }
        require(memory > task.states, "`memory`", memory as f64, format!("above {}", task.states))?;
        let covariance = task.densities(&agent.points[0], &vec![0.0; task.controls]).ideal_state.covariance_matrix();
        let features = model.network.architecture.layers().last().map_or(0, |last| last.from.len()) + 1;
        Ok(Self {
            agent,
            model,
            weight_covariance: DMatrix::identity(features, features) * IGNORANCE,
            covariance,
            steps: 0,
            memory,
        })
    }

    /// Draws a command, within the limits.
    pub fn act(&self, state: &[f64], rng: &mut impl Rng) -> Vec<f64> {
        let unit: Vec<f64> = (0..self.agent.task.controls).map(|_| random::normal(rng)).collect();
        self.agent.task.clipped(&self.agent.density(state).pick(rng.random()).draw(&unit))
    }

    /// Moves the model and its covariance toward one step of the plant, and takes a round on that model.
    pub fn observe(&mut self, state: &[f64], control: &[f64], next: &[f64]) -> Result<(), Error> {
        let task = &self.agent.task;
        if [state.len(), control.len(), next.len()] != [task.states, task.controls, task.states] {
            return Err(Error::WrongSize("the step".to_owned()));
        }
        if !state.iter().chain(control).chain(next).all(|value| value.is_finite()) {
            return Err(LearnError::NotFinite(self.steps).into());
        }
        self.learn_model(state, control, next);
        let model = self.model()?;
        self.agent.task = self.agent.task.with_plant(|state, control| model.density(state, control))?;
        self.agent.lookahead = Lookahead::new(&self.agent.task, self.agent.settings.components, &self.agent.rule);
        self.agent.round().map(drop)
    }

    fn learn_model(&mut self, state: &[f64], control: &[f64], next: &[f64]) {
        let miss = DVector::from_column_slice(next) - DVector::from_vec(self.model.next(state, control));
        let LearnedModel { inputs, changes, network: Network { architecture, weights } } = &mut self.model;
        let (mut units, last) =
            (vec![0.0; architecture.units()], &architecture.layers()[architecture.layers().len() - 1]);
        let scaled: Vec<f64> = inputs.scale(state.iter().chain(control).copied()).collect();
        units[architecture.inputs()].copy_from_slice(&scaled);
        vectorised!(simd => architecture.forward(simd, weights, &mut units));
        let features = DVector::from_column_slice(&units[last.from.clone()]).push(1.0);

        let pull = &self.weight_covariance * &features;
        let innovation_variance = 1.0 + features.dot(&pull);
        let rows = weights[last.weights.clone()].chunks_exact_mut(features.len());
        for ((row, miss), spread) in rows.zip(&miss).zip(&changes.spreads) {
            row.iter_mut()
                .zip(&pull)
                .for_each(|(weight, pull)| *weight += pull * miss / (spread * innovation_variance));
        }
        self.weight_covariance -= &pull * pull.transpose() / innovation_variance;
        // Without this bound, the covariance would grow for ever in a direction that nothing excites.
        if self.weight_covariance.trace() < IGNORANCE {
            self.weight_covariance /= 1.0 - 1.0 / self.memory as f64;
        }
        self.steps += 1;
        let share = 1.0 / (self.steps + 1).min(self.memory) as f64;
        self.covariance.ger(share / innovation_variance, &miss, &miss, 1.0 - share);
    }

    /// The critic and the controller as they now stand.
    pub fn agent(&self) -> &AdaptiveCritic {
        &self.agent
    }

    /// The forward model as it now stands.
    pub fn model(&self) -> Result<ForwardModel, Error> {
        ForwardModel::with_covariance(self.model.clone(), &self.covariance)
    }
}
