//! A search for shortcuts. Gradients refine the way that a law already takes, and cannot see that one swing fewer,
//! begun the other way, would be cheaper. Random shooting runs the law from fixed starts, as it is and after random
//! openings, and keeps the cheapest run from each. The law wanders as it learns, so it finds many of those itself.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Pack};
use rand::RngExt;

use super::rollout::{Ending, Outcome, Rollout};
use super::setup::Setup;
use super::trajectories::{BLOCKS, BestTrajectories, Trajectory};
use crate::trainer::{Agent, Batch};

/// On one outing, the blocks of starts from which the law runs as it is, and those from which openings are tried.
const VISITS: usize = 4;
const VENTURES: usize = 5;
/// In horizons.
const LONGEST_SPELL: f64 = 0.12;
/// In scales from rest: where a run has arrived, and within which its steps are no longer worth keeping.
const ARRIVED: f64 = 0.06;
const HOME: f64 = 0.15;
/// The law's own run is given up at this share above the best.
const PATIENCE: f64 = 0.3;
/// The first of the streams of noise, one per block, so that every run from a start meets the same.
const FIRST_STREAM: u64 = 1 << 8;

/// Two spells of full commands, after which the law takes over.
#[derive(Clone, Copy, Debug, Default)]
struct Opening {
    turn: usize,
    end: usize,
    /// A bit per control: its direction in the first spell. In the second it is reversed.
    directions: u64,
}

impl Opening {
    fn random(horizon: usize, rng: &mut Stream) -> Self {
        let mut spell = || (horizon as f64 * LONGEST_SPELL * random::uniform(rng, 0.0, 1.0).powi(2)) as usize + 1;
        let (turn, second) = (spell(), spell());
        Self { turn, end: turn + second * usize::from(rng.random_bool(0.5)), directions: rng.random() }
    }

    fn direction(self, count: usize, control: usize) -> f64 {
        if (self.directions >> (control % 64) & 1 == 0) == (count < self.turn) { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Shooting {
    pub trajectories: BestTrajectories,
    /// Per start, what the law's latest run cost; NaN before the first.
    pub costs: Vec<f64>,
    /// The running sum of each trajectory's chance to give an example.
    pub chances: Vec<f64>,
    next_block: usize,
    rng: Stream,
}

impl Shooting {
    pub fn new(trajectories: BestTrajectories, rng: Stream) -> Self {
        Self { costs: vec![f64::NAN; trajectories.best.len()], trajectories, chances: Vec::new(), next_block: 0, rng }
    }

    /// Runs the law from the next few blocks of starts, and tries openings from a few others.
    pub fn shoot(&mut self, setup: &Setup<'_>, agent: &Agent) {
        let mut rollout = setup.rollout(&agent.law());
        self.visit(setup, agent, &mut rollout, VISITS);
        for _ in 0..VENTURES {
            let openings = std::array::from_fn(|_| Opening::random(setup.calibration.horizon, &mut self.rng));
            let block = self.rng.random_range(0..BLOCKS);
            self.run(setup, agent, &mut rollout, block, &openings, 0.0);
        }
        self.chances = self.trajectories.chances(&self.costs);
    }

    /// Runs the law from every start.
    pub fn survey(&mut self, setup: &Setup<'_>, agent: &Agent) {
        let mut rollout = setup.rollout(&agent.law());
        self.visit(setup, agent, &mut rollout, BLOCKS);
    }

    fn visit(&mut self, setup: &Setup<'_>, agent: &Agent, rollout: &mut Rollout, blocks: usize) {
        for _ in 0..blocks {
            let block = self.next_block;
            let costs = self.run(setup, agent, rollout, block, &[Opening::default(); LANES], PATIENCE).cost;
            self.costs[block * LANES..][..LANES].copy_from_slice(&costs.0.map(f64::from));
            self.next_block = (block + 1) % BLOCKS;
        }
    }

    /// Runs one block, until each run is a share `patience` above its best, and keeps those that break theirs.
    fn run(
        &mut self,
        setup: &Setup<'_>,
        agent: &Agent,
        rollout: &mut Rollout,
        block: usize,
        openings: &[Opening; LANES],
        patience: f64,
    ) -> Outcome {
        let (Setup { design, calibration, options, .. }, metric) = (setup, rollout.metric.clone());
        let (layout, trajectories) = (design.layout(), &mut self.trajectories.best[block * LANES..][..LANES]);
        let steer = |count: usize, asked: &mut [Batch]| {
            for (lane, opening) in openings.iter().enumerate().filter(|(_, opening)| count < opening.end) {
                for (control, asked) in asked.iter_mut().enumerate() {
                    asked.set_lane(lane, 2.0 * agent.gains()[control] * opening.direction(count, control));
                }
            }
        };
        let (mut paths, mut lengths) = (Vec::<Batch>::new(), [0; LANES]);
        let watch = |count: usize, inputs: &[Batch], outputs: &[Batch]| {
            if count.is_multiple_of(calibration.stride) {
                let seen = [0..layout.errors, layout.context(), layout.asked()].map(|part| &inputs[part]);
                paths.extend(seen.into_iter().flatten().chain(&outputs[layout.given()]));
                let distances = metric.distance(inputs);
                (0..LANES).filter(|&lane| distances.lane(lane) > HOME).for_each(|lane| lengths[lane] = paths.len());
            }
        };
        let budget =
            Lanes::from_fn(|lane| trajectories[lane].cost + patience * trajectories[lane].cost.abs().min(f64::MAX));
        let ending = Ending { budget, ..Ending::new(calibration.horizon, ARRIVED) };
        let mut noise = random::stream(options.seed, FIRST_STREAM + block as u64);
        let outcome = rollout.run_steered(&self.trajectories.starts[block], ending, &mut noise, steer, watch);

        for (lane, trajectory) in trajectories.iter_mut().enumerate() {
            let (cost, distance) = (outcome.cost.lane(lane), outcome.distance.lane(lane));
            if cost < trajectory.cost && if design.rests() { distance == 0.0 } else { distance < calibration.held } {
                *trajectory =
                    Trajectory { cost, path: paths[..lengths[lane]].iter().map(|entry| entry.0[lane]).collect() };
            }
        }
        outcome
    }
}
