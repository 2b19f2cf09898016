//! Sixteen runs and the gradients that one window of them gives.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack};
use costate_controllers::design::{Design, Layout};
use rand::RngExt;

use super::Batch;
use super::agent::Agent;
use super::frames::Frames;
use super::plan::{Plan, Style};
use super::starts::{Runs, Start, Starts};

/// The share of restarts that repeat a start which an earlier check lost, if there are any.
const REPLAYED: f64 = 0.2;

/// The compiled tapes of an attempt.
#[derive(Clone, Debug)]
pub(super) struct Machines {
    pub features: Machine<Batch>,
    pub step: Machine<Batch>,
    pub pullback: Machine<Batch>,
    pub starts: Starts,
}

/// What changes from update to update.
#[derive(Clone, Copy, Debug)]
pub(super) struct Weather<'a> {
    pub discount: f64,
    pub jitter: f64,
    /// The factor on the price of limits.
    pub strictness: f64,
    pub hard_starts: &'a [Start],
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub layout: Layout,
    pub machines: Machines,
    rng: Stream,
    runs: Runs,
    spare: Runs,
    ages: [usize; LANES],
    /// Whether runs come to rest, and the steps after which they restart anyway.
    rests: bool,
    lifetime: f64,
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
    pub pushes: Vec<Batch>,
    /// The running mean length of the pushes on the actor.
    pub mean_push: f64,
    /// Sums over the last window: of the cost, and of what the best commands would have saved.
    pub cost: Batch,
    pub forgone: Batch,
}

impl Block {
    pub fn new(design: &Design, agent: &Agent, plan: &Plan, mut machines: Machines, mut rng: Stream) -> Self {
        let (layout, steps, mut runs) = (design.layout(), plan.window * plan.stride, Runs::new(design));
        machines.starts.draw(&mut runs, 0..LANES, plan.edges, &mut rng);
        let (zeros, critic) = (|count| vec![Lanes::splat(0.0); count], &agent.critic.network);
        let slope_frames = if plan.style == Style::Explore { plan.window + 1 } else { 0 };
        Self {
            layout,
            rng,
            spare: runs.clone(),
            runs,
            ages: [0; LANES],
            rests: design.rests(),
            lifetime: plan.lifetime * design.problem().horizon.max(100) as f64,
            actor: Frames::new(&agent.actor.network, steps + 1),
            critic: Frames::new(critic, plan.window + 2),
            slope_frames: [slope_frames, slope_frames, 1].map(|count| critic.frames(count)),
            notes: zeros(steps * machines.step.outputs().len()),
            asked: zeros(steps * layout.controls),
            slopes: zeros((steps + 1) * agent.features.links.len()),
            costate: zeros(layout.errors),
            estimate: zeros(layout.errors),
            pushes: zeros(layout.controls),
            machines,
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
            self.sweep_back(agent, plan, weather.discount);
        });
        self.gather_gradients(agent, plan);
        self.restart(agent, plan, weather.hard_starts);
    }

    /// `u = π(x)` and `x′ = f(x, u)`, step after step.
    #[inline(always)]
    fn roll_out(&mut self, agent: &Agent, plan: &Plan, strictness: f64, jitter: f64) {
        let Self { layout, machines: Machines { features, step, .. }, runs, actor, critic, .. } = self;
        let (network, all, steps) = (&agent.actor.network, agent.features.list.len(), plan.window * plan.stride);
        runs.context[layout.references + layout.uncertain] = Lanes::splat(strictness);
        if agent.anchored.contains(&true) {
            self.estimate.fill(Lanes::splat(0.0));
            let at_rest = features.run(&[&self.estimate, &runs.context]);
            actor.feed(0, at_rest);
            critic.feed(0, at_rest);
            actor.forward(network, 0..usize::from(agent.anchored[0]));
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
                    *asked = *asked + Lanes::from_fn(|_| random::uniform(&mut self.rng, -jitter, jitter));
                }
            }

            let inputs = step.inputs_mut();
            inputs[..layout.errors].copy_from_slice(&runs.errors);
            inputs[layout.asked()].copy_from_slice(asked);
            inputs[layout.context()][..layout.references].copy_from_slice(&runs.context[..layout.references]);
            for noise in &mut inputs[layout.noise()] {
                *noise = Lanes::from_fn(|_| random::normal(&mut self.rng));
            }
            let outputs = step.rerun();
            self.notes[count * outputs.len()..][..outputs.len()].copy_from_slice(outputs);
            runs.errors.copy_from_slice(&outputs[..layout.errors]);
            runs.context[..layout.references].copy_from_slice(&outputs[layout.next_references()]);
        }
    }

    /// Restarts the runs that have arrived, strayed or grown old.
    fn restart(&mut self, agent: &Agent, plan: &Plan, hard_starts: &[Start]) {
        let (features, last) = (&agent.features, &self.critic.units[self.critic.inputs(plan.window + 1)]);
        let away =
            last[..features.plain].iter().fold(Lanes::splat(0.0), |away: Batch, feature| away.max(feature.abs()));
        let left = features.gate().map_or(away, |gate| last[gate]);
        let mut over = [false; LANES];
        for (lane, (age, over)) in self.ages.iter_mut().zip(&mut over).enumerate() {
            *age += plan.window * plan.stride;
            let old = *age as f64 > self.lifetime * random::uniform(&mut self.rng, 0.3, 1.0);
            *over = old || away.lane(lane) > plan.far || (self.rests && left.lane(lane) < plan.near);
        }
        let lanes = (0..LANES).filter(|&lane| over[lane]);
        self.machines.starts.draw(&mut self.runs, lanes.clone(), plan.edges, &mut self.rng);
        let mut ranked: [usize; LANES] = std::array::from_fn(|lane| lane);
        if features.basin.is_some() && plan.costly > 0.0 {
            self.machines.starts.draw(&mut self.spare, 0..LANES, 0.0, &mut self.rng);
            self.critic.feed(1, self.machines.features.run(&[&self.spare.errors, &self.spare.context]));
            self.critic.forward(&agent.critic.network, 1..2);
            let values = self.critic.units[self.critic.outputs(1).start].0;
            ranked.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        }
        let mut costliest = ranked.into_iter();
        for lane in lanes {
            self.ages[lane] = 0;
            if !hard_starts.is_empty() && self.rng.random_bool(REPLAYED) {
                self.runs.set(lane, hard_starts[self.rng.random_range(0..hard_starts.len())].iter().copied());
            } else if self.rng.random_bool(plan.costly) {
                self.runs.set(lane, self.spare.get(costliest.next().unwrap_or(0)));
            } else if let Some(basin) = features.basin.as_ref().filter(|_| self.rng.random_bool(plan.nearby)) {
                let radius = 5_f64.powf(random::uniform(&mut self.rng, 0.0, 1.0));
                basin.place(&mut self.runs, lane, radius, &mut self.rng);
            } else if features.basin.is_none() && !agent.actor.is_pinned() && self.rng.random_bool(plan.nearby) {
                let shrink = 0.02_f64.powf(random::uniform(&mut self.rng, 0.3, 1.0));
                self.runs.errors.iter_mut().for_each(|error| error.0[lane] *= shrink as f32);
            } else if self.rng.random_bool(plan.roaming) {
                for (error, size) in self.runs.errors.iter_mut().zip(&agent.features.sizes) {
                    let shrunk = error.lane(lane) * random::uniform(&mut self.rng, 0.5, 1.0);
                    error.set_lane(lane, shrunk + size * random::uniform(&mut self.rng, -1.0, 1.0));
                }
            }
        }
    }
}
