//! Departures from the optimum that make a loop more robust.

/// How far the law and the estimator are from the optimal ones. The default is not at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detuning {
    /// Typical costs of a step that are added for an error of one scale, which makes the law bolder.
    pub on_errors: f64,
    /// Those added for a command of one reach, which makes it gentler.
    pub on_commands: f64,
    /// The share of a command's own effect on the value, `uᵀ Bᵀ P B u`, that is added to its cost. This is what an
    /// uncertain gain does to the optimum: it softens the loops that are nearly dead-beat, and leaves the slow ones.
    pub on_effects: f64,
    /// The factor on the noise that the filter takes to enter with the commands. A large one recovers the margins of
    /// state feedback (Doyle and Stein, 1979).
    pub recovery: f64,
    /// The factor on all the process noise that the filter assumes. A small one makes it lean on the model.
    pub filter_pace: f64,
    /// The factor on the rate at which `offset_free` learns a load.
    pub load_pace: f64,
    /// Whether the filter has a steady gain even where an extended one could be afforded.
    pub steady_gain: bool,
}

impl Default for Detuning {
    fn default() -> Self {
        Self {
            on_errors: 0.0,
            on_commands: 0.0,
            on_effects: 0.0,
            recovery: 1.0,
            filter_pace: 1.0,
            load_pace: 1.0,
            steady_gain: false,
        }
    }
}
