//! The backward half of a window: targets for the critic, pushes for the actor, and the gradients of both.

use costate_autodiff::{LANES, Lanes, Network, Number, Pack};
use costate_critics::target;

use super::Batch;
use super::agent::Agent;
use super::block::Block;
use super::features::CATCH_REACH;
use super::plan::{Plan, Style};

/// How much errors in the value count beside those in its slope.
const VALUE_WEIGHT: f64 = 7.0;

impl Block {
    /// The critic at every sample and at the window's end; a critic of values gives its costate by its dual network.
    #[inline(always)]
    pub(super) fn look_ahead(&mut self, agent: &Agent, plan: &Plan) {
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
        let slopes = &self.slopes[sample * plan.stride * features.links.len()..];
        chain(agent, &critic.signals[critic.inputs(1 + sample)], slopes, Lanes::splat(agent.worth), &mut self.estimate);
        (outputs[0] - critic.units[critic.outputs(0).start]) * agent.worth
    }

    /// Passes the costate and the value back through the window, setting both networks' signals on the way.
    #[inline(always)]
    pub(super) fn sweep_back(&mut self, agent: &Agent, plan: &Plan, discount: f64) {
        let (layout, width, zero) = (self.layout, self.step.outputs().len(), Lanes::splat(0.0));
        let (mut value, mut pushes, mut costs) = (self.consult(agent, plan, plan.window), zero, zero);
        self.costate.copy_from_slice(&self.estimate);
        self.forgone = zero;
        for count in (0..plan.window * plan.stride).rev() {
            let (outputs, notes) = self.notes[count * width..][..width].split_at(layout.breach() + 1);
            let (copied, weights) = self.pullback.inputs_mut().split_at_mut(notes.len());
            copied.copy_from_slice(notes);
            weights.iter_mut().zip(&self.costate).for_each(|(weight, &costate)| *weight = costate * discount);
            for ((weight, &next), size) in weights.iter_mut().zip(outputs).zip(&plan.fence) {
                let beyond = (next - next.clamp(Lanes::splat(-size), Lanes::splat(*size))) / *size;
                *weight =
                    *weight + beyond.clamp(Lanes::splat(-0.5), Lanes::splat(0.5)) * (2.0 * plan.fence_price / size);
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
                *signal = limit(error(index), plan.huber) * weight;
            }
            return;
        }
        let ([directions, second, _], slopes) =
            (&mut self.slope_frames, &self.slopes[sample * plan.stride * features.links.len()..]);
        second[outputs.start] = limit(value_error / agent.worth, plan.huber) * VALUE_WEIGHT;
        let directions = &mut directions[inputs];
        directions.fill(Lanes::splat(0.0));
        for (&(feature, index), &slope) in features.links.iter().zip(slopes) {
            let share = limit(error(index), plan.huber) * slope * features.sizes[index];
            directions[feature] = directions[feature] + share.finite_or(Lanes::splat(0.0));
        }
    }

    pub(super) fn gather_gradients(&mut self, agent: &Agent, plan: &Plan) {
        let (actor, critic) = (&agent.actor.network, &agent.critic.network);
        if agent.anchored[0] {
            balance(&mut self.actor.signals, actor, plan.window * plan.stride);
            self.actor.dual(actor, 0..1);
        }
        let span = self.actor.span(usize::from(!agent.anchored[0])..plan.window * plan.stride + 1);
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
            balance(second, critic, plan.window);
            let given = [&self.critic.units[span.clone()], &self.critic.signals[span.clone()]];
            critic.add_slope_gradient(
                given,
                [&mut directions[span.clone()], &mut second[span], bends],
                &mut self.critic.gradient,
            );
        }
    }
}

/// Adds `factor` times a slope by the features, carried over to the coordinates, to `sums`.
#[inline(always)]
fn chain(agent: &Agent, by_feature: &[Batch], slopes: &[Batch], factor: Batch, sums: &mut [Batch]) {
    for (&(feature, index), &slope) in agent.features.links.iter().zip(slopes) {
        sums[index] = sums[index] + by_feature[feature] * slope * factor;
    }
}

/// Gives the anchor, in frame 0, the signal that subtracting its outputs from those of the next `samples` implies.
fn balance(signals: &mut [Batch], network: &Network<f32>, samples: usize) {
    for output in network.architecture.outputs() {
        let sampled = signals[output..].iter().step_by(network.architecture.units()).skip(1).take(samples);
        signals[output] = sampled.fold(Lanes::splat(0.0), |sum, signal| sum - *signal);
    }
}

#[cfg(test)]
mod tests {
    use costate_autodiff::{Machine, random};
    use costate_controllers::design::Design;
    use costate_equations::ProblemFile;

    use super::super::block::Weather;
    use super::super::crew::{Crew, Ranking};
    use super::super::search::Search;
    use super::*;

    const PROBLEM: &str = "dt = 0.1\nhorizon = 60\ncost = '(x - r)^2 + 1 - cos(a) + u^2 + w^2'\n\
        [states]\nx = { start = [-1, 1] }\na = { start = [-1, 1], angle = true }\n[controls]\nu = { delay = 1 }\nw = {}\n\
        [references]\nr = { range = [-1, 1] }\n[derivatives]\nx = 'x*sin(a) + u'\na = 'w*(2 + cos(x)) + sin(a)'";

    /// With no critic and no clipping, the sweep is plain backpropagation through the window.
    #[test]
    fn the_actors_gradient_matches_differences() {
        let design = Design::new(&ProblemFile::from_text("test.toml", PROBLEM).problem().unwrap()).unwrap();
        let search = Search::new(&design, super::super::Options::default());
        for style in [Style::Regulate, Style::Explore] {
            let plan = Plan::new(&design, &search.pilot, style, 1.0, 0);
            let (clip, mut rng) = (1e9, random::stream(0, 0));
            let plan = Plan {
                window: 3,
                stride: 2,
                mix: 1.0,
                law_share: 1.0,
                overask: 0.0,
                push_clip: clip,
                costate_clip: clip,
                ..plan
            };
            let mut agent = Agent::new(&search, &plan, &mut rng);
            agent.critic.network.weights.fill(0.0);
            agent.actor.network.weights.iter_mut().for_each(|weight| *weight += 0.03 * random::normal(&mut rng) as f32);
            let features = Machine::new(&agent.features.tape(&design));
            let ranking = Ranking::new(&design, &agent, search.starts.clone(), features.clone());
            let mut block = Block::new(&search, &agent, &plan, features, Crew::new(&design, &plan, ranking, rng));
            block.mean_push = 1.0;

            let window = |agent: &Agent| {
                let mut block = block.clone();
                block.learn(agent, &plan, Weather { discount: 1.0, jitter: 0.0, strictness: 1.0, hard_starts: &[] });
                (block.cost.sum(), block.actor.gradient)
            };
            let (cost, gradient) = window(&agent);
            for layer in agent.actor.network.architecture.layers() {
                let length = gradient[layer.weights.clone()].iter().map(|slope| slope * slope).sum::<f32>().sqrt();
                let nudged = |by: f32| {
                    let mut agent = agent.clone();
                    layer.weights.clone().for_each(|at| agent.actor.network.weights[at] += by * gradient[at] / length);
                    window(&agent).0
                };
                // A step that moves the cost by a thousandth leaves the difference about three digits in single precision.
                let step = (1e-3 * cost as f32 / length).min(0.03);
                let ratio = (nudged(step) - nudged(-step)) / f64::from(2.0 * step * length);
                assert!((ratio - 1.0).abs() < 0.01, "{style:?}: {ratio}");
            }
        }
    }
}
