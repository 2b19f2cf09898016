//! The adaptive-critic trainer, for any [`Environment`].
//!
//! An update runs a window of steps in SIMD lanes, sweeps the critic's target back through it, and moves the critic
//! toward that target and the actor along `Qᵤ`. [`automatic`](crate::automatic) makes the environment, the [`Prior`]
//! and the [`Settings`] of a problem, and decides which trainers to try.
//!
//! Another method, such as fully probabilistic design, brings its own [`ActorCritic`] and [`Update`] to the same loop.

mod agent;
mod basin;
mod environment;
mod episodes;
mod features;
mod greedy;
mod imitation;
mod settings;
mod student;
mod sweep;
mod task_settings;
mod trainable;
mod update;
mod window;

pub use agent::{Agent, LocalSolution, Prior};
pub use basin::Basin;
use costate_autodiff::{LANES, Machine, random};
use costate_critics::window::{CostateCritic, NoCritic, ValueCritic};
pub use environment::{Batch, Environment, Runs, Sampler, Start};
use episodes::Episodes;
pub use features::Axis;
use greedy::Greedy;
pub use imitation::{Examples, Imitation};
use rayon::prelude::*;
pub use settings::{NetworkSettings, Profile, Settings, Style};
pub use trainable::Trainable;
pub use update::{ActorCritic, Findings, Update};
pub use window::Annealed;
use window::Window;

/// A stretch of training over which the learning rates fall to nothing.
#[derive(Clone, Copy, Debug)]
pub struct Phase<'a> {
    /// How long it is.
    pub updates: usize,
    /// The factor on the learning rates.
    pub pace: f64,
    /// Whether the discount, the noise and the price of limits go from their first values to their last, or have those.
    pub anneals: bool,
    /// The factor on the price of limits.
    pub strictness: f64,
    /// Starts to return to.
    pub hard_starts: &'a [Start],
}

impl Phase<'_> {
    /// A first phase of so many updates.
    pub fn first(updates: usize) -> Self {
        Self { updates, pace: 1.0, anneals: true, strictness: 1.0, hard_starts: &[] }
    }
}

/// A source of commands that are better than the actor's own.
pub trait Guide<A = Agent> {
    /// At an update with this number, the gradient that pulls the actor toward them with `force`, if there are any.
    fn pull(&mut self, update: usize, agent: &A, force: f64) -> Option<&[f32]>;
}

/// An actor and a critic, with the runs that they learn from.
pub struct Trainer<A = Agent> {
    /// Those that do not size the networks or the window may be changed between phases.
    pub settings: Settings,
    agent: A,
    blocks: Vec<Box<dyn Update<A>>>,
    discount: f64,
}

impl Trainer {
    /// It draws from the streams of `seed` that follow `first_stream`: one more than it has blocks.
    pub fn new(
        environment: &dyn Environment,
        prior: Prior,
        settings: Settings,
        [seed, first_stream]: [u64; 2],
    ) -> Self {
        let agent = Agent::new(environment, prior, &settings, &mut random::stream(seed, first_stream));
        Self::of(agent, environment, settings, [seed, first_stream])
    }

    /// Like [`Trainer::new`], for an agent that exists already and has the settings' style.
    pub fn of(agent: Agent, environment: &dyn Environment, settings: Settings, [seed, first_stream]: [u64; 2]) -> Self {
        let mut trainer = Self::with_blocks(agent, Vec::new(), settings, environment.discount());
        trainer.move_to(environment, [seed, first_stream]);
        trainer
    }

    /// Keeps the networks, and begins new runs in an environment of the same layout.
    pub fn move_to(&mut self, environment: &dyn Environment, [seed, first_stream]: [u64; 2]) {
        let (Self { agent, settings, .. }, (step, pullback)) = (&*self, environment.step_halves());
        let machines = [&agent.features.tape(), step, pullback].map(Machine::new);
        let block = |number| -> Box<dyn Update> {
            let (machines, rng) = (machines.clone(), random::stream(seed, first_stream + number));
            let episodes = Episodes::new(environment, agent, settings, machines[0].clone(), rng);
            match settings.style {
                Style::Regulate => Box::new(Window::<CostateCritic>::new(agent, settings, machines, episodes)),
                Style::Explore => Box::new(Window::<ValueCritic>::new(agent, settings, machines, episodes)),
                Style::Unroll => Box::new(Window::<NoCritic>::new(agent, settings, machines, episodes)),
                Style::Choose => {
                    let choices = environment.choices().expect("a policy can only choose where there are choices");
                    Box::new(Greedy::new(agent, settings, choices, machines[1].clone(), episodes))
                }
            }
        };
        self.blocks = (1..=settings.blocks as u64).map(block).collect();
    }
}

