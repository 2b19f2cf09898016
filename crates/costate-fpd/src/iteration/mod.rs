//! The paper's adaptive critic: small networks fitted, round by round, to targets at a fixed set of states.

mod law;
mod online;
mod settings;
mod surface;

use costate_autodiff::{Number, Tape, random};
use costate_plants::learned::Scaling;
use law::Law;
use nalgebra::{DMatrix, DVector};
pub use online::Online;
pub(crate) use settings::validate_components;
pub use settings::{Covariance, Schedule, Settings};
use surface::Surface;

use crate::error::require;
use crate::{Densities, Error, Lookahead, Mixture, Normal, Outlook, Rule, Task};

/// Under policy iteration, a network that has not converged after this many fits is taken as it is.
const MOST_FITS: usize = 40;
/// The critic has diverged once its targets are this many times the first ones.
const DIVERGED: f64 = 1e12;

/// Why learning ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// A round changed nothing by more than the tolerance.
    Converged {
        /// How many rounds it took.
        rounds: usize,
    },
    /// The rounds ran out first.
    RoundLimit,
}

/// A critic that learns the costate `λ = ∇V`, and the randomised controller that it improves.
#[derive(Clone, Debug)]
pub struct AdaptiveCritic {
    task: Task,
    settings: Settings,
    rule: Rule,
    lookahead: Lookahead,
    points: Vec<Vec<f64>>,
    critic: Vec<Surface>,
    law: Law,
    rounds: usize,
    /// The size of the first targets that were not zero.
    first_size: Option<f64>,
}

impl AdaptiveCritic {
    /// Ready to learn at `points`. They should reach well past the states of interest, because the critic is asked
    /// about every next state.
    pub fn new(task: &Task, points: Vec<Vec<f64>>, settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let (size, noises) = (task.point(), task.controls + task.states);
        require(points.len() > size, "the number of points", points.len() as f64, format!("above {size}"))?;
        if points.iter().any(|point| point.len() != size) {
            return Err(Error::WrongSize("a point".to_owned()));
        }
        let rule = settings.rule.clone().unwrap_or_else(|| Rule::new(noises, settings.seed));
        if rule.nodes.is_empty() || rule.nodes.iter().any(|(_, node)| node.len() != noises) {
            return Err(Error::WrongSize("the rule".to_owned()));
        }
        let scaling = Scaling::of_rows(&DMatrix::from_vec(size, points.len(), points.concat()));
        let ideal = task.densities(&scaling.centres, &vec![0.0; task.controls]).ideal_control;
        for point in &points {
            let Densities { plant, ideal_state, ideal_control } = task.densities(point, &task.clipped(&ideal.mean));
            let noises = plant.components.iter().map(|normal| ("noise", normal));
            for (name, normal) in noises.chain([("ideal state", &ideal_state), ("ideal control", &ideal_control)]) {
                let name = format!("the covariance of the {name} at {point:?}");
                Normal::new(&normal.mean.clone().into(), &normal.covariance_matrix(), &name)?;
            }
        }
        let mut rng = random::stream(settings.seed, 1);
        let law = Law::new(&ideal, &scaling, settings, &mut rng);
        let output = |_| Surface::new(0.0, settings.critic_units, &scaling, settings.random_start, &mut rng);
        Ok(Self {
            critic: (0..task.states).map(output).collect(),
            lookahead: Lookahead::new(task, settings.components, &rule),
            task: task.clone(),
            settings: settings.clone(),
            rule,
            points,
            law,
            rounds: 0,
            first_size: None,
        })
    }

    /// Takes rounds until they change nothing. Running out of them is an outcome; divergence is an error.
    pub fn learn(&mut self) -> Result<Stop, Error> {
        for rounds in 1..=self.settings.rounds {
            if self.round()? < self.settings.tolerance {
                return Ok(Stop::Converged { rounds });
            }
        }
        Ok(Stop::RoundLimit)
    }

    /// One round of the schedule. Returns the larger relative change that it made, in the critic or the controller.
    pub fn round(&mut self) -> Result<f64, Error> {
        self.rounds += 1;
        let changes = match self.settings.schedule {
            Schedule::ValueIteration => [self.improve_controller()?, self.fit_critic()?],
            Schedule::PolicyIteration => [self.repeat(Self::fit_critic)?, self.repeat(Self::improve_controller)?],
        };
        Ok(changes[0].max(changes[1]))
    }

    /// Repeats a step until it converges, and returns the change that the first made.
    fn repeat(&mut self, step: fn(&mut Self) -> Result<f64, Error>) -> Result<f64, Error> {
        let first = step(self)?;
        for _ in 1..MOST_FITS {
            if step(self)? < self.settings.tolerance / 10.0 {
                break;
            }
        }
        Ok(first)
    }

    fn fit_critic(&mut self) -> Result<f64, Error> {
        let (outlooks, before) = (self.look_ahead()?, self.critic());
        for (state, surface) in self.critic.iter_mut().enumerate() {
            let targets = outlooks.iter().map(|outlook| outlook.costate[state]);
            surface.fit(&self.points, &DVector::from_iterator(outlooks.len(), targets));
        }
        Ok(self.change(&before, &self.critic()))
    }

    fn improve_controller(&mut self) -> Result<f64, Error> {
        let (outlooks, before) = (self.look_ahead()?, self.law());
        self.law.improve(&self.task, (&self.points, &outlooks), &self.settings)?;
        Ok(self.change(&before, &self.law()))
    }

    fn look_ahead(&mut self) -> Result<Vec<Outlook>, Error> {
        let outlooks = self.lookahead.at(&self.law(), &self.critic(), &self.points);
        let size: f64 = outlooks.iter().flat_map(|outlook| &outlook.costate).map(|entry| entry.abs()).sum();
        self.first_size = self.first_size.or((size > 0.0).then_some(size));
        let bounded = size.is_finite() && self.first_size.is_none_or(|first| size < DIVERGED * first);
        if bounded { Ok(outlooks) } else { Err(Error::Diverged { round: self.rounds }) }
    }

    /// How far two functions differ at the points, beside the size of the second.
    fn change(&self, before: &Tape, after: &Tape) -> f64 {
        let [before, after] = [before, after].map(|tape| {
            let mut machine = costate_autodiff::Machine::<f64>::new(tape);
            DVector::from_vec(self.points.iter().flat_map(|point| machine.run(&[point]).to_vec()).collect())
        });
        (before - &after).amax() / after.amax().max(f64::MIN_POSITIVE)
    }

    /// The critic's costate at a point.
    pub fn costate<N: Number>(&self, point: &[N]) -> Vec<N> {
        self.critic.iter().map(|surface| surface.at(point)).collect()
    }

    /// The controller's density at a point. A draw from it is a demand, still to be clipped to the limits.
    pub fn density<N: Number>(&self, point: &[N]) -> Mixture<N> {
        self.law.at(point)
    }

    /// The controller as a tape from a point to a [flat mixture](Mixture::flat).
    pub fn law(&self) -> Tape {
        self.law.tape()
    }

    fn critic(&self) -> Tape {
        Tape::trace(self.task.point(), |_, point| self.costate(point))
    }
}
