//! What the user may settle about a fit without equations.

use super::structure::MOST_HIDDEN;
use crate::FitError;

/// The rows on which order and size are chosen. The model is then refined on all rows.
pub(super) const SEARCH_ROWS: usize = 6_000;

/// What the user settles in place of the search. By default, nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FitOptions {
    /// Whether the model must be linear: without a network, backlash or a rectifier.
    pub linear: bool,
    /// Its states, the outputs among them.
    pub order: Option<usize>,
    /// The dead time of each input, as [`Actuator::delay`](crate::Actuator::delay) counts it.
    pub delays: Option<Vec<isize>>,
}

impl FitOptions {
    pub(super) const NONE: Self = Self { linear: false, order: None, delays: None };

    pub(super) fn check(&self, inputs: usize, outputs: usize) -> Result<(), FitError> {
        let most = outputs + MOST_HIDDEN;
        if let Some(found) = self.order.filter(|order| !(outputs..=most).contains(order)) {
            return Err(FitError::Order { found, least: outputs, most });
        }
        match self.delays.as_ref().filter(|delays| delays.len() != inputs || delays.iter().any(|&delay| delay < -1)) {
            Some(delays) => Err(FitError::Delays { found: delays.len(), inputs }),
            None => Ok(()),
        }
    }
}
