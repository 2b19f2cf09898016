//! One update: some steps of the runs, then a sweep back through them that teaches both networks.
//!
//! Each step's expectations use the critic at the next states. The run's own next state then shows by how much the
//! critic errs there, and a share of that error is passed back too. Its mean is zero once the critic is right, so it
//! does not move the solution; but it carries news across the whole window in one update.

use costate_autodiff::{Lanes, Machine, Number, Pack, Tape};
use costate_critics::target;
use costate_plants::Interval;
use costate_strategies::trainer::{Annealed, Batch, Findings, Settings, Update};

use super::agent::MixtureAgent;
use super::head::Passes;
use super::runs::{Draws, NoisyRuns, Spread};
use super::settings;
use super::setup::Setup;
use crate::backup::{Backup, Nodes, add};
use crate::mixture::component_length;
use crate::{Mixture, Rule};

/// A component learns as if its weight were this much larger.
const WEIGHT_FLOOR: f64 = 0.05;
/// For this share of the updates a mixture's weights stand still, while its components find their modes.
const SETTLING: f64 = 0.1;
/// Training starts a little beyond the start ranges, so that their edges are learnt as well as their middles.
const WIDENING: f64 = 1.2;

#[derive(Clone, Default)]
struct Step {
    point: Vec<Batch>,
    /// The law as the network gave it, and with its means clipped to the limits.
    asked: Vec<Batch>,
    law: Vec<Batch>,
    /// The demand, and then for each component one where it was picked.
    drawn: Vec<Batch>,
    /// What [`Backup::advance`] gave.
    advanced: Vec<Batch>,
    /// One where the run went on to the next step.
    going: Batch,
}

pub(super) struct ExpectedUpdate {
    runs: NoisyRuns,
    draws: Draws,
    law: Passes,
    critic: Passes,
    /// From a point to how much a sample there counts.
    emphasis: Machine<Batch>,
    /// The sum of the divergences of the window's steps.
    divergence: f64,
    steps: Vec<Step>,
    backup: Backup<f32>,
    nodes: Nodes<f32>,
    /// Whether the nodes are antithetic pairs, to be drawn afresh.
    sampled: bool,
    /// From a flat law, normal numbers and a uniform one to [`Step::drawn`].
    sampler: Machine<Batch>,
    limits: Vec<Interval>,
    /// The controller's noise, then the plant's.
    noise: Vec<Batch>,
    gradient: Vec<Batch>,
    /// The critic's target less its estimate, at the step last swept.
    difference: Vec<Batch>,
    q_u: Vec<Batch>,
    scratch: Vec<Batch>,
}

impl Update<MixtureAgent> for ExpectedUpdate {
    fn run(&mut self, agent: &MixtureAgent, settings: &Settings, annealed: Annealed<'_>) {
        self.roll_out(agent); // u ~ c(u | x), x′ ~ s(x′ | x, u)
        self.sweep_back(agent, settings, annealed.done > SETTLING); // λ° = E ∂h/∂x
        self.law.gather(&agent.law.trainable.network);
        self.critic.gather(&agent.critic.trainable.network);
    }

    fn findings(&self) -> Findings<'_> {
        let (actor_gradient, critic_gradient) = (&self.law.frames.gradient, &self.critic.frames.gradient);
        Findings { actor_gradient, critic_gradient, mean_q_u: 0.0, cost: self.divergence, forgone: 0.0 }
    }
}

impl ExpectedUpdate {
    pub fn new(setup: &Setup<'_>, agent: &MixtureAgent, settings: &Settings, mut draws: Draws) -> Self {
        let (&Setup { task, components, .. }, rule) = (setup, settings::rule(setup));
        let (states, controls, flat) = (task.states, task.controls, components * component_length(task.controls));
        let sampler = Tape::trace(flat + controls + 1, |graph, inputs| {
            let (law, uniform) = (Mixture::from_flat(controls, &inputs[..flat]), inputs[flat + controls]);
            let picked = |own: usize| law.select(uniform, |other| graph.constant(f64::from(own == other)));
            [law.pick(uniform).draw(&inputs[flat..]), (0..components).map(picked).collect()].concat()
        });
        let pair = Rule { nodes: vec![(0.5, vec![0.0; states + controls]); 2] };
        let zeros = |count| vec![Batch::default(); count];
        let lifetime = settings.lifetime * settings.horizon as f64;
        Self {
            runs: NoisyRuns::new(setup, Spread { lifetime, widening: WIDENING, edges: settings.edges }, &mut draws),
            draws,
            law: Passes::new(&agent.law, states, settings.window),
            critic: Passes::new(&agent.critic, states, settings.window),
            emphasis: Machine::new(&setup.trace(|point| vec![setup.remoteness(point).powi(-2)])),
            divergence: 0.0,
            steps: vec![Step::default(); settings.window],
            backup: Backup::new(task, components),
            nodes: rule.as_ref().unwrap_or(&pair).lanes(task),
            sampled: rule.is_none(),
            sampler: Machine::new(&sampler),
            limits: task.limits.clone(),
            noise: zeros(controls + states),
            gradient: zeros(flat),
            difference: zeros(states),
            q_u: zeros(controls),
            scratch: zeros(states),
        }
    }

