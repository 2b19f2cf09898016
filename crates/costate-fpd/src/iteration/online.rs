//! Learning beside a running plant, one step at a time.

use costate_autodiff::random;
use costate_plants::learned::{LearnError, LearnedModel, Learner};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use super::AdaptiveCritic;
use crate::error::require;
use crate::{Error, ForwardModel, Lookahead};

/// The model's learning rate stays near one for about this many steps per input, and then falls as one over time.
const EAGER_STEPS: f64 = 8.0;

/// A forward model, a critic and a controller that all learn from each step of a plant.
///
/// The controller's own randomness is the independent excitation that the model needs.
#[derive(Clone, Debug)]
pub struct Online {
    agent: AdaptiveCritic,
    model: Learner,
    covariance: DMatrix<f64>,
    steps: usize,
    memory: usize,
}

impl Online {
    /// Starts from `model`, which may be untrained. Of the agent's task only the ideal counts, not the plant.
    /// Learning slows down for `memory` steps, and from then on keeps its pace, so as to follow a changing plant.
    pub fn new(agent: AdaptiveCritic, model: LearnedModel, memory: usize) -> Result<Self, Error> {
        let task = &agent.task;
        if (model.states(), model.controls()) != (task.point(), task.controls) || task.point() != task.states {
            return Err(Error::WrongSize("the model".to_owned()));
        }
        require(memory > task.states, "`memory`", memory as f64, format!("above {}", task.states))?;
        let covariance = task.densities(&agent.points[0], &vec![0.0; task.controls]).ideal_state.covariance_matrix();
        Ok(Self { agent, model: Learner::new(model), covariance, steps: 0, memory })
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
        self.steps += 1;
        let (age, eager) = (self.steps.min(self.memory) as f64, EAGER_STEPS * (state.len() + control.len()) as f64);
        let miss = DVector::from_column_slice(next) - DVector::from_column_slice(self.model.predict(state, control));
        self.model.learn(next, eager / (eager + age));
        // Early misses are the model's and not the noise's, so they fade faster than in a plain mean.
        let share = 4.0 / (age + 4.0 * (state.len() + 1) as f64);
        self.covariance.ger(share, &miss, &miss, 1.0 - share);

        let model = self.model()?;
        self.agent.task = self.agent.task.with_plant(|state, control| model.density(state, control))?;
        self.agent.lookahead = Lookahead::new(&self.agent.task, self.agent.settings.components, &self.agent.rule);
        self.agent.round().map(drop)
    }

    /// The critic and the controller as they now stand.
    pub fn agent(&self) -> &AdaptiveCritic {
        &self.agent
    }

    /// The forward model as it now stands.
    pub fn model(&self) -> Result<ForwardModel, Error> {
        ForwardModel::with_covariance(self.model.model().clone(), &self.covariance)
    }
}
