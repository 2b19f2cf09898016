//! The forward half of a window: sixteen runs of the actor on the plant.

use costate_autodiff::{Frames, Lanes, Machine, Pack, random};
use costate_controllers::design::Layout;
use costate_critics::window::WindowCritic;

use super::agent::Agent;
use super::environment::{Batch, Start};
use super::episodes::Episodes;
use super::settings::Settings;

/// What changes from update to update.
#[derive(Clone, Copy, Debug)]
pub struct Annealed<'a> {
    /// The share of the annealing that is over.
    pub done: f64,
    /// How much the next step counts.
    pub discount: f64,
    /// The noise on commands, in reaches.
    pub exploration_noise: f64,
    /// The factor on the price of limits.
    pub strictness: f64,
    /// See [`Settings::optimism`].
    pub optimism: f64,
    /// Starts to return to.
    pub hard_starts: &'a [Start],
}

pub(super) struct Window<C> {
    pub layout: Layout,
    pub episodes: Episodes,
    /// The steps that the last window took.
    pub steps: usize,
    features: Machine<Batch>,
    pub step: Machine<Batch>,
    pub pullback: Machine<Batch>,
    pub actor: Frames,
    pub critic: C,
    /// Per step: the outputs and notes of the plant, the commands asked for, and the features' slopes.
    pub notes: Vec<Batch>,
    pub asked: Vec<Batch>,
    pub slopes: Vec<Batch>,
    /// The costate passed back, and the critic's own.
    pub costate: Vec<Batch>,
    pub estimate: Vec<Batch>,
    /// `Qᵤ`, before the gate.
    pub pushes: Vec<Batch>,
    /// The running mean length of `Qᵤ`.
    pub mean_q_u: f64,
    /// Sums over the last window: of the cost, and of what the best commands would have saved.
    pub cost: Batch,
    pub forgone: Batch,
}

impl<C: WindowCritic> Window<C> {
    /// `machines` give the features, the plant's step, and its pullback.
    pub fn new(agent: &Agent, settings: &Settings, machines: [Machine<Batch>; 3], episodes: Episodes) -> Self {
        let (layout, steps, [features, step, pullback]) =
            (agent.features.layout, settings.window * settings.stride, machines);
        let zeros = |count| vec![Lanes::splat(0.0); count];
        Self {
            layout,
            episodes,
            steps,
            features,
            notes: zeros(steps * step.outputs().len()),
            step,
            pullback,
            actor: Frames::new(&agent.actor.network, steps + 1),
            critic: C::new(&agent.critic.network, settings.window, agent.critic_anchored),
            asked: zeros(steps * layout.controls),
            slopes: zeros((steps + 1) * agent.features.links.len()),
            costate: zeros(layout.errors),
            estimate: zeros(layout.errors),
            pushes: zeros(layout.controls),
            mean_q_u: 0.0,
            cost: Lanes::splat(0.0),
            forgone: Lanes::splat(0.0),
        }
    }

    /// `u = π(x)` and `x′ = f(x, u)`, step after step.
    #[inline(always)]
    pub fn roll_out(&mut self, agent: &Agent, settings: &Settings, strictness: f64, exploration_noise: f64) {
        let Self { layout, features, step, episodes, actor, critic, .. } = self;
        let runs = &mut episodes.runs;
        let (network, all, steps) =
            (&agent.actor.network, agent.features.list.len(), settings.window * settings.stride);
        runs.context[layout.references + layout.uncertain] = Lanes::splat(strictness);
        if agent.actor_anchored || agent.critic_anchored {
            self.estimate.fill(Lanes::splat(0.0));
            let at_rest = features.run(&[&self.estimate, &runs.context]);
            actor.feed(0, at_rest);
            critic.frames_mut().feed(0, at_rest);
            actor.forward(network, 0..usize::from(agent.actor_anchored));
        }
        step.inputs_mut()[layout.context()].copy_from_slice(&runs.context);
        for count in 0..=steps {
            let (over, Episodes { runs, rng, .. }) = (count == steps || episodes.are_over(), &mut *episodes);
            let (seen, slopes) = features.run(&[&runs.errors, &runs.context]).split_at(all);
            self.slopes[count * slopes.len()..][..slopes.len()].copy_from_slice(slopes);
            if count % settings.stride == 0 {
                critic.frames_mut().feed(1 + count / settings.stride, seen);
            }
            if over {
                self.steps = count;
                break;
            }
            let frame = 1 + count;
            actor.feed(frame, seen);
            actor.forward(network, frame..frame + 1);
            let asked = &mut self.asked[count * layout.controls..][..layout.controls];
            for (control, asked) in asked.iter_mut().enumerate() {
                let [output, at_rest] = [frame, 0].map(|frame| actor.units[actor.outputs(frame).start + control]);
                *asked = agent.command(control, output - at_rest, seen);
                if exploration_noise > 0.0 {
                    *asked = *asked
                        + Lanes::from_fn(|_| random::uniform(rng, -exploration_noise, exploration_noise))
                            * agent.gains[control].min(1.0);
                }
            }

            let inputs = step.inputs_mut();
            inputs[..layout.errors].copy_from_slice(&runs.errors);
            inputs[layout.asked()].copy_from_slice(asked);
            inputs[layout.context()][..layout.references].copy_from_slice(&runs.context[..layout.references]);
            for noise in &mut inputs[layout.noise()] {
                *noise = Lanes::from_fn(|_| random::normal(rng));
            }
            let outputs = step.rerun();
            self.notes[count * outputs.len()..][..outputs.len()].copy_from_slice(outputs);
            runs.errors.copy_from_slice(&outputs[..layout.errors]);
            runs.context[..layout.references].copy_from_slice(&outputs[layout.next_references()]);
        }
    }
}
