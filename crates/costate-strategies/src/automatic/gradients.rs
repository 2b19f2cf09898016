//! From the signals that a sweep has left to the gradients of both networks.

use costate_autodiff::{Lanes, Network, Pack};

use super::Batch;
use super::agent::Agent;
use super::block::Block;
use super::plan::{Plan, Style};

impl Block {
    pub(super) fn gather_gradients(&mut self, agent: &Agent, plan: &Plan) {
        let (actor, critic) = (&agent.actor.network, &agent.critic.network);
        if agent.actor_anchored {
            balance(&mut self.actor.signals, actor, plan.window * plan.stride);
            self.actor.dual(actor, 0..1);
        }
        let span = self.actor.span(usize::from(!agent.actor_anchored)..plan.window * plan.stride + 1);
        self.actor.gradient.fill(0.0);
        actor.add_gradient(&self.actor.units[span.clone()], &self.actor.signals[span], &mut self.actor.gradient);

        let span = self.critic.span(usize::from(!agent.critic_anchored)..plan.window + 1);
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
    use super::super::crew::Crew;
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
            let crew = Crew::new(&search, &agent, &plan, features.clone(), rng);
            let mut block = Block::new(&search, &agent, &plan, features, crew);
            block.mean_push = 1.0;

            let window = |agent: &Agent| {
                let mut block = block.clone();
                block.learn(
                    agent,
                    &plan,
                    Weather { discount: 1.0, jitter: 0.0, strictness: 1.0, optimism: 1.0, hard_starts: &[] },
                );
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
