//! An actor, a critic, a model and a strategy, put together.

use costate_autodiff::Pack;
use costate_autodiff::random::{self, Stream};
use costate_controllers::actor::{Actor, ActorSettings};
use costate_critics::model::{Model, Step};
use costate_critics::{Assessment, Critic, CriticSettings, Kind, Law, SetupError, Source, When};

use super::divergence::Watch;
use super::{Divergence, Judge, Moves, Schedule, Strategy};

/// Everything that defines a [`Learner`] but its model and its strategy.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The controller.
    pub actor: ActorSettings,
    /// The critic.
    pub critic: CriticSettings,
    /// A trial has diverged once a state that a network sees is this many times its range. It may be infinite.
    pub runaway: f64,
    /// Seeds the first weights, random starts and exploration.
    pub seed: u64,
    /// The number of the trial in the first lane. A trial draws the same random numbers in whichever lane it runs.
    pub first_trial: u64,
}

impl Settings {
    /// With `runaway` at 100, and the first trials of seed 0.
    pub fn new(actor: ActorSettings, critic: CriticSettings) -> Self {
        Self { actor, critic, runaway: 100.0, seed: 0, first_trial: 0 }
    }
}

/// An adaptive-critic design that learns from one step at a time, with an independent trial in each lane of `P`.
#[derive(Clone, Debug)]
pub struct Learner<P, M, S = Schedule> {
    /// Gives the plant's derivatives.
    pub model: M,
    /// Decides what is learnt from each step.
    pub strategy: S,
    pub(super) core: Core<P>,
}

/// All that does not depend on the types of model and strategy, and so is compiled once.
#[derive(Clone, Debug)]
pub(super) struct Core<P> {
    actor: Actor<P>,
    shadow_actor: Actor<P>,
    critic: Critic<P>,
    frozen_critic: Critic<P>,
    assessment: Assessment<P>,
    count: u64,
    watch: Watch<P>,
    pub step: Step<P>,
    pub streams: Vec<Stream>,
}

impl<P: Pack, M: Model<P>, S: Strategy> Learner<P, M, S> {
    /// Checks the settings against the model, and draws the first weights.
    pub fn new(settings: &Settings, model: M, strategy: S) -> Result<Self, SetupError> {
        Ok(Self { core: Core::new(settings, &model)?, model, strategy })
    }

    /// The controls for these states and references.
    ///
    /// This and [`Learner::learn`] fail once every trial has diverged, and from then on until [`Learner::resume`].
    pub fn act(&mut self, state: &[P], reference: &[P]) -> Result<&[P], Divergence> {
        let Step { sizes, point, .. } = &mut self.core.step;
        point[..sizes.states].copy_from_slice(state);
        point[sizes.varying()..].copy_from_slice(reference);
        self.core.act();
        self.core.check(When::Now)?;
        Ok(self.core.step.control())
    }

    /// The controls last given. Overwrite them before learning if the plant got others, for exploration or at a limit.
    pub fn applied(&mut self) -> &mut [P] {
        self.core.controls()
    }

    /// Learns from what followed the last [`Learner::act`]. A measurement that is not finite leaves a single learner's
    /// weights as they were.
    pub fn learn(&mut self, next_state: &[P], next_reference: &[P], utility: P) -> Result<(), Divergence> {
        let step = &mut self.core.step;
        step.next[..step.sizes.states].copy_from_slice(next_state);
        step.next[step.sizes.varying()..].copy_from_slice(next_reference);
        step.utility = utility;
        self.core.check(When::Next)?;
        self.core.learn(&mut self.model, &mut self.strategy);
        Ok(())
    }

    /// How many steps it has learnt from.
    pub fn count(&self) -> u64 {
        self.core.count
    }

    /// The actor.
    pub fn actor(&self) -> &Actor<P> {
        &self.core.actor
    }

    /// The critic.
    pub fn critic(&self) -> &Critic<P> {
        &self.core.critic
    }

    /// What the critic made of the last step that it assessed.
    pub fn assessment(&self) -> &Assessment<P> {
        &self.core.assessment
    }

    /// Changes the learning rates.
    pub fn set_rates(&mut self, actor: f64, critic: f64) {
        let core = &mut self.core;
        (core.actor.network.rate, core.shadow_actor.network.rate, core.critic.network.rate) = (actor, actor, critic);
    }

    /// Starts the actor and its shadow from known weights, such as those of a law that is already stable.
    pub fn set_actor_weights(&mut self, weights: &[P]) {
        self.core.actor.network.weights_mut().copy_from_slice(weights);
        self.core.shadow_actor.network.copy_weights(&self.core.actor.network);
    }

