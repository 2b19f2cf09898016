//! The sixteen runs of a block: when each ends, and where it begins again.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Frames, LANES, Lanes, Machine, Number, Pack};
use rand::RngExt;

use super::Batch;
use super::agent::Agent;
use super::plan::Plan;
use super::search::Search;
use super::starts::{Runs, Start, Starts};

/// The share of restarts that repeat a start which an earlier check lost, if there are any.
const REPLAYED: f64 = 0.2;
/// Starts near a basin lie up to this many of its radii from rest.
const AROUND_BASIN: f64 = 5.0;
/// Without a basin, starts near rest are ordinary ones, shrunk by up to this factor.
const SHRUNK: f64 = 0.02;

#[derive(Clone, Debug)]
pub(super) struct Crew {
    pub runs: Runs,
    pub rng: Stream,
    ages: [usize; LANES],
    /// Whether runs come to rest, and the steps after which they restart anyway.
    rests: bool,
    lifetime: f64,
    ranking: Ranking,
}

/// Fresh starts, and what the critic thinks of them.
#[derive(Clone, Debug)]
struct Ranking {
    starts: Starts,
    features: Machine<Batch>,
    critic: Frames,
    runs: Runs,
}

impl Ranking {
    /// Draws sixteen starts, and returns their lanes from the costliest down. It needs a critic of values.
    fn draw(&mut self, agent: &Agent, rng: &mut Stream) -> [usize; LANES] {
        self.starts.draw(&mut self.runs, 0..LANES, 0.0, rng);
        self.critic.feed(0, self.features.run(&[&self.runs.errors, &self.runs.context]));
        self.critic.forward(&agent.critic.network, 0..1);
        let (values, mut lanes) = (self.critic.units[self.critic.outputs(0).start].0, std::array::from_fn(|lane| lane));
        lanes.sort_unstable_by(|&a, &b| values[b].total_cmp(&values[a]).then(a.cmp(&b)));
        lanes
    }
}

impl Crew {
    pub fn new(search: &Search<'_>, agent: &Agent, plan: &Plan, features: Machine<Batch>, mut rng: Stream) -> Self {
        let (mut runs, mut starts) = (Runs::new(search.design), search.starts.clone());
        starts.draw(&mut runs, 0..LANES, plan.edges, &mut rng);
        let ranking = Ranking { starts, features, critic: Frames::new(&agent.critic.network, 1), runs: runs.clone() };
        let (rests, lifetime) = (search.design.rests(), plan.lifetime * plan.horizon as f64);
        Self { runs, rng, ages: [0; LANES], rests, lifetime, ranking }
    }

    /// After a window that ended at the features `last`, restarts the runs that have arrived, strayed or grown old.
    pub fn relieve(&mut self, agent: &Agent, plan: &Plan, last: &[Batch], hard_starts: &[Start]) {
        let Self { runs, rng, ranking, .. } = self;
        let away = last[..agent.features.plain].iter().fold(Lanes::splat(0.0), |away: Batch, it| away.max(it.abs()));
        let left = agent.features.gate().map_or(away, |gate| last[gate]);
        let mut over = [false; LANES];
        for (lane, (age, over)) in self.ages.iter_mut().zip(&mut over).enumerate() {
            *age += plan.window * plan.stride;
            let old = *age as f64 > self.lifetime * random::uniform(rng, 0.3, 1.0);
            *over = old || away.lane(lane) > plan.far || (self.rests && left.lane(lane) < plan.near);
        }

        let lanes = (0..LANES).filter(|&lane| over[lane]);
        ranking.starts.draw(runs, lanes.clone(), plan.edges, rng);
        let mut costliest = (plan.costly > 0.0).then(|| ranking.draw(agent, rng)).into_iter().flatten();
        for lane in lanes {
            self.ages[lane] = 0;
            if !hard_starts.is_empty() && rng.random_bool(REPLAYED) {
                runs.set(lane, hard_starts[rng.random_range(0..hard_starts.len())].iter().copied());
            } else if rng.random_bool(plan.costly) {
                runs.set(lane, ranking.runs.lane(costliest.next().unwrap_or(0)));
            } else if !agent.actor.is_pinned() && rng.random_bool(plan.nearby) {
                move_near(agent, runs, lane, rng);
            } else if rng.random_bool(plan.roaming) {
                for (error, size) in runs.errors.iter_mut().zip(&agent.features.sizes) {
                    let shrunk = error.lane(lane) * random::uniform(rng, 0.5, 1.0);
                    error.set_lane(lane, shrunk + size * random::uniform(rng, -1.0, 1.0));
                }
            }
        }
    }
}

fn move_near(agent: &Agent, runs: &mut Runs, lane: usize, rng: &mut Stream) {
    if let Some(basin) = &agent.features.basin {
        basin.place(runs, lane, AROUND_BASIN.powf(random::uniform(rng, 0.0, 1.0)), rng);
    } else {
        let shrink = SHRUNK.powf(random::uniform(rng, 0.3, 1.0)) as f32;
        runs.errors.iter_mut().for_each(|error| error.0[lane] *= shrink);
    }
}
