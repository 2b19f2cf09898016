//! The backward half of a window: targets for the critic, and `Qᵤ` for the actor.

use costate_autodiff::{LANES, Lanes, Number, Pack};
use costate_critics::target;

use costate_critics::window::{Errors, WindowCritic};

use super::agent::Agent;
use super::environment::Batch;
use super::features::CATCH_REACH;
use super::settings::Settings;
use super::window::{Annealed, Window};

impl<C: WindowCritic> Window<C> {
    /// Puts the critic's costate at a sample into `estimate`, and returns its value there, if it has one.
    #[inline(always)]
    fn consult(&mut self, agent: &Agent, settings: &Settings, sample: usize) -> Batch {
        let slopes = &self.slopes[sample * settings.stride * agent.features.links.len()..];
        self.critic.estimate(agent.units(settings.huber), sample, slopes, &mut self.estimate)
    }

    /// Passes the costate and the value back through the window, setting both networks' signals on the way.
    #[inline(always)]
    pub(super) fn sweep_back(
        &mut self,
        agent: &Agent,
        settings: &Settings,
        Annealed { discount, optimism, .. }: Annealed<'_>,
    ) {
        let (layout, width, zero) = (self.layout, self.step.outputs().len(), Lanes::splat(0.0));
        let (mut value, mut pushes, mut costs) = (self.consult(agent, settings, settings.window), zero, zero);
        self.costate.copy_from_slice(&self.estimate);
        self.forgone = zero;
        let [better, worse] = [0.5, -0.5].map(|power| Batch::splat(settings.value_weight * optimism.powf(power)));
        for count in (0..self.steps).rev() {
            let (outputs, notes) = self.notes[count * width..][..width].split_at(layout.outputs());
            let (copied, weights) = self.pullback.inputs_mut().split_at_mut(notes.len());
            copied.copy_from_slice(notes);
            weights.iter_mut().zip(&self.costate).for_each(|(weight, &costate)| *weight = costate * discount);
            for ((weight, &next), size) in weights.iter_mut().zip(outputs).zip(&settings.soft_bounds) {
                let beyond = (next - next.clamp(Lanes::splat(-size), Lanes::splat(*size))) / *size;
                *weight = *weight + clip(beyond, 0.5) * (2.0 * settings.soft_bound_price / size);
            }
            weights[layout.cost()] = Lanes::splat(1.0);
            self.pullback.rerun();
            let cost = outputs[layout.cost()];
            (value, costs) = (target::value(cost, Lanes::splat(discount), value), costs + cost.finite_or(zero));

            pushes = pushes + self.backpropagate_q_u(agent, settings, count);
            let length = self.clip_costate(agent, settings);
            if count % settings.stride == 0 {
                let own_value = self.consult(agent, settings, count / settings.stride);
                value = value.finite_or(own_value);
                let error = clip((own_value - value) / agent.value_scale, settings.huber);
                let error = error * zero.if_less(error, better, worse);
                let errors = Errors { estimate: &self.estimate, target: &self.costate, length, value: error };
                let slopes = &self.slopes[count * agent.features.links.len()..];
                self.critic.correct(agent.units(settings.huber), count / settings.stride, slopes, errors);
                value = target::blended(value, own_value, settings.mix);
                for (costate, &estimate) in self.costate.iter_mut().zip(&self.estimate) {
                    *costate = target::blended(*costate, estimate, settings.mix);
                }
            }
        }
        let samples = (LANES * self.steps.max(1)) as f64;
        let kept = if self.mean_q_u > 0.0 { 0.8 } else { 0.0 };
        self.mean_q_u = kept * self.mean_q_u + (1.0 - kept) * pushes.sum() / samples;
        self.cost = costs;
    }

    /// Feeds `Qᵤ` to the actor's dual network, and completes the costate's target with what comes out.
    /// Returns the length of `Qᵤ`.
    #[inline(always)]
    fn backpropagate_q_u(&mut self, agent: &Agent, settings: &Settings, count: usize) -> Batch {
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
        let longest = if self.mean_q_u > 0.0 { settings.q_u_clip * self.mean_q_u } else { agent.value_scale };
        let (length, longest) = (square.sqrt(), Lanes::splat(longest));
        let (shrink, mut overlap, mut square) = (longest / longest.max(length), zero, Lanes::splat(1e-30));
        for (control, signal) in signals.iter_mut().enumerate() {
            let beyond = (self.asked[count * layout.controls + control] - given[control]).finite_or(zero);
            *signal = *signal * shrink + beyond * (settings.saturation_penalty * self.mean_q_u / agent.gains[control]);
            overlap = overlap + *signal * slopes[layout.asked().start + control] * agent.gains[control];
            square = square + signal.square();
        }
        // One dual pass serves both ends: the law's share of the costate is that of `Qᵤ`, rescaled.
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
        let (through_law, share) =
            (&self.actor.signals[self.actor.inputs(frame)], overlap / square * settings.law_share);
        agent.units(settings.huber).chain(
            through_law,
            &self.slopes[count * agent.features.links.len()..],
            share,
            &mut self.costate,
        );
        self.costate.iter_mut().zip(slopes).for_each(|(costate, &direct)| *costate = target::costate(direct, *costate));
        longest.min(length)
    }

    /// Shortens the costate of runs that are being lost. Returns its length in the critic's unit.
    #[inline(always)]
    fn clip_costate(&mut self, agent: &Agent, settings: &Settings) -> Batch {
        let (zero, longest) = (Lanes::splat(0.0), Lanes::splat(settings.costate_clip));
        let mut square = zero;
        for (&costate, size) in self.costate.iter().zip(&agent.features.lengths) {
            square = square + (costate * (size / agent.value_scale)).square();
        }
        let length = square.sqrt();
        let shrink = longest / longest.max(length);
        for costate in &mut self.costate {
            *costate = (*costate * shrink).finite_or(zero);
        }
        longest.min(length)
    }
}

#[inline(always)]
fn clip(value: Batch, size: f64) -> Batch {
    value.clamp(Lanes::splat(-size), Lanes::splat(size))
}
