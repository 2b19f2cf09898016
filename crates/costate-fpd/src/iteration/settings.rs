//! The choices that the paper makes, and the ones that work better.

use costate_plants::MAX_COMPONENTS;

use crate::error::require;
use crate::{Error, Rule};

/// Where the controller's covariance `S` comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covariance {
    /// The best one that all states share: `S⁻¹ = Γ⁻¹ + E[∇ᵤ²Q]`, averaged over the states.
    Shared,
    /// The best one at each state, from networks like the mean's.
    PerState,
    /// The ideal's, `S = Γ`, as in the paper's Equations 17 and 18. It is not optimal.
    Ideal,
    /// The mean outer product of the controller's fitting errors, as in the paper's Section 3.2. The better the fit,
    /// the worse the KL rate.
    Residual,
}

/// When the critic and the controller learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// One step of the controller, then one fit of the critic. It needs no stabilising start.
    ValueIteration,
    /// The paper's Section 3.4: the critic until it converges, then the controller until it does. The critic has a
    /// limit only if the controller stabilises the plant.
    PolicyIteration,
}

/// How an [`AdaptiveCritic`](crate::AdaptiveCritic) learns.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Hidden units for each output of the critic. With none it is affine.
    pub critic_units: usize,
    /// Hidden units for each output of the controller. With none it is affine.
    pub controller_units: usize,
    /// Normal densities in the controller's mixture.
    pub components: usize,
    /// Where their covariances come from.
    pub covariance: Covariance,
    /// When each network learns.
    pub schedule: Schedule,
    /// Whether the critic and the mean start with random weights, or at zero and the ideal mean.
    pub random_start: bool,
    /// How expectations are taken. If absent, by [`Rule::new`].
    pub rule: Option<Rule>,
    /// The share `β` of a natural-gradient step that the controller takes: above 0, and at most 1.
    pub step: f64,
    /// Rounds before learning ends with [`Stop::RoundLimit`](crate::Stop::RoundLimit).
    pub rounds: usize,
    /// Converged once a round changes the critic and the controller by less than this share.
    pub tolerance: f64,
    /// Seeds the weights and any samples.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            critic_units: 0,
            controller_units: 0,
            components: 1,
            covariance: Covariance::Shared,
            schedule: Schedule::ValueIteration,
            random_start: false,
            rule: None,
            step: 0.5,
            rounds: 500,
            tolerance: 1e-9,
            seed: 0,
        }
    }
}

impl Settings {
    /// The algorithm of the paper's example: five hidden units for the critic, an affine controller with the ideal
    /// covariance, random weights, and policy iteration.
    pub fn paper() -> Self {
        let (covariance, schedule) = (Covariance::Ideal, Schedule::PolicyIteration);
        Self {
            critic_units: 5,
            covariance,
            schedule,
            random_start: true,
            rounds: 20,
            tolerance: 1e-3,
            ..Self::default()
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let units = self.critic_units.max(self.controller_units);
        require(units <= 200, "the number of hidden units", units as f64, "at most 200")?;
        require(self.step > 0.0 && self.step <= 1.0, "`step`", self.step, "above 0 and at most 1")?;
        require(self.tolerance >= 0.0, "`tolerance`", self.tolerance, "zero or positive")?;
        validate_components(self.components)
    }
}

pub(crate) fn validate_components(count: usize) -> Result<(), Error> {
    require((1..=MAX_COMPONENTS).contains(&count), "`components`", count as f64, format!("from 1 to {MAX_COMPONENTS}"))
}
