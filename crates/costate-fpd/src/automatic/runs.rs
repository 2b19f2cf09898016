//! Sixteen runs of the closed loop, which carry the training to the states that the controller meets.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack};
use costate_plants::Interval;
use rand::RngExt;

use super::Batch;
use super::setup::Setup;

/// A run is lost when a state is this many sizes from rest.
const LOST: f32 = 4.0;
/// The share of restarts near a corner of the start ranges. Uniform draws seldom reach those, the hardest starts.
const CORNERED: f64 = 0.25;
/// Batches of normal numbers that are drawn once, and then read from random places.
const POOL: usize = 2048;

/// Cheap batches of random numbers.
pub(super) struct Dice {
    pool: Vec<Batch>,
    pub rng: Stream,
}

impl Dice {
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

pub(super) struct Runs {
    pub point: Vec<Batch>,
    ranges: Vec<Interval>,
    /// From a point to each state's distance from rest, in sizes, and then the states with their angles wrapped.
    survey: Machine<Batch>,
    /// The chance that a lane's run ends at a step.
    mortality: [f32; LANES],
    /// For each lane that has lost a run, the state that ran away first.
    pub lost: [Option<usize>; LANES],
}

impl Runs {
    /// Runs that last `lifetime` steps on average, from start ranges `widening` times as wide as the problem's.
    pub fn new(setup: &Setup<'_>, lifetime: f64, widening: f64, dice: &mut Dice) -> Self {
        let (Setup { task, anchor, .. }, mut ranges) = (setup, setup.design.problem().start_ranges());
        for range in &mut ranges[..task.states] {
            *range =
                Interval::new(range.middle() - widening * range.radius(), range.middle() + widening * range.radius());
        }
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
        let mortality = std::array::from_fn(|lane| (if lane < LANES / 4 { 0.2 } else { 1.0 } / lifetime) as f32);
        let point = ranges.iter().map(|range| Lanes::from_fn(|_| range.draw(&mut dice.rng))).collect();
        Self { point, ranges, survey: Machine::new(&survey), mortality, lost: [None; LANES] }
    }

    /// Moves on to `next`, restarts the runs that are lost or old, and returns one for each lane that goes on.
    pub fn advance(&mut self, next: &[Batch], dice: &mut Dice) -> Batch {
        self.point[..next.len()].copy_from_slice(next);
        let (distances, wrapped) = self.survey.run(&[&self.point]).split_at(next.len());
        self.point[..next.len()].copy_from_slice(wrapped);
        let (fate, mut going) = (dice.uniform(), Lanes::splat(1.0));
        for lane in 0..LANES {
            let astray = distances.iter().position(|distance| !(..LOST).contains(&distance.0[lane]));
            if astray.is_some() || fate.0[lane] < self.mortality[lane] {
                self.lost[lane] = self.lost[lane].or(astray);
                going.set_lane(lane, 0.0);
                let cornered = dice.rng.random::<f64>() < CORNERED;
                for (entry, range) in self.point.iter_mut().zip(&self.ranges) {
                    let drawn = range.draw(&mut dice.rng);
                    let end = if drawn < range.middle() { range.low } else { range.high };
                    entry.set_lane(lane, if cornered { end + 0.2 * (drawn - end) } else { drawn });
                }
            }
        }
        going
    }
}