    fn roll_out(&mut self, agent: &MixtureAgent) {
        let Self { runs, draws, .. } = self;
        let (states, controls, mut total) = (self.difference.len(), self.limits.len(), Batch::default());
        let (mixed, mut plant) = (self.backup.weights.len() > 1, vec![Batch::default(); states + 1]);
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.point.clone_from(&runs.point);
            self.law.forward(&agent.law.trainable.network, index, &step.point).clone_into(&mut step.asked);
            step.law.clone_from(&step.asked);
            for (mean, limits) in means(&mut step.law, controls).zip(self.limits.iter().cycle()) {
                *mean = mean.clamp(Lanes::splat(limits.low), Lanes::splat(limits.high));
            }
            draws.normals(&mut self.noise[..controls]);
            draws.normals(&mut plant[..states]);
            plant[states] = draws.uniform();
            let picking = if mixed { draws.uniform() } else { Lanes::default() };
            self.sampler.run(&[&step.law, &self.noise[..controls], &[picking]]).clone_into(&mut step.drawn);
            self.backup
                .advance(&step.point, &step.law, [&step.drawn[..controls], &plant])
                .clone_into(&mut step.advanced);
            step.going = runs.advance(&step.advanced[..states], draws);
            total = total + step.advanced[states].finite_or(Lanes::default());
        }
        self.divergence = total.sum();
    }

    /// Sweeps back through the steps. Unless `weighing`, the mixture's weights are left as they are.
    fn sweep_back(&mut self, agent: &MixtureAgent, settings: &Settings, weighing: bool) {
        self.difference.fill(Lanes::default());
        for index in (0..self.steps.len()).rev() {
            self.look_ahead(index, agent, settings.mix);
            self.slopes_of_law(index, 0.0);
            let point = &self.steps[index].point;
            let through_law = self.law.pull_back(&agent.law.trainable.network, index, point, &self.gradient);
            let emphasis = self.emphasis.run(&[point])[0];
            let estimates = self.critic.forward(&agent.critic.trainable.network, index, point);
            for (state, &unit) in agent.units.iter().enumerate() {
                let error = target::costate(self.backup.direct[state], through_law[state]) - estimates[state];
                let most = Lanes::splat(settings.costate_clip * unit);
                self.difference[state] = error.finite_or(Lanes::default()).clamp(-most, most);
                self.scratch[state] = self.difference[state] * emphasis * -unit.powi(-2);
            }
            self.critic.teach(index, point, &self.scratch, settings.q_u_clip);
            if self.backup.weights.len() > 1 {
                self.slopes_of_law(index, WEIGHT_FLOOR);
                let scores = self.gradient.iter_mut().step_by(component_length(self.limits.len()));
                scores.filter(|_| !weighing).for_each(|score| *score = Lanes::default());
            }
            self.gradient.iter_mut().for_each(|slope| *slope = *slope * emphasis);
            self.law.teach(index, &self.steps[index].point, &self.gradient, settings.q_u_clip);
        }
    }

    /// Takes a step's expectations, and adds what the next step's temporal difference implies.
    fn look_ahead(&mut self, index: usize, agent: &MixtureAgent, mix: f64) {
        let (step, controls, size) = (&self.steps[index], self.limits.len(), self.noise.len());
        if self.sampled {
            self.draws.normals(&mut self.noise);
            for ((_, node), sign) in self.nodes.iter_mut().zip([1.0, -1.0].into_iter().cycle()) {
                node[..size].iter_mut().zip(&self.noise).for_each(|(entry, &noise)| *entry = noise * sign);
            }
        }
        let mut critic = |next: &[Batch], costate: &mut [Batch]| {
            costate.copy_from_slice(self.critic.estimate(&agent.critic.trainable.network, next))
        };
        self.backup.expect(&step.point, &step.law, &self.nodes, &mut critic);

        self.scratch.iter_mut().zip(&self.difference).for_each(|(to, &difference)| *to = difference * step.going * mix);
        let (by_demand, by_state) = self.backup.pull_back(&step.advanced, &self.scratch).split_at(controls);
        self.q_u.copy_from_slice(by_demand);
        self.scratch.copy_from_slice(by_state);
        add(&mut self.backup.direct, Lanes::splat(1.0), &self.scratch);
    }

    /// Fills the gradient by the flat law. A mean beyond a limit keeps only a slope that would bring it back.
    fn slopes_of_law(&mut self, index: usize, floor: f64) {
        let (step, controls, zero) = (&self.steps[index], self.limits.len(), Batch::default());
        self.backup.gradient(floor, &mut self.gradient);
        for (component, &picked) in step.drawn[controls..].iter().enumerate() {
            for (control, &q_u) in self.q_u.iter().enumerate() {
                let at = component * component_length(controls) + 1 + control;
                let slope = picked.mul_add(q_u, self.gradient[at]);
                self.gradient[at] = (slope * (step.asked[at] - step.law[at])).if_less(zero, zero, slope);
            }
        }
    }
}

/// The means of a flat mixture, component by component.
fn means(law: &mut [Batch], controls: usize) -> impl Iterator<Item = &mut Batch> {
    law.chunks_exact_mut(component_length(controls)).flat_map(move |component| &mut component[1..=controls])
}
