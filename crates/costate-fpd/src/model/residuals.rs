//! A mixture fitted to what a model leaves over, for noise that is skewed or has outliers.

use costate_autodiff::random;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use crate::{Error, Mixture, Normal};

pub(super) const RESIDUALS: &str = "the covariance of the model's residuals";
/// Expectation-maximisation is local, so it starts this often and keeps the likeliest result.
const MIXTURE_STARTS: usize = 4;
const MIXTURE_ROUNDS: usize = 200;

/// Expectation-maximisation, from components as wide as `whole` and centred on random samples.
pub(super) fn fit_mixture(
    samples: &[DVector<f64>],
    whole: &Normal<f64>,
    count: usize,
    seed: u64,
) -> Result<Mixture<f64>, Error> {
    let (mut rng, mut best) = (random::stream(seed, 2), (f64::NEG_INFINITY, Mixture::from(whole.clone())));
    for _ in 0..MIXTURE_STARTS {
        let centre = |_| samples[rng.random_range(0..samples.len())].as_slice().to_vec();
        let components = (0..count).map(centre).map(|mean| Normal { mean, ..whole.clone() }).collect();
        let (mut mixture, mut likelihood) = (Mixture::new(&vec![0.0; count], components), f64::NEG_INFINITY);
        for _ in 0..MIXTURE_ROUNDS {
            let totals: Vec<f64> = samples.iter().map(|sample| mixture.ln_density(sample.as_slice())).collect();
            let last = std::mem::replace(&mut likelihood, totals.iter().sum());
            if likelihood - last < 1e-7 * samples.len() as f64 {
                break;
            }
            mixture = refit(&mixture, samples, &totals, &whole.covariance_matrix())?;
        }
        if likelihood > best.0 {
            best = (likelihood, mixture);
        }
    }
    Ok(best.1)
}

/// Each component fitted to its shares of the samples, whose log densities are `totals`.
fn refit(
    mixture: &Mixture<f64>,
    samples: &[DVector<f64>],
    totals: &[f64],
    whole: &DMatrix<f64>,
) -> Result<Mixture<f64>, Error> {
    // A tenth of a sample of the whole density keeps a component from collapsing onto one point.
    const PRIOR: f64 = 0.1;
    let (mut scores, mut components) = (Vec::new(), Vec::new());
    for (ln_weight, normal) in mixture.ln_weights.iter().zip(&mixture.components) {
        let (mut mass, mut first, mut second) = (PRIOR, DVector::zeros(whole.nrows()), whole * PRIOR);
        for (sample, total) in samples.iter().zip(totals) {
            let share = (ln_weight + normal.ln_density(sample.as_slice()) - total).exp();
            mass += share;
            first.axpy(share, sample, 1.0);
            second.ger(share, sample, sample, 1.0);
        }
        let mean = first / mass;
        components.push(Normal::new(&mean, &(second / mass - &mean * mean.transpose()), RESIDUALS)?);
        scores.push(mass.ln());
    }
    Ok(Mixture::new(&scores, components))
}
