//! How a problem fared over the seeds, and whether that is worse than before.

use serde::{Deserialize, Serialize};

/// A rise in the excess that is too small to matter, however alike the baseline's seeds are.
const NEGLIGIBLE: f32 = 1e-4;
/// Standard errors that chance may explain. With fifty problems in a run, fewer would often raise a false alarm.
const CHANCE: f32 = 4.0;

/// One problem's results.
#[derive(Deserialize, Serialize)]
pub struct Score {
    /// Per seed, the excess cost if it passed.
    pub excess: Vec<Option<f32>>,
    /// Processor time per seed.
    pub seconds: f32,
}

impl Score {
    fn passed(&self) -> impl Iterator<Item = f32> {
        self.excess.iter().flatten().copied()
    }

    fn failed_share(&self) -> f32 {
        1.0 - self.passed().count() as f32 / self.excess.len() as f32
    }

    fn mean(&self) -> f32 {
        self.passed().sum::<f32>() / self.passed().count() as f32
    }

    fn worst(&self) -> f32 {
        self.passed().fold(f32::NAN, f32::max)
    }

    /// The passes, the mean and the worst excess in per cent, and the time.
    pub fn cells(&self) -> [String; 4] {
        let percent = |share: f32| if share.is_nan() { "–".to_owned() } else { format!("{:.3}", 100.0 * share) };
        [
            format!("{}/{}", self.passed().count(), self.excess.len()),
            percent(self.mean()),
            percent(self.worst()),
            format!("{:.2}", self.seconds),
        ]
    }

    /// The sample standard deviation of the excess.
    fn deviation(&self) -> f32 {
        let squares: f32 = self.passed().map(|excess| (excess - self.mean()).powi(2)).sum();
        (squares / (self.passed().count() as f32 - 1.0).max(1.0)).sqrt()
    }

    /// The same from the median absolute deviation, so that a seed that goes wild does not excuse itself.
    fn robust_deviation(&self) -> f32 {
        let centre = median(self.passed());
        1.4826 * median(self.passed().map(|excess| (excess - centre).abs()))
    }

    /// In what way it is worse than the baseline, if it is.
    pub fn regression(&self, baseline: &Self) -> Option<&'static str> {
        let error = |now: usize, then: usize| (1.0 / now as f32 + 1.0 / then as f32).sqrt();
        // A problem that always passed has no scatter, and must go on passing.
        let failed = baseline.failed_share();
        let luck = 2.0 * (failed * (1.0 - failed)).sqrt() * error(self.excess.len(), baseline.excess.len());
        let deviation = baseline.deviation().max(self.robust_deviation());
        let noise = CHANCE * deviation * error(self.passed().count(), baseline.passed().count());
        if self.failed_share() > failed + luck {
            Some("passes less often")
        } else {
            (self.mean() > baseline.mean() + noise + NEGLIGIBLE).then_some("costs more")
        }
    }
}

/// The lower one, of an even number.
fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(f32::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(excess: &[Option<f32>]) -> Score {
        Score { excess: excess.to_vec(), seconds: 1.0 }
    }

    #[test]
    fn a_regression_is_a_lost_pass_or_a_cost_beyond_the_scatter() {
        let baseline = score(&[Some(0.01), Some(0.03), Some(0.02), Some(0.02)]);
        for (excess, expected) in [
            (&[Some(0.03); 4][..], None),
            (&[Some(0.05); 4], Some("costs more")),
            (&[Some(0.05)], None),
            (&[Some(0.06)], Some("costs more")),
            (&[Some(0.02), Some(0.02), Some(0.02), Some(1.0)], Some("costs more")),
            (&[Some(0.0), Some(f32::INFINITY)], Some("costs more")),
            (&[Some(0.0), Some(0.0), Some(0.0), None], Some("passes less often")),
            (&[None], Some("passes less often")),
        ] {
            assert_eq!(score(excess).regression(&baseline), expected, "{excess:?}");
        }
    }

    #[test]
    fn a_problem_that_passes_by_luck_may_lose_a_seed_but_not_most() {
        let passing = |count| score(&Vec::from_iter((0..10).map(|seed| (seed < count).then_some(0.01))));
        assert_eq!(passing(7).regression(&passing(8)), None);
        assert_eq!(passing(3).regression(&passing(8)), Some("passes less often"));
    }
}
