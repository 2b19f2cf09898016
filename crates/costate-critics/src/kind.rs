//! Which critic it is, and what it needs to see.

use crate::model::Sizes;
use crate::{NetworkSettings, SetupError, Source};

/// The six adaptive critics, by what they see and what they estimate.
///
/// `J(x)` is the discounted sum of the utility from `x` on, and `Q(x, u)` is that sum if the first control is `u`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Heuristic dynamic programming: `J`. It wants a discount below one.
    Hdp,
    /// Dual heuristic programming: the costate `λ = ∂J/∂x`.
    Dhp,
    /// Globalised DHP: `J` and `λ`.
    Gdhp,
    /// Action-dependent HDP: `Q`. It alone needs no derivatives of the plant.
    AdHdp,
    /// Action-dependent DHP: `∂Q/∂x` and `∂Q/∂u`.
    AdDhp,
    /// Action-dependent GDHP: `Q`, `∂Q/∂x` and `∂Q/∂u`.
    AdGdhp,
}

impl Kind {
    /// All six.
    pub const ALL: [Self; 6] = [Self::Hdp, Self::Dhp, Self::Gdhp, Self::AdHdp, Self::AdDhp, Self::AdGdhp];

    /// Whether the critic's first output is `J` or `Q`.
    #[inline]
    pub fn has_value(self) -> bool {
        !matches!(self, Self::Dhp | Self::AdDhp)
    }

    /// Whether its outputs end with a slope for each state and control that it sees, in the order of its inputs.
    #[inline]
    pub fn has_costates(self) -> bool {
        !matches!(self, Self::Hdp | Self::AdHdp)
    }

    /// Whether it sees the controls. It then learns their effect only if they are explored.
    #[inline]
    pub fn is_action_dependent(self) -> bool {
        matches!(self, Self::AdHdp | Self::AdDhp | Self::AdGdhp)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{self:?}").to_uppercase())
    }
}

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
