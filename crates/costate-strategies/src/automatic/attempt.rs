//! One actor and critic, trained from their first weights.

use costate_autodiff::{Machine, random};
use costate_controllers::design::Design;
use rayon::prelude::*;

use super::Batch;
use super::agent::Agent;
use super::block::{Block, Machines, Weather};
use super::pilot::Pilot;
use super::plan::Plan;
use super::starts::{Start, Starts};

/// The price of limits starts at this share of its full size, while most runs still break them.
const FIRST_STRICTNESS: f64 = 0.03;

pub(super) struct Attempt {
    pub plan: Plan,
    pub agent: Agent,
    blocks: Vec<Block>,
}

/// A stretch of training over which the learning rates fall to nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lesson<'a> {
    pub updates: usize,
    /// How many lessons came before. Later ones are gentler, and stricter about limits.
    pub number: i32,
    pub hard_starts: &'a [Start],
}

impl Attempt {
    /// `streams` is the first of the random streams that it may use.
    pub fn new(
        design: &Design,
        pilot: &Pilot,
        plan: Plan,
        tools: (&Machine<Batch>, &Starts),
        (seed, streams): (u64, u64),
    ) -> Self {
        let agent = Agent::new(design, pilot, &plan, &mut random::stream(seed, streams));
        let machines = Machines {
            features: Machine::new(&agent.features.tape(design)),
            step: tools.0.clone(),
            pullback: Machine::new(&design.step_halves().1),
            starts: tools.1.clone(),
        };
        let block =
            |number| Block::new(design, &agent, &plan, machines.clone(), random::stream(seed, streams + number));
        let blocks = (1..=plan.blocks as u64).map(block).collect();
        Self { plan, agent, blocks }
    }

    /// Trains, and after each update gives `observe` the mean cost of a step.
    pub fn learn(&mut self, design: &Design, lesson: Lesson<'_>, mut observe: impl FnMut(f64)) {
        let (Self { plan, agent, blocks }, problem) = (self, design.problem());
        let threaded = blocks.len() > 1 && rayon::current_num_threads() > 1;
        for update in 0..lesson.updates {
            let done = if lesson.number == 0 { update as f64 / lesson.updates as f64 } else { 1.0 };
            let weather = Weather {
                discount: problem.discount * plan.patience(done, problem.horizon),
                strictness: FIRST_STRICTNESS.powf((1.0 - 1.5 * done).max(0.0)) * 3_f64.powi(lesson.number),
                hard_starts: lesson.hard_starts,
            };
            if threaded {
                blocks.par_iter_mut().for_each(|block| block.learn(agent, plan, weather));
            } else {
                blocks.iter_mut().for_each(|block| block.learn(agent, plan, weather));
            }

            let pace = Plan::pace(update, lesson.updates) * if lesson.number == 0 { 1.0 } else { 0.4 };
            let Agent { actor, critic, .. } = agent;
            let mut improve =
                || actor.descend(blocks.iter().map(|block| &block.actor.gradient[..]), pace * plan.actor.rate);
            let mut fit =
                || critic.descend(blocks.iter().map(|block| &block.critic.gradient[..]), pace * plan.critic.rate);
            if threaded {
                rayon::join(improve, fit);
            } else {
                improve();
                fit();
            }
            observe(blocks.iter().map(|block| block.cost).sum::<f64>() / blocks.len() as f64);
        }
    }
}
