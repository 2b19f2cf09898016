//! Sixteen runs and the gradients that one window of them gives.

use costate_autodiff::{Frames, Lanes, Machine, Pack, random};
use costate_controllers::design::Layout;

use super::Batch;
use super::agent::Agent;
use super::crew::Crew;
use super::plan::{Plan, Style};
use super::search::Search;
use super::starts::Start;

/// What changes from update to update.
#[derive(Clone, Copy, Debug)]
pub(super) struct Weather<'a> {
    pub discount: f64,
    /// The noise on commands, in reaches.
    pub jitter: f64,
    /// The factor on the price of limits.
    pub strictness: f64,
    /// See [`Plan::optimism`].
    pub optimism: f64,
    pub hard_starts: &'a [Start],
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub layout: Layout,
    pub crew: Crew,
    features: Machine<Batch>,
    pub step: Machine<Batch>,
    pub pullback: Machine<Batch>,
    pub actor: Frames,
    pub critic: Frames,
    /// For a critic of values: the directions, second signals and scratch of its slope gradient.
    pub slope_frames: [Vec<Batch>; 3],
    /// Per step: the outputs and notes of the plant, the commands asked for, and the features' slopes.
    pub notes: Vec<Batch>,
    pub asked: Vec<Batch>,
    pub slopes: Vec<Batch>,
    /// The costate passed back, and the critic's own.
    pub costate: Vec<Batch>,
    pub estimate: Vec<Batch>,
    /// The pushes on the commands, before the gate.
    pub pushes: Vec<Batch>,
    /// The running mean length of the pushes on the actor.
    pub mean_push: f64,
    /// Sums over the last window: of the cost, and of what the best commands would have saved.
    pub cost: Batch,
    pub forgone: Batch,
}

impl Block {
    pub fn new(search: &Search<'_>, agent: &Agent, plan: &Plan, features: Machine<Batch>, crew: Crew) -> Self {
        let (layout, steps) = (search.design.layout(), plan.window * plan.stride);
        let (zeros, critic) = (|count| vec![Lanes::splat(0.0); count], &agent.critic.network);
        let slope_frames = if plan.style == Style::Explore { plan.window + 1 } else { 0 };
        Self {
            layout,
            crew,
            features,
            step: search.step.clone(),
            pullback: search.pullback.clone(),
            actor: Frames::new(&agent.actor.network, steps + 1),
            critic: Frames::new(critic, plan.window + 2),
            slope_frames: [slope_frames, slope_frames, 1].map(|count| critic.frames(count)),
            notes: zeros(steps * search.step.outputs().len()),
            asked: zeros(steps * layout.controls),
            slopes: zeros((steps + 1) * agent.features.links.len()),
            costate: zeros(layout.errors),
            estimate: zeros(layout.errors),
            pushes: zeros(layout.controls),
            mean_push: 0.0,
            cost: Lanes::splat(0.0),
            forgone: Lanes::splat(0.0),
        }
    }

    /// Runs one window, and leaves both networks' gradients in their frames.
    pub fn learn(&mut self, agent: &Agent, plan: &Plan, weather: Weather<'_>) {
        costate_autodiff::vectorised!(_ => {
            self.roll_out(agent, plan, weather.strictness, weather.jitter);
            self.look_ahead(agent, plan);
            self.sweep_back(agent, plan, weather);
        });
        self.gather_gradients(agent, plan);
        self.crew.relieve(agent, plan, &self.critic.units[self.critic.inputs(plan.window + 1)], weather.hard_starts);
    }

    /// `u = π(x)` and `x′ = f(x, u)`, step after step.
    #[inline(always)]
    fn roll_out(&mut self, agent: &Agent, plan: &Plan, strictness: f64, jitter: f64) {
        let Self { layout, features, step, crew: Crew { runs, rng, .. }, actor, critic, .. } = self;
        let (network, all, steps) = (&agent.actor.network, agent.features.list.len(), plan.window * plan.stride);
        runs.context[layout.references + layout.uncertain] = Lanes::splat(strictness);
        if agent.actor_anchored || agent.critic_anchored {
            self.estimate.fill(Lanes::splat(0.0));
            let at_rest = features.run(&[&self.estimate, &runs.context]);
            actor.feed(0, at_rest);
            critic.feed(0, at_rest);
            actor.forward(network, 0..usize::from(agent.actor_anchored));
        }
        step.inputs_mut()[layout.context()].copy_from_slice(&runs.context);
        for count in 0..=steps {
            let (seen, slopes) = features.run(&[&runs.errors, &runs.context]).split_at(all);
            self.slopes[count * slopes.len()..][..slopes.len()].copy_from_slice(slopes);
            if count % plan.stride == 0 {
                critic.feed(1 + count / plan.stride, seen);
            }
            if count == steps {
                break;
            }
            let frame = 1 + count;
            actor.feed(frame, seen);
            actor.forward(network, frame..frame + 1);
            let asked = &mut self.asked[count * layout.controls..][..layout.controls];
            for (control, asked) in asked.iter_mut().enumerate() {
                let [output, at_rest] = [frame, 0].map(|frame| actor.units[actor.outputs(frame).start + control]);
                *asked = agent.command(control, output - at_rest, seen);
                if jitter > 0.0 {
                    *asked = *asked
                        + Lanes::from_fn(|_| random::uniform(rng, -jitter, jitter)) * agent.gains[control].min(1.0);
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