    /// Why the trial in a lane diverged, if it has. Its numbers mean nothing after that.
    pub fn divergence(&self, lane: usize) -> Option<Divergence> {
        self.core.watch.reports[lane]
    }

    /// Forgets all divergence, as after a sensor's fault has been mended.
    pub fn resume(&mut self) {
        let core = &mut self.core;
        core.watch.clear();
        (core.assessment, core.step.utility) = (Assessment::new(&core.critic), P::default());
    }
}

impl<P: Pack> Core<P> {
    fn new(settings: &Settings, model: &dyn Model<P>) -> Result<Self, SetupError> {
        let Settings { ref actor, ref critic, runaway, seed, first_trial } = *settings;
        SetupError::unless(runaway > 0.0, "runaway", runaway, "positive")?;
        if !model.has_derivatives() && critic.kind != Kind::AdHdp {
            return Err(SetupError::NeedsModel(critic.kind));
        }
        let sizes = critic.network.widen(actor.network.widen(model.sizes()));
        let bound = |state| {
            let inputs = actor.network.inputs.iter().chain(&critic.network.inputs);
            let ranges = inputs.filter(|input| input.source == Source::State(state)).map(|input| input.range);
            runaway * ranges.reduce(f64::max).unwrap_or(f64::INFINITY)
        };
        let watch = Watch::new((0..sizes.states).map(bound).collect());
        let stream = |lane| random::stream(seed, first_trial.wrapping_add(lane as u64));
        let mut streams: Vec<_> = (0..P::LANES).map(stream).collect();
        let (actor, critic) = (Actor::new(actor, sizes, &mut streams)?, Critic::new(critic, sizes, &mut streams)?);
        let point = vec![P::default(); sizes.point()];
        Ok(Self {
            shadow_actor: actor.clone(),
            frozen_critic: critic.clone(),
            assessment: Assessment::new(&critic),
            actor,
            critic,
            count: 0,
            watch,
            step: Step { sizes, next: point.clone(), point, utility: P::default() },
            streams,
        })
    }

    pub fn controls(&mut self) -> &mut [P] {
        &mut self.step.point[self.step.sizes.states..self.step.sizes.varying()]
    }

    pub fn act(&mut self) {
        let Step { sizes, point, .. } = &mut self.step;
        let controls = self.actor.act(When::Now, point);
        point[sizes.states..sizes.varying()].copy_from_slice(controls);
    }

    pub fn check(&mut self, when: When) -> Result<(), Divergence> {
        let point = if when == When::Now { &self.step.point } else { &self.step.next };
        self.watch.check(self.count, point, &self.step, &self.assessment)
    }

    pub fn learn(&mut self, model: &mut dyn Model<P>, strategy: &mut dyn Strategy) {
        model.observe(&self.step);
        strategy.learn(&mut Turn { core: self, model, assessed: false });
        self.count += 1;
    }
}

/// One step in the hands of a strategy.
struct Turn<'a, P> {
    core: &'a mut Core<P>,
    model: &'a mut dyn Model<P>,
    assessed: bool,
}

impl<P: Pack> Turn<'_, P> {
    fn assessed(&mut self) -> &mut Core<P> {
        if !self.assessed {
            self.assess(Judge::Live);
        }
        self.core
    }
}

impl<P: Pack> Moves for Turn<'_, P> {
    fn count(&self) -> u64 {
        self.core.count
    }

    fn assess(&mut self, judge: Judge) {
        let Core { actor, critic, frozen_critic, assessment, step, .. } = self.core;
        let critic = if judge == Judge::Live { critic } else { frozen_critic };
        critic.assess(step, self.model, actor, assessment);
        self.assessed = true;
    }

    fn train_critic(&mut self) {
        let Core { critic, step, assessment, .. } = self.assessed();
        critic.train(step, assessment);
    }

    fn train_actor(&mut self) {
        let Core { actor, assessment, .. } = self.assessed();
        actor.improve(&assessment.control_slope);
    }

    fn train_shadow_actor(&mut self) {
        let Core { shadow_actor, step, assessment, .. } = self.assessed();
        shadow_actor.act(When::Now, &step.point);
        shadow_actor.improve(&assessment.control_slope);
    }

    fn freeze_critic(&mut self) {
        self.core.frozen_critic.network.copy_weights(&self.core.critic.network);
    }

    fn adopt_shadow_actor(&mut self) {
        self.core.actor.network.copy_weights(&self.core.shadow_actor.network);
    }

    fn critic_error(&self) -> f64 {
        let alive = (0..P::LANES).filter(|&lane| self.core.watch.reports[lane].is_none());
        let errors = alive.flat_map(|lane| self.core.critic.errors().iter().map(move |error| error.lane(lane).abs()));
        errors.fold(0.0, f64::max)
    }
}
