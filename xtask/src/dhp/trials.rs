//! A hundred seeded trials, sixteen to a pack, and statistics over them.

use std::fmt::{self, Display, Formatter};

use anyhow::Result;
use costate_autodiff::{LANES, Lanes};
use costate_strategies::online::PlanError;
use rayon::prelude::*;

use crate::figure::short;

pub const TRIALS: usize = 100;

/// One variable of sixteen trials.
pub type Sixteen = Lanes<f32>;

/// What `work` makes of each pack, given the number of its first trial.
pub fn in_packs<T: Send>(work: impl Fn(u64) -> Result<T> + Sync) -> Result<Vec<T>> {
    (0..TRIALS.div_ceil(LANES)).into_par_iter().map(|pack| work((pack * LANES) as u64)).collect()
}

/// One result per trial, from one per lane of each pack.
pub fn by_trial<T: Sync, R: Send>(
    packs: &[T],
    work: impl Fn(&T) -> Result<[R; LANES]> + Sync + Send,
) -> Result<Vec<R>> {
    let results: Vec<_> = packs.par_iter().map(work).collect::<Result<_>>()?;
    Ok(results.into_iter().flatten().take(TRIALS).collect())
}

pub fn count<T>(trials: impl IntoIterator<Item = T>, holds: impl Fn(T) -> bool) -> usize {
    trials.into_iter().map(holds).filter(|&holds| holds).count()
}

/// Whether each value is below the one before.
pub fn falling(values: &[f64]) -> bool {
    values.is_sorted_by(|a, b| a > b)
}

/// Values over trials. It prints as the median, with the 10th and 90th percentiles.
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    /// NaN if there are no values, so that no criterion is met.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0.get(self.0.len() * percent / 100).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

impl Display for Sample {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let [median, low, high] = [50, 10, 90].map(|percent| short(self.percentile(percent)));
        write!(formatter, "{median} [{low}, {high}]")
    }
}

/// Divergence is a result here, and no error: each lane's own report tells of it.
pub fn unless_diverged<T: Default>(outcome: Result<T, PlanError>) -> Result<T> {
    match outcome {
        Err(PlanError::Diverged(_)) => Ok(T::default()),
        other => Ok(other?),
    }
}
