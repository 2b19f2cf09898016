//! Sixteen runs of the closed loop, which carry the training to the states that the controller meets.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape};
use costate_controllers::design::Design;
use costate_plants::Interval;
use rand::RngExt;

use super::Batch;
use super::anchor::Anchor;
use super::pose::{from_rest, ranges};
use crate::Task;

/// Training starts a little beyond the start ranges, so that their edges are learnt as well as their middles.
const WIDENING: f64 = 1.15;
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
    /// The chance that a run ends at a step.
    mortality: f32,
    far: f32,
    /// Runs ended so far, and per state how many of those it lost.
    pub ended: usize,
    pub lost: Vec<usize>,
}

impl Runs {
    pub fn new(design: &Design, task: &Task, anchor: &Anchor, lifetime: f64, dice: &mut Dice) -> Self {
        let mut ranges = ranges(design.problem());
        for range in &mut ranges[..task.states] {
            *range =
                Interval::new(range.middle() - WIDENING * range.radius(), range.middle() + WIDENING * range.radius());
        }
        let survey = Tape::trace(task.point(), |_, point| {
            let errors = from_rest(design, task, point).0;
            let wrapped =
                point.iter().zip(&task.angles).map(|(&state, &angle)| if angle { state.wrap() } else { state });
            errors.iter().zip(&anchor.sizes).map(|(error, &size)| error.abs() / size).chain(wrapped).collect()
        });
        Self {
            point: ranges.iter().map(|range| Lanes::from_fn(|_| range.draw(&mut dice.rng))).collect(),
            ranges,
            survey: Machine::new(&survey),
            mortality: lifetime.recip() as f32,
            far: 6.0,
            ended: 0,
            lost: vec![0; task.states],
        }
    }

    /// Moves on to `next`, restarts the runs that are lost or old, and returns one for each lane that goes on.
    pub fn advance(&mut self, next: &[Batch], dice: &mut Dice) -> Batch {
        self.point[..next.len()].copy_from_slice(next);
        let (distances, wrapped) = self.survey.run(&[&self.point]).split_at(next.len());
        self.point[..next.len()].copy_from_slice(wrapped);
        let (fate, mut going) = (dice.uniform(), Lanes::splat(1.0));
        for lane in 0..LANES {
            let astray = distances.iter().position(|distance| !(..self.far).contains(&distance.0[lane]));
            if astray.is_some() || fate.0[lane] < self.mortality {
                astray.into_iter().for_each(|state| self.lost[state] += 1);
                self.ended += 1;
                going.set_lane(lane, 0.0);
                self.point
                    .iter_mut()
                    .zip(&self.ranges)
                    .for_each(|(x, range)| x.set_lane(lane, range.draw(&mut dice.rng)));
            }
        }
        going
    }
}
