//! One actor and critic, trained from their first weights.

use costate_autodiff::{LANES, Machine, random};
use rayon::prelude::*;

use super::agent::Agent;
use super::block::{Block, Weather};
use super::crew::Crew;
use super::imitation::Imitation;
use super::plan::Plan;
use super::records::Records;
use super::scout::Scout;
use super::search::Search;
use super::starts::Start;

/// The price of limits starts at this share of its full size, while most runs still break them.
const FIRST_STRICTNESS: f64 = 0.03;
/// In a first lesson a scout goes out at this interval of updates.
const SCOUT_INTERVAL: usize = 32;

pub(super) struct Attempt {
    pub plan: Plan,
    pub agent: Agent,
    blocks: Vec<Block>,
    shortcuts: Option<(Scout, Imitation)>,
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
    /// `streams` is the first of the random streams that it may use. Its scout begins with the `known` records.
    pub fn new(search: &Search<'_>, plan: Plan, streams: u64, known: Option<&Records>) -> Self {
        let (design, stream) = (search.design, |number| random::stream(search.options.seed, streams + number));
        let agent = Agent::new(search, &plan, &mut stream(0));
        let (features, count) = (Machine::new(&agent.features.tape(design)), plan.blocks as u64);
        let crew = |number| Crew::new(search, &agent, &plan, features.clone(), stream(number));
        let blocks =
            (1..=count).map(|number| Block::new(search, &agent, &plan, features.clone(), crew(number))).collect();
        let shortcuts = (plan.imitation > 0.0).then(|| {
            let scout = Scout::new(known.cloned().unwrap_or_else(|| Records::new(search)), stream(count + 1));
            (scout, Imitation::new(design, &agent, features, stream(count + 2)))
        });
        Self { plan, agent, blocks, shortcuts }
    }

    pub fn scout(&self) -> Option<&Scout> {
        self.shortcuts.as_ref().map(|(scout, _)| scout)
    }

    /// Gives both attempts the better of their records.
    pub fn share_records(&mut self, other: &mut Self) {
        if let (Some((own, _)), Some((other, _))) = (&mut self.shortcuts, &mut other.shortcuts) {
            own.records.merge(&other.records);
            other.records.merge(&own.records);
        }
    }

    /// Trains, and after each update gives `observe` the mean cost of a step.
    ///
    /// Returns an estimate of the share of the cost that small changes to the commands could still save.
    pub fn learn(&mut self, search: &Search<'_>, lesson: Lesson<'_>, mut observe: impl FnMut(f64)) -> f64 {
        let (mut late_cost, mut forgone) = (0.0, 0.0);
        let (Self { plan, agent, blocks, shortcuts }, problem) = (self, search.design.problem());
        let mut shortcuts = shortcuts.as_mut().filter(|_| lesson.number == 0);
        let threaded = blocks.len() > 1 && rayon::current_num_threads() > 1;
        for update in 0..lesson.updates {
            let done = if lesson.number == 0 { update as f64 / lesson.updates as f64 } else { 1.0 };
            let weather = Weather {
                discount: problem.discount * plan.patience(done),
                strictness: FIRST_STRICTNESS.powf((1.0 - 1.5 * done).max(0.0)) * 3_f64.powi(lesson.number),
                hard_starts: lesson.hard_starts,
                jitter: (plan.jitter * (1.0 - 1.2 * done)).max(plan.tremor),
                optimism: plan.optimism.powf(1.0 - done),
            };
            if threaded {
                blocks.par_iter_mut().for_each(|block| block.learn(agent, plan, weather));
            } else {
                blocks.iter_mut().for_each(|block| block.learn(agent, plan, weather));
            }

            let force = plan.imitating(done);
            let imitation = shortcuts.as_mut().filter(|_| force > 0.0).and_then(|(scout, imitation)| {
                if update % SCOUT_INTERVAL == 0 {
                    scout.go_out(search, agent);
                    imitation.choose(&scout.records, &scout.costs);
                }
                imitation.gradient(&scout.records, agent, force * blocks[0].mean_push * blocks.len() as f64)
            });
            let pace = plan.pace(update, lesson.updates) * lesson.pace;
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
        if let Some((scout, _)) = shortcuts {
            scout.survey(search, agent);
        }
        forgone / late_cost
    }
}
