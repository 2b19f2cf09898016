//! One update: some steps of the runs, then a sweep back through them that teaches both networks.
//!
//! Each step's expectations use the critic at the next states. The run's own next state then shows by how much the
//! critic errs there, and a share of that error is passed back too. Its mean is zero once the critic is right, so it
//! does not move the solution; but it carries news across the whole window in one update.

use costate_autodiff::{Lanes, Machine, Number, Pack, Tape};
use costate_critics::target;
use costate_plants::Interval;

use super::Batch;
use super::agent::Agent;
use super::plan::Plan;
use super::runs::{Dice, Runs};
use crate::backup::{Backup, Nodes, add};
use crate::mixture::component_length;
use crate::{Mixture, Rule, Task};

/// A component learns as if its weight were this much larger.
const WEIGHT_FLOOR: f64 = 0.05;
/// In the critic's units. A tight bound would hide from the law how near a run came to being lost.
const LARGEST_SURPRISE: f64 = 100.0;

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

pub(super) struct Window {
    steps: Vec<Step>,
    backup: Backup<f32>,
    nodes: Nodes<f32>,
    /// Whether the nodes are antithetic pairs, to be drawn afresh.
    sampled: bool,
    /// From a flat law, normal numbers and a uniform one to [`Step::drawn`].
    sampler: Machine<Batch>,
    limits: Vec<Interval>,
    mix: f64,
    /// The controller's noise, then the plant's.
    noise: Vec<Batch>,
    gradient: Vec<Batch>,
    /// The critic's target less its estimate, at the step last swept.
    surprise: Vec<Batch>,
    push: Vec<Batch>,
    scratch: Vec<Batch>,
}

impl Window {
    pub fn new(task: &Task, plan: &Plan) -> Self {
        let (states, controls, flat) = (task.states, task.controls, plan.components * component_length(task.controls));
        let sampler = Tape::trace(flat + controls + 1, |graph, inputs| {
            let (law, uniform) = (Mixture::from_flat(controls, &inputs[..flat]), inputs[flat + controls]);
            let picked = |own: usize| law.select(uniform, |other| graph.constant(f64::from(own == other)));
            [law.pick(uniform).draw(&inputs[flat..]), (0..plan.components).map(picked).collect()].concat()
        });
        let pair = Rule { nodes: vec![(0.5, vec![0.0; states + controls]); 2] };
        let zeros = |count| vec![Batch::default(); count];
        Self {
            steps: vec![Step::default(); plan.window],
            backup: Backup::new(task, plan.components),
            nodes: plan.rule.as_ref().unwrap_or(&pair).lanes(task),
            sampled: plan.rule.is_none(),
            sampler: Machine::new(&sampler),
            limits: task.limits.clone(),
            mix: plan.mix,
            noise: zeros(controls + states),
            gradient: zeros(flat),
            surprise: zeros(states),
            push: zeros(controls),
            scratch: zeros(states),
        }
    }

