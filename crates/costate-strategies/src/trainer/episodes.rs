//! The sixteen runs of a block: when each ends, and where it begins again.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Frames, LANES, Lanes, Machine, Number, Pack};
use costate_controllers::design::Layout;
use rand::RngExt;

use super::agent::Agent;
use super::environment::{Batch, Environment, Runs, Sampler, Start};
use super::settings::Settings;

/// Starts near a basin lie up to this many of its radii from rest.
const AROUND_BASIN: f64 = 5.0;
/// Without a basin, starts near rest are ordinary ones, shrunk by up to this factor.
const SHRUNK: f64 = 0.02;
/// The largest share of the runs that is disturbed in a window.
const MOST_DISTURBED: f64 = 0.3;

/// Every lane.
const ALL: [usize; LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

pub(super) struct Episodes {
    pub runs: Runs,
    pub rng: Stream,
    /// See [`Environment::going`].
    going: Option<usize>,
    ages: [usize; LANES],
    /// Whether each run has been disturbed since the last window, and so has not arrived after all.
    disturbed: [bool; LANES],
    /// Whether runs come to rest, and the steps after which they restart anyway.
    rests: bool,
    lifetime: f64,
    ranking: Ranking,
}

/// Fresh starts, and what the critic thinks of them.
struct Ranking {
    starts: Box<dyn Sampler>,
    features: Machine<Batch>,
    critic: Frames,
    runs: Runs,
}

impl Ranking {
    /// Draws sixteen starts, and returns their lanes from the costliest down. It needs a critic of values.
    fn draw(&mut self, agent: &Agent, rng: &mut Stream) -> [usize; LANES] {
        self.starts.reset(&mut self.runs, &ALL, 0.0, rng);
        self.critic.feed(0, self.features.run(&[&self.runs.errors, &self.runs.context]));
        self.critic.forward(&agent.critic.network, 0..1);
        let (values, mut lanes) = (self.critic.units[self.critic.outputs(0).start].0, ALL);
        lanes.sort_unstable_by(|&a, &b| values[b].total_cmp(&values[a]).then(a.cmp(&b)));
        lanes
    }
}

impl Episodes {
    pub fn new(
        environment: &dyn Environment,
        agent: &Agent,
        settings: &Settings,
        features: Machine<Batch>,
        mut rng: Stream,
    ) -> Self {
        let (mut runs, mut starts) = (Runs::new(environment.layout()), environment.sampler());
        starts.reset(&mut runs, &ALL, settings.edges, &mut rng);
        let ranking = Ranking { starts, features, critic: Frames::new(&agent.critic.network, 1), runs: runs.clone() };
        let (rests, lifetime) = (environment.rests(), settings.lifetime * settings.horizon as f64);
        Self {
            runs,
            rng,
            going: environment.going(),
            ages: [0; LANES],
            disturbed: [false; LANES],
            rests,
            lifetime,
            ranking,
        }
    }

    /// Disturbs some of the runs, given the outputs of each step of the window just ended.
    ///
    /// A long window would let a run calm down first, so there it is taken back to one of those steps.
    pub fn disturb(&mut self, settings: &Settings, layout: Layout, steps: std::slice::ChunksExact<'_, Batch>) {
        let Self { runs, rng, ranking: Ranking { starts, .. }, .. } = self;
        let chance = (starts.disturbances() * settings.stride as f64).min(MOST_DISTURBED);
        let lanes: Vec<usize> = (0..LANES).filter(|_| chance > 0.0 && rng.random_bool(chance)).collect();
        for &lane in lanes.iter().filter(|_| settings.stride > 1) {
            let early = steps.len() as f64 * random::uniform(rng, 0.0, 1.0).powi(2);
            let outputs = steps.clone().nth(early as usize).unwrap_or_default();
            let reached =
                outputs.iter().take(layout.errors).chain(outputs.get(layout.next_references()).unwrap_or_default());
            runs.set(lane, reached.map(|entry| entry.0[lane]));
        }
        starts.disturb(runs, &lanes, rng);
        lanes.iter().for_each(|&lane| self.disturbed[lane] = true);
    }

    /// Whether every run has ended by itself.
    #[inline(always)]
    pub fn are_over(&self) -> bool {
        self.going.is_some_and(|going| self.runs.errors[going].sum() == 0.0)
    }

    /// After a window that ended at the features `last`, restarts the runs that have arrived, strayed or grown old.
    pub fn reset(&mut self, agent: &Agent, settings: &Settings, last: &[Batch], hard_starts: &[Start]) {
        let Self { runs, rng, ranking, .. } = self;
        let away = last[..agent.features.plain].iter().fold(Lanes::splat(0.0), |away: Batch, it| away.max(it.abs()));
        let left = agent.features.gate().map_or(away, |gate| last[gate]);
        let mut over = [false; LANES];
        for (lane, (age, over)) in self.ages.iter_mut().zip(&mut over).enumerate() {
            *age += settings.window * settings.stride;
            let old = *age as f64 > self.lifetime * random::uniform(rng, 0.3, 1.0);
            let arrived = !std::mem::take(&mut self.disturbed[lane]) && self.rests && left.lane(lane) < settings.near;
            *over = old || away.lane(lane) > settings.far || arrived;
        }

        let lanes: &[usize] = &(0..LANES).filter(|&lane| over[lane]).collect::<Vec<_>>();
        ranking.starts.reset(runs, lanes, settings.edges, rng);
        let mut costliest = (settings.costly > 0.0).then(|| ranking.draw(agent, rng)).into_iter().flatten();
        for &lane in lanes {
            self.ages[lane] = 0;
            if !hard_starts.is_empty() && rng.random_bool(settings.replayed) {
                runs.set(lane, hard_starts[rng.random_range(0..hard_starts.len())].iter().copied());
            } else if rng.random_bool(settings.costly) {
                runs.set(lane, ranking.runs.lane(costliest.next().unwrap_or(0)));
            } else if !agent.actor.is_pinned() && rng.random_bool(settings.nearby) {
                move_near(agent, runs, lane, rng);
            } else if rng.random_bool(settings.roaming) {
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
