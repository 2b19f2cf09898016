//! One trainer on a problem, with the search for shortcuts that guides it if it explores.

use costate_autodiff::random;

use super::prior::prior;
use super::setup::Setup;
use super::shooting::Shooting;
use super::trajectories::BestTrajectories;
use crate::trainer::{Agent, Examples, Guide, Imitation, Phase, Settings, Trainer};

/// The updates from one round of shooting to the next.
const SHOOTING_INTERVAL: usize = 32;
/// The share of an explorer's updates that polish its law, and the factor on their learning rates.
const POLISHING: f64 = 0.2;
const POLISHING_PACE: f64 = 0.07;

pub(super) struct Attempt {
    pub trainer: Trainer,
    pub shooting: Option<Shooting>,
    pub imitation: Imitation,
}

/// The best trajectories, as examples for the actor.
struct Shortcuts<'a> {
    setup: &'a Setup<'a>,
    shooting: &'a mut Shooting,
    imitation: &'a mut Imitation,
}

impl Guide for Shortcuts<'_> {
    fn pull(&mut self, update: usize, agent: &Agent, force: f64) -> Option<&[f32]> {
        if update.is_multiple_of(SHOOTING_INTERVAL) {
            self.shooting.shoot(self.setup, agent);
        }
        self.imitation.gradient(self.shooting, agent, force)
    }
}

impl Examples for Shooting {
    fn chances(&self) -> &[f64] {
        &self.chances
    }

    fn path(&self, run: usize) -> &[f32] {
        &self.trajectories.best[run].path
    }
}

impl Attempt {
    /// `streams` is the first of the random streams that it may use. Its shooting begins with the `known` trajectories.
    pub fn new(setup: &Setup<'_>, settings: Settings, streams: u64, known: Option<&BestTrajectories>) -> Self {
        let [rng, examples] =
            [1, 2].map(|it| random::stream(setup.options.seed, streams + settings.blocks as u64 + it));
        let shooting = (settings.imitation > 0.0)
            .then(|| Shooting::new(known.cloned().unwrap_or_else(|| BestTrajectories::new(setup)), rng));
        let trainer = Trainer::new(setup, prior(setup, &settings), settings, [setup.options.seed, streams]);
        Self { imitation: Imitation::new(trainer.agent(), examples), trainer, shooting }
    }

    /// Gives both attempts the better of their trajectories.
    pub fn share_trajectories(&mut self, other: &mut Self) {
        if let (Some(own), Some(other)) = (&mut self.shooting, &mut other.shooting) {
            own.trajectories.merge(&other.trajectories);
            other.trajectories.merge(&own.trajectories);
        }
    }

    /// Trains an explorer that has a search for shortcuts: first to find its ways, and then to polish them.
    pub fn explore(&mut self, setup: &Setup<'_>, mut observe: impl FnMut(f64)) {
        let Self { trainer, shooting: Some(shooting), imitation } = self else { return };
        let (settings, mut guide) = (trainer.settings.clone(), Shortcuts { setup, shooting, imitation });
        let polishing = (POLISHING * settings.updates as f64) as usize;
        trainer.train(Phase::first(settings.updates - polishing), Some(&mut guide), &mut observe);
        // Exact gradients alone would move the lines between the ways, so the guide stays.
        trainer.settings = settings.polishing();
        let polish = Phase { pace: POLISHING_PACE, anneals: false, ..Phase::first(polishing) };
        trainer.train(polish, Some(&mut guide), &mut observe);
        trainer.settings = settings;
        shooting.survey(setup, trainer.agent());
    }
}