    /// Takes the window's steps, and returns their mean divergence.
    pub fn roll(&mut self, agent: &mut Agent, runs: &mut Runs, dice: &mut Dice) -> f64 {
        let (states, controls, mut total) = (self.surprise.len(), self.limits.len(), Batch::default());
        let (mixed, mut plant) = (self.backup.weights.len() > 1, vec![Batch::default(); states + 1]);
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.point.clone_from(&runs.point);
            agent.law.forward(index, &step.point).clone_into(&mut step.asked);
            step.law.clone_from(&step.asked);
            for (mean, limits) in means(&mut step.law, controls).zip(self.limits.iter().cycle()) {
                *mean = mean.clamp(Lanes::splat(limits.low), Lanes::splat(limits.high));
            }
            dice.normals(&mut self.noise[..controls]);
            dice.normals(&mut plant[..states]);
            plant[states] = dice.uniform();
            let picking = if mixed { dice.uniform() } else { Lanes::default() };
            self.sampler.run(&[&step.law, &self.noise[..controls], &[picking]]).clone_into(&mut step.drawn);
            self.backup
                .advance(&step.point, &step.law, [&step.drawn[..controls], &plant])
                .clone_into(&mut step.advanced);
            step.going = runs.advance(&step.advanced[..states], dice);
            total = total + step.advanced[states].finite_or(Lanes::default());
        }
        total.sum() / (Batch::LANES * self.steps.len()) as f64
    }

    /// Sweeps back through the steps. Unless `weighing`, the mixture's weights are left as they are.
    pub fn teach(&mut self, agent: &mut Agent, dice: &mut Dice, weighing: bool) {
        self.surprise.fill(Lanes::default());
        for index in (0..self.steps.len()).rev() {
            self.look_ahead(index, agent, dice);
            self.slopes_of_law(index, 0.0);
            let point = &self.steps[index].point;
            let through_law = agent.law.pull_back(index, point, &self.gradient);
            let emphasis = agent.emphasis.run(&[point])[0];
            let estimates = agent.critic.forward(index, point);
            for (state, &unit) in agent.units.iter().enumerate() {
                let error = target::costate(self.backup.direct[state], through_law[state]) - estimates[state];
                let most = Lanes::splat(LARGEST_SURPRISE * unit);
                self.surprise[state] = error.finite_or(Lanes::default()).clamp(-most, most);
                self.scratch[state] = self.surprise[state] * emphasis * -unit.powi(-2);
            }
            agent.critic.teach(index, point, &self.scratch);
            if self.backup.weights.len() > 1 {
                self.slopes_of_law(index, WEIGHT_FLOOR);
                let scores = self.gradient.iter_mut().step_by(component_length(self.limits.len()));
                scores.filter(|_| !weighing).for_each(|score| *score = Lanes::default());
            }
            self.gradient.iter_mut().for_each(|slope| *slope = *slope * emphasis);
            agent.law.teach(index, &self.steps[index].point, &self.gradient);
        }
    }

    /// Takes a step's expectations, and adds what the next step's surprise implies.
    fn look_ahead(&mut self, index: usize, agent: &mut Agent, dice: &mut Dice) {
        let (step, controls, size) = (&self.steps[index], self.limits.len(), self.noise.len());
        if self.sampled {
            dice.normals(&mut self.noise);
            for ((_, node), sign) in self.nodes.iter_mut().zip([1.0, -1.0].into_iter().cycle()) {
                node[..size].iter_mut().zip(&self.noise).for_each(|(entry, &noise)| *entry = noise * sign);
            }
        }
        let mut critic = |next: &[Batch], costate: &mut [Batch]| costate.copy_from_slice(agent.critic.estimate(next));
        self.backup.expect(&step.point, &step.law, &self.nodes, &mut critic);

        self.scratch.iter_mut().zip(&self.surprise).for_each(|(to, &surprise)| *to = surprise * step.going * self.mix);
        let (by_demand, by_state) = self.backup.pull_back(&step.advanced, &self.scratch).split_at(controls);
        self.push.copy_from_slice(by_demand);
        self.scratch.copy_from_slice(by_state);
        add(&mut self.backup.direct, Lanes::splat(1.0), &self.scratch);
    }

    /// Fills the gradient by the flat law. A mean beyond a limit keeps only a slope that would bring it back.
    fn slopes_of_law(&mut self, index: usize, floor: f64) {
        let (step, controls, zero) = (&self.steps[index], self.limits.len(), Batch::default());
        self.backup.gradient(floor, &mut self.gradient);
        for (component, &picked) in step.drawn[controls..].iter().enumerate() {
            for (control, &push) in self.push.iter().enumerate() {
                let at = component * component_length(controls) + 1 + control;
                let slope = picked.mul_add(push, self.gradient[at]);
                self.gradient[at] = (slope * (step.asked[at] - step.law[at])).if_less(zero, zero, slope);
            }
        }
    }
}

/// The means of a flat mixture, component by component.
fn means(law: &mut [Batch], controls: usize) -> impl Iterator<Item = &mut Batch> {
    law.chunks_exact_mut(component_length(controls)).flat_map(move |component| &mut component[1..=controls])
}
