//! The cheapest run ever seen from each of a few hundred fixed starts.

use costate_autodiff::{LANES, random};

use super::setup::Setup;
use crate::trainer::Runs;

/// Blocks of sixteen starts.
pub(super) const BLOCKS: usize = 32;
/// In mean costs: the gap beyond the usual one that gradients are left to close, and the most that a gap counts.
const SMALL_GAP: f64 = 0.03;
const LARGE_GAP: f64 = 0.3;

#[derive(Clone, Debug)]
pub(super) struct Trajectory {
    /// Infinite until a run has come to rest.
    pub cost: f64,
    /// Its steps away from rest. Each holds the errors, the context, the commands asked for, and those given.
    pub path: Vec<f32>,
}

#[derive(Clone, Debug)]
pub(super) struct BestTrajectories {
    pub starts: Vec<Runs>,
    /// One per start, block after block.
    pub best: Vec<Trajectory>,
}

impl BestTrajectories {
    /// No runs yet. The starts are the same for every attempt at a problem.
    pub fn new(setup: &Setup<'_>) -> Self {
        let (mut starts, mut rng) = (setup.starts.clone(), random::stream(setup.options.seed, 2));
        let mut blocks = vec![Runs::new(setup.design.layout()); BLOCKS];
        blocks.iter_mut().for_each(|runs| starts.draw(runs, 0..LANES, 0.0, &mut rng));
        Self { starts: blocks, best: vec![Trajectory { cost: f64::INFINITY, path: Vec::new() }; BLOCKS * LANES] }
    }

    /// Takes over the trajectories that another attempt has bettered.
    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.best.iter_mut().zip(&other.best).filter(|(own, other)| other.cost < own.cost) {
            own.clone_from(other);
        }
    }

    /// The running sum of each one's chance to be imitated, which grows with how far the law's own `costs` are above it.
    pub fn chances(&self, costs: &[f64]) -> Vec<f64> {
        let gaps = self.gaps(costs);
        let usual = *gaps.clone().select_nth_unstable_by(gaps.len() / 2, f64::total_cmp).1;
        let mut sum = 0.0;
        let chance = |(gap, trajectory): (&f64, &Trajectory)| {
            sum += if trajectory.path.is_empty() { 0.0 } else { (gap - usual - SMALL_GAP).clamp(0.0, LARGE_GAP) };
            sum
        };
        gaps.iter().zip(&self.best).map(chance).collect()
    }

    /// Per start, how far one of `costs` lies above the best, in their mean cost; zero where there is none.
    pub fn gaps(&self, costs: &[f64]) -> Vec<f64> {
        let known = self.best.iter().map(|trajectory| trajectory.cost.abs()).filter(|cost| cost.is_finite());
        let mean = known.clone().sum::<f64>() / known.count() as f64;
        // `max` drops the NaN of a start that has no cost yet.
        self.best.iter().zip(costs).map(|(trajectory, cost)| ((cost - trajectory.cost) / mean).max(0.0)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trajectories(costs: [f64; 4], mark: f32) -> BestTrajectories {
        BestTrajectories { starts: Vec::new(), best: costs.map(|cost| Trajectory { cost, path: vec![mark] }).to_vec() }
    }

    #[test]
    fn gaps_are_measured_from_the_better_of_merged_records() {
        let mut own = trajectories([1.0, 9.0, f64::INFINITY, 2.0], 0.0);
        own.merge(&trajectories([5.0, 3.0, f64::INFINITY, 2.0], 1.0));
        assert_eq!(own.best.iter().map(|trajectory| trajectory.path[0]).collect::<Vec<_>>(), [0.0, 1.0, 0.0, 0.0]);
        // The mean record is 2. The third start has no record, and the fourth no cost.
        assert_eq!(own.gaps(&[2.0, 7.0, 50.0, f64::NAN]), [0.5, 2.0, 0.0, 0.0]);
    }
}
