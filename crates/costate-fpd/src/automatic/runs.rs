//! Sixteen runs of the closed loop, which carry the training to the states that the controller meets.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack};
use costate_strategies::automatic::Starts;
use costate_strategies::trainer::Batch;
use rand::RngExt;

use super::setup::Setup;

/// A run is lost when a state is this many sizes from rest.
const LOST: f32 = 4.0;
/// Batches of normal numbers that are drawn once, and then read from random places.
const POOL: usize = 2048;

/// Cheap batches of random numbers.
pub(super) struct Draws {
    pool: Vec<Batch>,
    pub rng: Stream,
}

impl Draws {
    pub fn new(mut rng: Stream) -> Self {
        // With every batch's opposite, the pool's mean is exactly zero.
        let half: Vec<Batch> = (0..POOL / 2).map(|_| Lanes::from_fn(|_| random::normal(&mut rng))).collect();
        Self { pool: half.iter().flat_map(|&batch| [batch, -batch]).collect(), rng }
    }

    pub fn normals(&mut self, batches: &mut [Batch]) {
        batches.fill_with(|| self.pool[self.rng.random_range(0..POOL as u32) as usize]);
    }

    pub fn uniform(&mut self) -> Batch {
        Lanes(std::array::from_fn(|_| self.rng.random()))
    }
}

/// Where runs begin, and how long they last.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    /// The mean number of steps in a run.
    pub lifetime: f64,
    /// The factor on the states' start ranges.
    pub widening: f64,
    /// The share of starts at or toward their corners.
    pub edges: f64,
}

pub(super) struct NoisyRuns {
    pub point: Vec<Batch>,
    starts: Starts,
    /// The middle of each state's start range.
    middles: Vec<f64>,
    spread: Spread,
    /// From a point to each state's distance from rest, in sizes, and then the states with their angles wrapped.
    survey: Machine<Batch>,
    /// The chance that a lane's run ends at a step.
    mortality: [f32; LANES],
    /// For each lane that has lost a run, the state that ran away first.
    pub lost: [Option<usize>; LANES],
}

impl NoisyRuns {
    pub fn new(setup: &Setup<'_>, spread: Spread, draws: &mut Draws) -> Self {
        let Setup { design, task, anchor, .. } = setup;
        let survey = setup.trace(|point| {
            let wrapped =
                point.iter().zip(&task.angles).map(|(&state, &angle)| if angle { state.wrap() } else { state });
            setup
                .errors(point)
                .iter()
                .zip(&anchor.sizes)
                .map(|(error, &size)| error.abs() / size)
                .chain(wrapped)
                .collect()
        });
        // A quarter of the runs live five times as long, and so show where the closed loop ends up.
        let mortality = std::array::from_fn(|lane| (if lane < LANES / 4 { 0.2 } else { 1.0 } / spread.lifetime) as f32);
        let mut runs = Self {
            point: vec![Batch::default(); task.point()],
            starts: Starts::new(design),
            middles: design.problem().states.iter().map(|state| state.start.middle()).collect(),
            spread,
            survey: Machine::new(&survey),
            mortality,
            lost: [None; LANES],
        };
        (0..LANES).for_each(|lane| runs.restart(lane, &mut draws.rng));
        runs
    }

    fn restart(&mut self, lane: usize, rng: &mut Stream) {
        let mut start = self.starts.values(self.spread.edges, rng);
        start
            .iter_mut()
            .zip(&self.middles)
            .for_each(|(state, middle)| *state = middle + self.spread.widening * (*state - middle));
        self.point.iter_mut().zip(start).for_each(|(entry, value)| entry.set_lane(lane, value));
    }

    /// Moves on to `next`, restarts the runs that are lost or old, and returns one for each lane that goes on.
    pub fn advance(&mut self, next: &[Batch], draws: &mut Draws) -> Batch {
        self.point[..next.len()].copy_from_slice(next);
        let (distances, wrapped) = self.survey.run(&[&self.point]).split_at(next.len());
        self.point[..next.len()].copy_from_slice(wrapped);
        let (fate, mut going) = (draws.uniform(), Lanes::splat(1.0));
        for lane in 0..LANES {
            let astray = distances.iter().position(|distance| !(..LOST).contains(&distance.0[lane]));
            if astray.is_some() || fate.0[lane] < self.mortality[lane] {
                self.lost[lane] = self.lost[lane].or(astray);
                going.set_lane(lane, 0.0);
            }
        }
        (0..LANES).filter(|&lane| going.0[lane] == 0.0).for_each(|lane| self.restart(lane, &mut draws.rng));
        going
    }
}
