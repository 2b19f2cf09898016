//! The forward model: the plant's density, learned from recorded steps.

mod residuals;

use costate_autodiff::Number;
use costate_plants::learned::{LearnedModel, Training, Transitions, VaryingNoise};
use nalgebra::{DMatrix, DVector};
use residuals::{RESIDUALS, fit_mixture};

use crate::error::require;
use crate::{Error, Mixture, Normal};

/// What is assumed of the noise that a model leaves.
#[derive(Clone, Debug, PartialEq)]
pub enum NoiseModel {
    /// Normal and independent between states, as in the paper's example.
    Diagonal,
    /// Normal, with a full covariance.
    Full,
    /// Normal, with a full covariance that a network finds from the state and the control.
    Varying(Training),
    /// A mixture of this many normal densities, for noise that is skewed or has outliers.
    Mixture(usize),
}

/// The density of the next state: a learned mean, and the density of what that leaves over.
#[derive(Clone, Debug, PartialEq)]
pub struct ForwardModel {
    mean: LearnedModel,
    noise: Noise,
}

#[derive(Clone, Debug, PartialEq)]
enum Noise {
    Constant(Mixture<f64>),
    Varying(VaryingNoise),
}

impl ForwardModel {
    /// Fits the mean by least squares, and then the noise by maximum likelihood. The controls in `steps` must vary
    /// independently of the states.
    pub fn fit(steps: &Transitions, training: &Training, noise: &NoiseModel) -> Result<Self, Error> {
        let mean = LearnedModel::fit(steps, training)?;
        let (zero, covariance) = (DVector::zeros(mean.states()), mean.noise(steps));
        // Data without noise leave residuals of rounding size, whose covariance may still factor.
        let full = Normal::new(&zero, &covariance, RESIDUALS)?;
        if full.factor.iter().zip(&mean.changes.spreads).any(|(row, size)| row[row.len() - 1] < 1e-7 * size) {
            return Err(Error::NotPositiveDefinite(RESIDUALS.to_owned()));
        }
        let noise = match noise {
            NoiseModel::Diagonal => {
                Noise::Constant(Normal::independent(&full.mean, covariance.map_diagonal(f64::sqrt).as_slice()).into())
            }
            NoiseModel::Full => Noise::Constant(full.into()),
            NoiseModel::Varying(training) => Noise::Varying(VaryingNoise::fit(&mean, steps, training)?),
            &NoiseModel::Mixture(count) => {
                let most = (steps.iter().len() / (10 * mean.states())).max(1);
                require((1..=most).contains(&count), "the number of components", count as f64, format!("1 to {most}"))?;
                let residuals: Vec<_> = mean.residuals(steps).column_iter().map(|column| column.into_owned()).collect();
                Noise::Constant(fit_mixture(&residuals, &full, count, training.seed)?)
            }
        };
        Ok(Self { mean, noise })
    }

    /// A mean with constant normal noise of this covariance.
    pub(crate) fn with_covariance(mean: LearnedModel, covariance: &DMatrix<f64>) -> Result<Self, Error> {
        let noise = Normal::new(&DVector::zeros(mean.states()), covariance, RESIDUALS)?;
        Ok(Self { mean, noise: Noise::Constant(noise.into()) })
    }

    /// The model shifted so that this state and control are at rest. Where that is known it pays: a loop that
    /// integrates turns the sampling error of a constant term into an offset.
    #[must_use]
    pub fn resting_at(mut self, state: &[f64], control: &[f64]) -> Self {
        let drifts = self.mean.next(state, control).into_iter().zip(state).map(|(next, now)| next - now);
        self.mean.changes.centres.iter_mut().zip(drifts).for_each(|(centre, drift)| *centre -= drift);
        self
    }

    /// The model of the mean.
    pub fn mean(&self) -> &LearnedModel {
        &self.mean
    }

    /// The density of the next state, for [`Task::with_plant`](crate::Task::with_plant).
    pub fn density<N: Number>(&self, state: &[N], control: &[N]) -> Mixture<N> {
        let mean = self.mean.next(state, control);
        match &self.noise {
            Noise::Constant(noise) => {
                let mut density = noise.map(|number| state[0].constant(number));
                let offsets = density.components.iter_mut().flat_map(|normal| normal.mean.iter_mut().zip(&mean));
                offsets.for_each(|(offset, &mean)| *offset = *offset + mean);
                density
            }
            Noise::Varying(noise) => {
                let rows = noise.factor(state, control).into_iter().enumerate();
                Normal { mean, factor: rows.map(|(index, row)| row[..=index].to_vec()).collect() }.into()
            }
        }
    }
}
