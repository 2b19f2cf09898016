//! One actor and critic, trained from their first weights.

use costate_autodiff::{LANES, Machine, random};

use rayon::prelude::*;

use super::agent::Agent;

use super::block::{Block, Weather};
use super::crew::{Crew, Ranking};
use super::plan::Plan;
use super::scout::Scout;
use super::search::Search;
use super::starts::Start;

/// The price of limits starts at this share of its full size, while most runs still break them.
const FIRST_STRICTNESS: f64 = 0.03;
/// Scouts go out at this interval of updates, once there is a law to improve on and while there is time to refine it.
const SCOUT_INTERVAL: usize = 32;
const SCOUTING: std::ops::Range<f64> = 0.15..0.85;

pub(super) struct Attempt {
    pub plan: Plan,
    pub agent: Agent,
    blocks: Vec<Block>,
    scout: Option<Scout>,
}

/// A stretch of training over which the learning rates fall to nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lesson<'a> {
    pub updates: usize,
    /// The factor on the learning rates.
    pub pace: f64,
    /// How many checks came before. Later lessons are stricter about limits.
    pub number: i32,
    pub hard_starts: &'a [Start],
}

impl Attempt {
    /// `streams` is the first of the random streams that it may use.
    pub fn new(search: &Search<'_>, plan: Plan, streams: u64) -> Self {
        let (design, stream) = (search.design, |number| random::stream(search.options.seed, streams + number));
        let agent = Agent::new(search, &plan, &mut stream(0));
        let features = Machine::new(&agent.features.tape(design));
        let ranking = Ranking::new(design, &agent, search.starts.clone(), features.clone());
        let crew = |number| Crew::new(design, &plan, ranking.clone(), stream(number));
        let blocks = (1..=plan.blocks as u64)
            .map(|number| Block::new(search, &agent, &plan, features.clone(), crew(number)))
            .collect();
        let scout = (plan.imitation > 0.0).then(|| Scout::new(&agent, ranking, stream(plan.blocks as u64 + 1)));
        Self { plan, agent, blocks, scout }
    }

    /// Trains, and after each update gives `observe` the mean cost of a step.
    ///
    /// Returns an estimate of the share of the cost that small changes to the commands could still save.
    pub fn learn(&mut self, search: &Search<'_>, lesson: Lesson<'_>, mut observe: impl FnMut(f64)) -> f64 {
        let (mut late_cost, mut forgone) = (0.0, 0.0);
        let (Self { plan, agent, blocks, scout }, problem) = (self, search.design.problem());
        let threaded = blocks.len() > 1 && rayon::current_num_threads() > 1;
        for update in 0..lesson.updates {
            let done = if lesson.number == 0 { update as f64 / lesson.updates as f64 } else { 1.0 };
            let weather = Weather {
                discount: problem.discount * plan.patience(done),
                strictness: FIRST_STRICTNESS.powf((1.0 - 1.5 * done).max(0.0)) * 3_f64.powi(lesson.number),
                hard_starts: lesson.hard_starts,
                jitter: (plan.jitter * (1.0 - 1.2 * done)).max(plan.tremor),
            };
            if threaded {
                blocks.par_iter_mut().for_each(|block| block.learn(agent, plan, weather));
            } else {
                blocks.iter_mut().for_each(|block| block.learn(agent, plan, weather));
            }

            let scouting = scout.as_mut().filter(|_| SCOUTING.contains(&done));
            let imitation = scouting.map(|scout| {
                if update % SCOUT_INTERVAL == 0 {
                    scout.search(search, agent);
                }
                scout.imitate(agent, plan.imitation * blocks[0].mean_push * blocks.len() as f64);
                &scout.actor.gradient[..]
            });
            let pace = Plan::pace(update, lesson.updates) * lesson.pace;
            let Agent { actor, critic, .. } = agent;
            let mut improve = || {
                actor.descend(
                    blocks.iter().map(|block| &block.actor.gradient[..]).chain(imitation),
                    pace * plan.actor.rate,
                )
            };
            let mut fit =
                || critic.descend(blocks.iter().map(|block| &block.critic.gradient[..]), pace * plan.critic.rate);
            if threaded {
                rayon::join(improve, fit);
            } else {
                improve();
                fit();
            }
            let cost: f64 = blocks.iter().map(|block| block.cost.sum()).sum();
            observe(cost / (blocks.len() * LANES * plan.window * plan.stride) as f64);
            if update + (lesson.updates / 10).max(8) >= lesson.updates {
                late_cost += cost.abs();
                forgone += blocks.iter().map(|block| block.forgone.sum()).sum::<f64>();
            }
        }
        forgone / late_cost
    }
}
