//! One update's work on one block of runs, whichever critic it has.

use costate_critics::window::{WindowCritic, anchor};

use super::agent::Agent;
use super::settings::Settings;
use super::trainable::Trainable;
use super::window::{Annealed, Window};

/// The two networks of a method.
pub trait ActorCritic: Sync {
    /// The actor, and then the critic.
    fn networks(&mut self) -> [&mut Trainable; 2];
}

impl ActorCritic for Agent {
    fn networks(&mut self) -> [&mut Trainable; 2] {
        [&mut self.actor, &mut self.critic]
    }
}

/// What a window of sixteen runs has shown.
pub struct Findings<'a> {
    /// By the actor's weights.
    pub actor_gradient: &'a [f32],
    /// By the critic's.
    pub critic_gradient: &'a [f32],
    /// The running mean length of `Qᵤ`.
    pub mean_q_u: f64,
    /// The sum of the cost over the window.
    pub cost: f64,
    /// What the best commands would have saved of that, if it is known.
    pub forgone: f64,
}

/// A method's backup, on one block of runs.
pub trait Update<A = Agent>: Send + Sync {
    /// Runs one window, and finds both networks' gradients.
    fn run(&mut self, agent: &A, settings: &Settings, annealed: Annealed<'_>);

    /// What the last window showed.
    fn findings(&self) -> Findings<'_>;
}

impl<C: WindowCritic + Sync> Update for Window<C> {
    fn run(&mut self, agent: &Agent, settings: &Settings, annealed: Annealed<'_>) {
        costate_autodiff::vectorised!(_ => {
            self.roll_out(agent, settings, annealed.strictness, annealed.exploration_noise); // u = π(x), x′ = f(x, u)
            self.critic.evaluate(&agent.critic.network); // λ(x), J(x)
            self.sweep_back(agent, settings, annealed); // λ° = Qₓ + πₓᵀ Qᵤ, J° = ℓ + γ J′
        });
        self.gather_actor(agent, (settings.heeded * self.steps as f64).ceil() as usize); // along Qᵤ
        self.critic.gather(&agent.critic.network); // toward λ° and J°
        self.episodes.disturb(settings, self.layout, self.notes.chunks_exact(self.step.outputs().len()));
        let frames = self.critic.frames();
        self.episodes.reset(agent, settings, &frames.units[frames.inputs(settings.window + 1)], annealed.hard_starts);
    }

    fn findings(&self) -> Findings<'_> {
        Findings {
            actor_gradient: &self.actor.gradient,
            critic_gradient: &self.critic.frames().gradient,
            mean_q_u: self.mean_q_u,
            cost: self.cost.sum(),
            forgone: self.forgone.sum(),
        }
    }
}

impl<C> Window<C> {
    fn gather_actor(&mut self, agent: &Agent, steps: usize) {
        let network = &agent.actor.network;
        if agent.actor_anchored {
            anchor(&mut self.actor.signals, network, steps);
            self.actor.dual(network, 0..1);
        }
        let span = self.actor.span(usize::from(!agent.actor_anchored)..steps + 1);
        self.actor.gradient.fill(0.0);
        network.add_gradient(&self.actor.units[span.clone()], &self.actor.signals[span], &mut self.actor.gradient);
    }
}
