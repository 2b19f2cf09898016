//! An environment with its budget of steps, and all that it has shown.

use crate::environment::{Environment, Error, Spaces, Step};

/// One step, as it was observed.
#[derive(Clone, Debug)]
pub struct Transition {
    pub from: Vec<f64>,
    pub action: Vec<f64>,
    pub to: Vec<f64>,
    pub reward: f64,
    pub terminated: bool,
    /// Whether the action was drawn at random, with no controller.
    pub random: bool,
}

#[derive(Clone, Debug)]
pub struct Experience {
    pub spaces: Spaces,
    /// The first observation of each episode.
    pub starts: Vec<Vec<f64>>,
    /// All of them are finite.
    pub transitions: Vec<Transition>,
    /// The steps after which an episode was cut off, once one has been.
    pub time_limit: Option<usize>,
}

/// The only way to the environment, so that no step goes uncounted.
pub struct Session<'a> {
    environment: &'a mut dyn Environment,
    pub experience: Experience,
    /// The steps that may still be taken.
    pub left: usize,
    /// The latest observation, and the steps since the episode began.
    pub observation: Vec<f64>,
    pub age: usize,
}

impl<'a> Session<'a> {
    pub fn new(environment: &'a mut dyn Environment, steps: usize) -> Result<Self, Error> {
        let spaces = environment.spaces();
        spaces.validate()?;
        let experience = Experience { spaces, starts: Vec::new(), transitions: Vec::new(), time_limit: None };
        Ok(Self { environment, experience, left: steps, observation: Vec::new(), age: 0 })
    }

    pub fn reset(&mut self) -> Result<(), Error> {
        (self.observation, self.age) = (self.environment.reset(), 0);
        if !self.is_finite(&self.observation)? {
            return Err(Error::Start);
        }
        self.experience.starts.push(self.observation.clone());
        Ok(())
    }

    /// Takes a step, of which one must be left. Nothing, if the simulation has broken down, which ends the episode.
    pub fn step(&mut self, wanted: &[f64], random: bool) -> Result<Option<Step>, Error> {
        // Most environments take single precision, so the action is recorded as they will see it.
        let bounds = self.experience.spaces.actions.iter().map(|bounds| bounds.in_single_precision());
        let action: Vec<f64> = bounds.zip(wanted).map(|(bounds, &it)| bounds.nearest((it as f32).into())).collect();
        (self.left, self.age) = (self.left - 1, self.age + 1);
        let step = self.environment.step(&action);
        if !(self.is_finite(&step.observation)? && step.reward.is_finite()) {
            return Ok(None);
        }
        if step.truncated {
            self.experience.time_limit = self.experience.time_limit.max(Some(self.age));
        }
        let (to, reward, terminated) = (step.observation.clone(), step.reward, step.terminated);
        let from = std::mem::replace(&mut self.observation, to.clone());
        self.experience.transitions.push(Transition { from, action, to, reward, terminated, random });
        Ok(Some(step))
    }

    fn is_finite(&self, observation: &[f64]) -> Result<bool, Error> {
        let (found, wanted) = (observation.len(), self.experience.spaces.observations.len());
        if found != wanted {
            return Err(Error::Shape { found, wanted });
        }
        // Beyond single precision, no controller could read it.
        Ok(observation.iter().all(|&value| (value as f32).is_finite()))
    }
}
