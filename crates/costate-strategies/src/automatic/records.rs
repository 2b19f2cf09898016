//! The cheapest run ever seen from each of a few hundred fixed starts.

use costate_autodiff::{LANES, random};

use super::search::Search;
use super::starts::Runs;

/// Blocks of sixteen starts.
pub(super) const BLOCKS: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Record {
    /// Infinite until a run has come to rest.
    pub cost: f64,
    /// Its steps away from rest. Each holds the errors, the context, the commands asked for, and those given.
    pub path: Vec<f32>,
}

#[derive(Clone, Debug)]
pub(super) struct Records {
    pub starts: Vec<Runs>,
    /// One per start, block after block.
    pub best: Vec<Record>,
}

impl Records {
    /// No runs yet. The starts are the same for every attempt at a problem.
    pub fn new(search: &Search<'_>) -> Self {
        let (mut starts, mut rng) = (search.starts.clone(), random::stream(search.options.seed, 2));
        let mut blocks = vec![Runs::new(search.design); BLOCKS];
        blocks.iter_mut().for_each(|runs| starts.draw(runs, 0..LANES, 0.0, &mut rng));
        Self { starts: blocks, best: vec![Record { cost: f64::INFINITY, path: Vec::new() }; BLOCKS * LANES] }
    }

    /// Takes over the records that another attempt has bettered.
    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.best.iter_mut().zip(&other.best).filter(|(own, other)| other.cost < own.cost) {
            own.clone_from(other);
        }
    }

    /// Per start, how far one of `costs` lies above the record, in mean records; zero where there is no record.
    pub fn gaps(&self, costs: &[f64]) -> Vec<f64> {
        let known = self.best.iter().map(|record| record.cost.abs()).filter(|cost| cost.is_finite());
        let mean = known.clone().sum::<f64>() / known.count() as f64;
        // `max` drops the NaN of a start that has no cost yet.
        self.best.iter().zip(costs).map(|(record, cost)| ((cost - record.cost) / mean).max(0.0)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(costs: [f64; 4], mark: f32) -> Records {
        Records { starts: Vec::new(), best: costs.map(|cost| Record { cost, path: vec![mark] }).to_vec() }
    }

    #[test]
    fn gaps_are_measured_from_the_better_of_merged_records() {
        let mut own = records([1.0, 9.0, f64::INFINITY, 2.0], 0.0);
        own.merge(&records([5.0, 3.0, f64::INFINITY, 2.0], 1.0));
        assert_eq!(own.best.iter().map(|record| record.path[0]).collect::<Vec<_>>(), [0.0, 1.0, 0.0, 0.0]);
        // The mean record is 2. The third start has no record, and the fourth no cost.
        assert_eq!(own.gaps(&[2.0, 7.0, 50.0, f64::NAN]), [0.5, 2.0, 0.0, 0.0]);
    }
}
