//! The backward half of a window: targets for the critic, and pushes for the actor.

use costate_autodiff::{LANES, Lanes, Number, Pack};
use costate_critics::target;

use super::Batch;
use super::agent::Agent;
use super::block::{Block, Weather};
use super::features::CATCH_REACH;
use super::plan::{Plan, Style};

/// How much errors in the value count beside those in its slope.
const VALUE_WEIGHT: f64 = 7.0;

impl Block {
    /// The critic at every sample and at the window's end; a critic of values gives its costate by its dual network.
    #[inline(always)]
    pub(super) fn look_ahead(&mut self, agent: &Agent, plan: &Plan) {
        let frames = usize::from(!agent.critic_anchored)..plan.window + 2;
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
            for ((estimate, &output), size) in self.estimate.iter_mut().zip(outputs).zip(&features.grains) {
                *estimate = output * (agent.worth / size);
            }
            return Lanes::splat(0.0);
        }
        self.estimate.fill(Lanes::splat(0.0));
        let slopes = &self.slopes[sample * plan.stride * features.links.len()..];
        chain(agent, &critic.signals[critic.inputs(1 + sample)], slopes, Lanes::splat(agent.worth), &mut self.estimate);
        (outputs[0] - critic.units[critic.outputs(0).start]) * agent.worth
    }

    /// Passes the costate and the value back through the window, setting both networks' signals on the way.
    #[inline(always)]
    pub(super) fn sweep_back(&mut self, agent: &Agent, plan: &Plan, Weather { discount, optimism, .. }: Weather<'_>) {
        let (layout, width, zero) = (self.layout, self.step.outputs().len(), Lanes::splat(0.0));
        let (mut value, mut pushes, mut costs) = (self.consult(agent, plan, plan.window), zero, zero);
        self.costate.copy_from_slice(&self.estimate);
        self.forgone = zero;
        let [better, worse] = [0.5, -0.5].map(|power| Batch::splat(VALUE_WEIGHT * optimism.powf(power)));
        for count in (0..plan.window * plan.stride).rev() {
            let (outputs, notes) = self.notes[count * width..][..width].split_at(layout.breach() + 1);
            let (copied, weights) = self.pullback.inputs_mut().split_at_mut(notes.len());
            copied.copy_from_slice(notes);
            weights.iter_mut().zip(&self.costate).for_each(|(weight, &costate)| *weight = costate * discount);
            for ((weight, &next), size) in weights.iter_mut().zip(outputs).zip(&plan.fence) {
                let beyond = (next - next.clamp(Lanes::splat(-size), Lanes::splat(*size))) / *size;
                *weight = *weight + clip(beyond, 0.5) * (2.0 * plan.fence_price / size);
            }
            weights[layout.cost()] = Lanes::splat(1.0);
            self.pullback.rerun();
            let cost = outputs[layout.cost()];
            (value, costs) = (target::value(cost, Lanes::splat(discount), value), costs + cost.finite_or(zero));

            pushes = pushes + self.push_actor(agent, plan, count);
            let length = self.clip_costate(agent, plan);
            if count % plan.stride == 0 {
                let own_value = self.consult(agent, plan, count / plan.stride);
                value = value.finite_or(own_value);
                let error = clip((own_value - value) / agent.worth, plan.huber);
                let error = error * zero.if_less(error, better, worse);
                self.correct_critic(agent, plan, count / plan.stride, error, length);
                value = target::blended(value, own_value, plan.mix);
                for (costate, &estimate) in self.costate.iter_mut().zip(&self.estimate) {
                    *costate = target::blended(*costate, estimate, plan.mix);
                }
            }
        }
        let samples = (LANES * plan.window * plan.stride) as f64;
        let kept = if self.mean_push > 0.0 { 0.8 } else { 0.0 };
        self.mean_push = kept * self.mean_push + (1.0 - kept) * pushes.sum() / samples;
        self.cost = costs;
    }

    /// Feeds `Qᵤ` to the actor's dual network, and completes the costate's target with what comes out.
    /// Returns the length of the push.
    #[inline(always)]
    fn push_actor(&mut self, agent: &Agent, plan: &Plan, count: usize) -> Batch {
        let (layout, frame, zero) = (self.layout, 1 + count, Lanes::splat(0.0));
        let (slopes, outputs) = (self.pullback.outputs(), self.actor.outputs(frame));
        let given = &self.notes[count * self.step.outputs().len()..][layout.given()];
        let (signals, mut square) = (&mut self.actor.signals[outputs], zero);
        for (control, signal) in signals.iter_mut().enumerate() {
            let (passed, whole) = (slopes[layout.asked().start + control], slopes[layout.nudge().start + control]);
            // At a limit, only the part of the slope that would push further out is dropped.
            let beyond = self.asked[count * layout.controls + control] - given[control];
            *signal = (zero.if_less(beyond * (whole - passed), whole, passed) * agent.gains[control]).finite_or(zero);
            square = square + signal.square();
            self.forgone = self.forgone + signal.square() * (agent.leeway[control] / agent.gains[control].powi(2));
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
        let (inputs, outputs) = (self.actor.inputs(frame), self.actor.outputs(frame));
        if let Some(gate) = agent.features.gate() {
            self.pushes.copy_from_slice(&self.actor.signals[outputs.clone()]);
            let open = self.actor.units[inputs.start + gate];
            self.actor.signals[outputs.clone()].iter_mut().for_each(|signal| *signal = *signal * open);
        }
        self.actor.dual(&agent.actor.network, frame..frame + 1);
        if let Some(gate) = agent.features.gate() {
            let by_feature = &mut self.actor.signals[inputs];
            for (control, (&push, &output)) in self.pushes.iter().zip(&self.actor.units[outputs]).enumerate() {
                let catch = agent.features.plain + control;
                by_feature[gate] = by_feature[gate] + push * output;
                by_feature[catch] = by_feature[catch] + push * (CATCH_REACH / agent.gains[control]);
            }
        }
        self.costate.fill(zero);
        let (through_law, share) = (&self.actor.signals[self.actor.inputs(frame)], overlap / square * plan.law_share);
        chain(agent, through_law, &self.slopes[count * agent.features.links.len()..], share, &mut self.costate);
        self.costate.iter_mut().zip(slopes).for_each(|(costate, &direct)| *costate = target::costate(direct, *costate));
        longest.min(length)
    }

    /// Shortens the costate of runs that are being lost. Returns its length in the critic's unit.
    #[inline(always)]
    fn clip_costate(&mut self, agent: &Agent, plan: &Plan) -> Batch {
        let (zero, longest) = (Lanes::splat(0.0), Lanes::splat(plan.costate_clip));
        let mut square = zero;
        for (&costate, size) in self.costate.iter().zip(&agent.features.grains) {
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
    fn correct_critic(&mut self, agent: &Agent, plan: &Plan, sample: usize, value_signal: Batch, length: Batch) {
        let features = &agent.features;
        let (inputs, outputs) = (self.critic.inputs(1 + sample), self.critic.outputs(1 + sample));
        let error =
            |index: usize| (self.estimate[index] - self.costate[index]) * (features.grains[index] / agent.worth);
        if plan.style == Style::Regulate {
            let weight = Lanes::splat(1.0) / (length + 1.0);
            for (index, signal) in self.critic.signals[outputs].iter_mut().enumerate() {
                *signal = clip(error(index), plan.huber) * weight;
            }
            return;
        }
        let ([directions, second, _], slopes) =
            (&mut self.slope_frames, &self.slopes[sample * plan.stride * features.links.len()..]);
        second[outputs.start] = value_signal;
        let directions = &mut directions[inputs];
        directions.fill(Lanes::splat(0.0));
        for (&(feature, index), &slope) in features.links.iter().zip(slopes) {
            let share = clip(error(index), plan.huber) * slope * features.grains[index];
            directions[feature] = directions[feature] + share.finite_or(Lanes::splat(0.0));
        }
    }
}

#[inline(always)]
fn clip(value: Batch, size: f64) -> Batch {
    value.clamp(Lanes::splat(-size), Lanes::splat(size))
}

/// Adds `factor` times a slope by the features, carried over to the coordinates, to `sums`.
#[inline(always)]
fn chain(agent: &Agent, by_feature: &[Batch], slopes: &[Batch], factor: Batch, sums: &mut [Batch]) {
    for (&(feature, index), &slope) in agent.features.links.iter().zip(slopes) {
        sums[index] = sums[index] + by_feature[feature] * slope * factor;
    }
}