impl<A: ActorCritic> Trainer<A> {
    /// A trainer for any method. Each of the `blocks` holds sixteen runs.
    pub fn with_blocks(agent: A, blocks: Vec<Box<dyn Update<A>>>, settings: Settings, discount: f64) -> Self {
        Self { settings, agent, blocks, discount }
    }

    /// The actor and the critic as they stand.
    pub fn agent(&self) -> &A {
        &self.agent
    }

    /// Trains, and after each update gives `observe` the mean cost of a step.
    ///
    /// Returns an estimate of the share of the cost that small changes to the commands could still save.
    pub fn train(
        &mut self,
        phase: Phase<'_>,
        mut guide: Option<&mut dyn Guide<A>>,
        mut observe: impl FnMut(f64),
    ) -> f64 {
        let (mut late_cost, mut forgone) = (0.0, 0.0);
        for update in 0..phase.updates {
            let done = if phase.anneals { update as f64 / phase.updates as f64 } else { 1.0 };
            self.run_windows(self.anneal(&phase, done));
            let force = self.settings.imitating(done) * self.blocks[0].findings().mean_q_u * self.blocks.len() as f64;
            let guide = guide.as_deref_mut().filter(|_| self.settings.imitating(done) > 0.0);
            let pull = guide.and_then(|guide| guide.pull(update, &self.agent, force));
            self.descend(self.settings.pace(update, phase.updates) * phase.pace, pull);

            let cost: f64 = self.blocks.iter().map(|block| block.findings().cost).sum();
            observe(cost / (self.blocks.len() * LANES * self.settings.window * self.settings.stride) as f64);
            if update + (phase.updates / 10).max(8) >= phase.updates {
                late_cost += cost.abs();
                forgone += self.blocks.iter().map(|block| block.findings().forgone).sum::<f64>();
            }
        }
        forgone / late_cost
    }

    /// What holds when a share `done` of the annealing is over.
    fn anneal<'a>(&self, phase: &Phase<'a>, done: f64) -> Annealed<'a> {
        let settings = &self.settings;
        Annealed {
            done,
            discount: self.discount * settings.discount_factor(done),
            strictness: settings.first_strictness.powf((1.0 - 1.5 * done).max(0.0)) * phase.strictness,
            hard_starts: phase.hard_starts,
            exploration_noise: (settings.exploration_noise * (1.0 - 1.2 * done)).max(settings.lasting_noise),
            optimism: settings.optimism.powf(1.0 - done),
        }
    }

    fn is_threaded(&self) -> bool {
        self.blocks.len() > 1 && rayon::current_num_threads() > 1
    }

    fn run_windows(&mut self, annealed: Annealed<'_>) {
        let (threaded, run) =
            (self.is_threaded(), |block: &mut Box<dyn Update<A>>| block.run(&self.agent, &self.settings, annealed));
        if threaded { self.blocks.par_iter_mut().for_each(run) } else { self.blocks.iter_mut().for_each(run) }
    }

    /// Moves both networks. A guide's `pull` is added to the actor's gradient.
    fn descend(&mut self, pace: f64, pull: Option<&[f32]>) {
        let (threaded, Self { settings, agent, blocks, .. }) = (self.is_threaded(), self);
        let (findings, [actor, critic]) = (|| blocks.iter().map(|block| block.findings()), agent.networks());
        let mut improve =
            || actor.descend(findings().map(|it| it.actor_gradient).chain(pull), pace * settings.actor.rate);
        let mut fit = || critic.descend(findings().map(|it| it.critic_gradient), pace * settings.critic.rate);
        if threaded {
            rayon::join(improve, fit);
        } else {
            improve();
            fit();
        }
    }
}

#[cfg(test)]
mod tests;
