//! What a critic is made of.

use crate::kind::Kind;
use crate::model::Sizes;
use crate::{NetworkSettings, SetupError, Source};

/// Everything that defines a [`Critic`](crate::Critic).
#[derive(Clone, Debug, PartialEq)]
pub struct CriticSettings {
    /// What it estimates.
    pub kind: Kind,
    /// Its network, whose outputs are linear. States that it does not see are taken not to matter. An
    /// action-dependent critic must see every control, and another kind none.
    pub network: NetworkSettings,
    /// How much the next step counts beside this one: above 0, and at most 1.
    pub discount: f64,
    /// The weight of the squared error of the value, where that of each slope has weight one.
    pub value_weight: f64,
}

impl CriticSettings {
    /// With no discount, and all errors weighted alike.
    pub fn new(kind: Kind, network: NetworkSettings) -> Self {
        Self { kind, network, discount: 1.0, value_weight: 1.0 }
    }

    pub(crate) fn validate(&self, sizes: Sizes) -> Result<(), SetupError> {
        let Self { kind, ref network, discount, value_weight } = *self;
        SetupError::unless(discount > 0.0 && discount <= 1.0, "discount", discount, "above 0 and at most 1")?;
        let weighted = value_weight.is_finite() && value_weight > 0.0;
        SetupError::unless(weighted, "value_weight", value_weight, "finite and positive")?;
        let fault = if !network.inputs.iter().any(|input| matches!(input.source, Source::State(_))) {
            "the critic sees no state; add one to its inputs"
        } else if kind.is_action_dependent() && network.controls() < sizes.controls {
            "an action-dependent critic must see every control; add each with `Input::control`"
        } else if !kind.is_action_dependent() && network.controls() > 0 {
            "only an action-dependent critic sees controls; take them out of its inputs, or change its kind"
        } else {
            return Ok(());
        };
        Err(SetupError::WrongInputs(fault))
    }
}
