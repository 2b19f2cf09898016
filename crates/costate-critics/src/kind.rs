//! Which critic it is, and what it needs to see.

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
