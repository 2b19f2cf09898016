//! Sixteen runs and the gradients that one window of them gives.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack};
use costate_controllers::design::{Design, Layout};
use costate_critics::target;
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
    /// The factor on the price of limits.
    pub strictness: f64,
    pub hard_starts: &'a [Start],
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    layout: Layout,
    machines: Machines,
    rng: Stream,
    runs: Runs,
    ages: [usize; LANES],
    /// Whether runs come to rest, and the steps after which they restart anyway.
    rests: bool,
    lifetime: f64,
    pub actor: Frames,
    pub critic: Frames,
    /// For a critic of values: the directions, second signals and scratch of its slope gradient.
    slope_frames: [Vec<Batch>; 3],
    /// Per step: the outputs and notes of the plant, the commands asked for, and the features' slopes.
    notes: Vec<Batch>,
    asked: Vec<Batch>,
    slopes: Vec<Batch>,
    /// The costate passed back, and the critic's own.
    costate: Vec<Batch>,
    estimate: Vec<Batch>,
    /// The running mean length of the pushes on the actor.
    mean_push: f64,
    /// The mean cost of a step in the last window.
    pub cost: f64,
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
            runs,
            ages: [0; LANES],
            rests: design.rests(),
            lifetime: plan.lifetime * design.problem().horizon.max(100) as f64,
            actor: Frames::new(&agent.actor.network, steps + 1),
            critic: Frames::new(critic, plan.window + 2),
            slope_frames: [slope_frames, slope_frames, 1].map(|count| critic.frames(count)),
            notes: zeros(steps * machines.step.outputs().len()),
            asked: zeros(steps * layout.controls),
            slopes: zeros((steps + 1) * agent.features.moving),
            costate: zeros(layout.errors),
            estimate: zeros(layout.errors),
            machines,
            mean_push: 0.0,
            cost: 0.0,
        }
    }

    /// Runs one window, and leaves both networks' gradients in their frames.
    pub fn learn(&mut self, agent: &Agent, plan: &Plan, weather: Weather<'_>) {
        costate_autodiff::vectorised!(_ => {
            self.roll_out(agent, plan, weather.strictness);
            self.look_ahead(agent, plan);
            self.sweep_back(agent, plan, weather.discount);
        });
        self.gather_gradients(agent, plan);
        self.restart(agent, plan, weather.hard_starts);
    }

    /// `u = π(x)` and `x′ = f(x, u)`, step after step.
    #[inline(always)]
    fn roll_out(&mut self, agent: &Agent, plan: &Plan, strictness: f64) {
        let Self { layout, machines: Machines { features, step, .. }, runs, actor, critic, .. } = self;
        let (network, all, steps) = (&agent.actor.network, agent.features.list.len(), plan.window * plan.stride);
        runs.context[layout.references + layout.uncertain] = Lanes::splat(strictness);
        if agent.anchored.contains(&true) {
            self.estimate.fill(Lanes::splat(0.0));
            let at_rest = features.run(&[&self.estimate, &runs.context]);
            actor.feed(0, at_rest);
            critic.feed(0, at_rest);
            actor.forward(network, 0..1);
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
            let frame = actor_frame(plan, count);
            actor.feed(frame, seen);
            actor.forward(network, frame..frame + 1);
            let asked = &mut self.asked[count * layout.controls..][..layout.controls];
            let outputs = actor.units[actor.outputs(frame)].iter().zip(&actor.units[actor.outputs(0)]);
            for ((asked, &gain), (&output, &at_rest)) in asked.iter_mut().zip(&agent.gains).zip(outputs) {
                *asked = (output - at_rest) * gain;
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

    /// The critic at every sample and at the window's end; a critic of values gives its costate by its dual network.
    #[inline(always)]
    fn look_ahead(&mut self, agent: &Agent, plan: &Plan) {
        let frames = usize::from(!agent.anchored[1])..plan.window + 2;
        self.critic.forward(&agent.critic.network, frames.clone());
        if plan.style == Style::Explore {
            for frame in frames.clone() {
                let output = self.critic.outputs(frame).start;
                self.critic.signals[output] = Lanes::splat(1.0);
            }
            self.critic.dual(&agent.critic.network, frames);
        }
    }

    /// Puts the critic's costate at a sample into `estimate`, and returns its value there, if it has one.
    #[inline(always)]
    fn consult(&mut self, agent: &Agent, plan: &Plan, sample: usize) -> Batch {
        let (critic, features) = (&self.critic, &agent.features);
        let outputs = &critic.units[critic.outputs(1 + sample)];
        if plan.style == Style::Regulate {
            for ((estimate, &output), size) in self.estimate.iter_mut().zip(outputs).zip(&features.sizes) {
                *estimate = output * (agent.worth / size);
            }
            return Lanes::splat(0.0);
        }
        self.estimate.fill(Lanes::splat(0.0));
        let slopes = &self.slopes[sample * plan.stride * features.moving..];
        chain(agent, &critic.signals[critic.inputs(1 + sample)], slopes, Lanes::splat(agent.worth), &mut self.estimate);
        (outputs[0] - critic.units[critic.outputs(0).start]) * agent.worth
    }

    /// Passes the costate and the value back through the window, setting both networks' signals on the way.
    #[inline(always)]
    fn sweep_back(&mut self, agent: &Agent, plan: &Plan, discount: f64) {
        let (layout, width, zero) = (self.layout, self.machines.step.outputs().len(), Lanes::splat(0.0));
        let (mut value, mut pushes, mut costs) = (self.consult(agent, plan, plan.window), zero, zero);
        self.costate.copy_from_slice(&self.estimate);
        for count in (0..plan.window * plan.stride).rev() {
            let (outputs, notes) = self.notes[count * width..][..width].split_at(layout.breach() + 1);
            let (copied, weights) = self.machines.pullback.inputs_mut().split_at_mut(notes.len());
            copied.copy_from_slice(notes);
            weights.iter_mut().zip(&self.costate).for_each(|(weight, &costate)| *weight = costate * discount);
            weights[layout.cost()] = Lanes::splat(1.0);
            self.machines.pullback.rerun();
            let cost = outputs[layout.cost()];
            (value, costs) = (target::value(cost, Lanes::splat(discount), value), costs + cost.finite_or(zero));

            pushes = pushes + self.push_actor(agent, plan, count);
            let length = self.clip_costate(agent, plan);
            if count % plan.stride == 0 {
                let own_value = self.consult(agent, plan, count / plan.stride);
                value = value.finite_or(own_value);
                self.correct_critic(agent, plan, count / plan.stride, own_value - value, length);
                value = target::blended(value, own_value, plan.mix);
                for (costate, &estimate) in self.costate.iter_mut().zip(&self.estimate) {
                    *costate = target::blended(*costate, estimate, plan.mix);
                }
            }
        }
        let samples = (LANES * plan.window * plan.stride) as f64;
        let kept = if self.mean_push > 0.0 { 0.8 } else { 0.0 };
        self.mean_push = kept * self.mean_push + (1.0 - kept) * pushes.sum() / samples;
        self.cost = costs.sum() / samples;
    }

    /// Feeds `Qᵤ` to the actor's dual network, and completes the costate's target with what comes out.
    /// Returns the length of the push.
    #[inline(always)]
    fn push_actor(&mut self, agent: &Agent, plan: &Plan, count: usize) -> Batch {
        let (layout, frame, zero) = (self.layout, actor_frame(plan, count), Lanes::splat(0.0));
        let (slopes, outputs) = (self.machines.pullback.outputs(), self.actor.outputs(frame));
        let given = &self.notes[count * self.machines.step.outputs().len()..][layout.given()];
        let (signals, mut square) = (&mut self.actor.signals[outputs], zero);
        for (control, signal) in signals.iter_mut().enumerate() {
            let (passed, whole) = (slopes[layout.asked().start + control], slopes[layout.nudge().start + control]);
            // At a limit, only the part of the slope that would push further out is dropped.
            let beyond = self.asked[count * layout.controls + control] - given[control];
            *signal = (zero.if_less(beyond * (whole - passed), whole, passed) * agent.gains[control]).finite_or(zero);
            square = square + signal.square();
        }
        let longest = if self.mean_push > 0.0 { plan.push_clip * self.mean_push } else { agent.worth };
        let (length, longest) = (square.sqrt(), Lanes::splat(longest));
        let (shrink, mut overlap, mut square) = (longest / longest.max(length), zero, Lanes::splat(1e-30));
        for (control, signal) in signals.iter_mut().enumerate() {
            let beyond = (self.asked[count * layout.controls + control] - given[control]).finite_or(zero);
            *signal = *signal * shrink + beyond * (plan.overask * self.mean_push / agent.gains[control]);
            overlap = overlap + *signal * slopes[layout.asked().start + control] * agent.gains[control];
            square = square + signal.square();
        }
        // One dual pass serves both ends: the law's share of the costate is that of the push, rescaled.
        self.actor.dual(&agent.actor.network, frame..frame + 1);
        self.costate.fill(zero);
        let (through_law, share) = (&self.actor.signals[self.actor.inputs(frame)], overlap / square * plan.law_share);
        chain(agent, through_law, &self.slopes[count * agent.features.moving..], share, &mut self.costate);
        self.costate.iter_mut().zip(slopes).for_each(|(costate, &direct)| *costate = target::costate(direct, *costate));
        longest.min(length)
    }

    /// Shortens the costate of runs that are being lost. Returns its length in the critic's unit.
    #[inline(always)]
    fn clip_costate(&mut self, agent: &Agent, plan: &Plan) -> Batch {
        let (zero, longest) = (Lanes::splat(0.0), Lanes::splat(plan.costate_clip));
        let mut square = zero;
        for (&costate, size) in self.costate.iter().zip(&agent.features.sizes) {
            square = square + (costate * (size / agent.worth)).square();
        }
        let length = square.sqrt();
        let shrink = longest / longest.max(length);
        for costate in &mut self.costate {
            *costate = (*costate * shrink).finite_or(zero);
        }
        longest.min(length)
    }

    /// Sets the signals that move the critic's estimates at a sample toward their targets.
    #[inline(always)]
    fn correct_critic(&mut self, agent: &Agent, plan: &Plan, sample: usize, value_error: Batch, length: Batch) {
        let (features, limit) =
            (&agent.features, |error: Batch, at: f64| error.clamp(Lanes::splat(-at), Lanes::splat(at)));
        let (inputs, outputs) = (self.critic.inputs(1 + sample), self.critic.outputs(1 + sample));
        let error = |index: usize| (self.estimate[index] - self.costate[index]) * (features.sizes[index] / agent.worth);
        if plan.style == Style::Regulate {
            let weight = Lanes::splat(1.0) / (length + 1.0);
            for (index, signal) in self.critic.signals[outputs].iter_mut().enumerate() {
                *signal = limit(error(index), plan.slope_huber) * weight;
            }
            return;
        }
        let ([directions, second, _], slopes) =
            (&mut self.slope_frames, &self.slopes[sample * plan.stride * features.moving..]);
        second[outputs.start] = limit(value_error / agent.worth, plan.value_huber) * plan.value_weight;
        for ((direction, feature), &slope) in directions[inputs].iter_mut().zip(&features.list).zip(slopes) {
            if let Some(index) = feature.coordinate() {
                *direction = (limit(error(index), plan.slope_huber) * slope * features.sizes[index])
                    .finite_or(Lanes::splat(0.0));
            }
        }
    }

    fn gather_gradients(&mut self, agent: &Agent, plan: &Plan) {
        let (actor, critic) = (&agent.actor.network, &agent.critic.network);
        if agent.anchored[0] {
            let mut signals = std::mem::take(&mut self.actor.signals);
            self.actor.balance(&mut signals, plan.window);
            self.actor.signals = signals;
            self.actor.dual(actor, 0..1);
        }
        let span = self.actor.span(usize::from(!agent.anchored[0])..plan.window + 1);
        self.actor.gradient.fill(0.0);
        actor.add_gradient(&self.actor.units[span.clone()], &self.actor.signals[span], &mut self.actor.gradient);

        let span = self.critic.span(usize::from(!agent.anchored[1])..plan.window + 1);
        self.critic.gradient.fill(0.0);
        if plan.style == Style::Regulate {
            self.critic.dual(critic, 1..plan.window + 1);
            critic.add_gradient(
                &self.critic.units[span.clone()],
                &self.critic.signals[span],
                &mut self.critic.gradient,
            );
        } else {
            let [directions, second, bends] = &mut self.slope_frames;
            self.critic.balance(second, plan.window);
            let given = [&self.critic.units[span.clone()], &self.critic.signals[span.clone()]];
            critic.add_slope_gradient(
                given,
                [&mut directions[span.clone()], &mut second[span], bends],
                &mut self.critic.gradient,
            );
        }
    }

    /// Restarts the runs that have arrived, strayed or grown old.
    fn restart(&mut self, agent: &Agent, plan: &Plan, hard_starts: &[Start]) {
        let last = &self.critic.units[self.critic.inputs(plan.window + 1)][..agent.features.moving];
        let away = last.iter().fold(Lanes::splat(0.0), |away: Batch, feature| away.max(feature.abs()));
        let mut over = [false; LANES];
        for (lane, (age, over)) in self.ages.iter_mut().zip(&mut over).enumerate() {
            *age += plan.window * plan.stride;
            let old = *age as f64 > self.lifetime * random::uniform(&mut self.rng, 0.3, 1.0);
            *over = old || away.lane(lane) > plan.far || (self.rests && away.lane(lane) < plan.near);
        }
        let lanes = (0..LANES).filter(|&lane| over[lane]);
        self.machines.starts.draw(&mut self.runs, lanes.clone(), plan.edges, &mut self.rng);
        for lane in lanes {
            self.ages[lane] = 0;
            if !hard_starts.is_empty() && self.rng.random_bool(REPLAYED) {
                self.runs.set(lane, hard_starts[self.rng.random_range(0..hard_starts.len())].iter().copied());
            } else if self.rng.random_bool(plan.roaming) {
                for (error, size) in self.runs.errors.iter_mut().zip(&agent.features.sizes) {
                    let shrunk = error.lane(lane) * random::uniform(&mut self.rng, 0.0, 1.0);
                    error.set_lane(lane, shrunk + size * random::uniform(&mut self.rng, -plan.roam, plan.roam));
                }
            }
        }
    }
}

/// Which of the actor's frames a step has: the samples come first, so that their gradient is one product.
#[inline(always)]
fn actor_frame(plan: &Plan, count: usize) -> usize {
    let samples_before = count.div_ceil(plan.stride);
    1 + if count.is_multiple_of(plan.stride) { samples_before } else { plan.window + count - samples_before }
}

/// Adds `factor` times a slope by the features, carried over to the coordinates, to `sums`.
#[inline(always)]
fn chain(agent: &Agent, by_feature: &[Batch], slopes: &[Batch], factor: Batch, sums: &mut [Batch]) {
    for ((feature, &signal), &slope) in agent.features.list.iter().zip(by_feature).zip(slopes) {
        if let Some(index) = feature.coordinate() {
            sums[index] = sums[index] + signal * slope * factor;
        }
    }
}
