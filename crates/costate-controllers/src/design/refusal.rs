//! Why no controller can be designed.

use costate_plants::ProblemError;
use costate_plants::rest::RestError;

/// A problem that is refused before any training.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The problem is not well formed.
    #[error(transparent)]
    Problem(#[from] ProblemError),
    /// There is no rest point.
    #[error(transparent)]
    Rest(#[from] RestError),
    /// There is no rest point for some references in their ranges.
    #[error("with {references} there is no rest point: {cause}")]
    NoRestAt {
        /// The references, as `name = value`.
        references: String,
        /// What goes wrong there.
        cause: RestError,
    },
    /// A set-point needs more than a control can give.
    #[error(
        "{references} is out of reach: it needs `{control}` = {needed:.5}, beyond its limits; \
         narrow the reference's range, or widen those limits"
    )]
    OutOfReach {
        /// The references, as `name = value`.
        references: String,
        /// The control that falls short.
        control: String,
        /// The value that it would need.
        needed: f64,
    },
    /// A mode that does not die away is beyond every control.
    #[error(
        "no control reaches a mode of {} that does not die away at rest (it grows by a factor {growth:.4} each step); \
         add a control that acts on it, or mark a state that need not rest `free = true`",
        quoted(.states)
    )]
    NotStabilisable {
        /// The states that make up the mode.
        states: Vec<String>,
        /// Its growth per step.
        growth: f64,
    },
    /// The plant cannot be held at rest, and a control does nothing there.
    #[error(
        "small changes of `{0}` have no effect at rest, and the plant cannot be held there without it; \
         if it has a dead zone, leave that out of the equations and add its inverse to the command"
    )]
    NoEffect(String),
    /// Some motion near rest costs less than resting.
    #[error("the cost has no minimum: around the rest point it rewards moving {}; check the signs of its terms", quoted(.variables))]
    NoMinimum {
        /// The variables along which the cost curves down most.
        variables: Vec<String>,
    },
    /// The discounted optimum lets the plant run away.
    #[error(
        "with `discount` = {discount} the optimal controller is unstable (errors grow by a factor {growth:.4} each step); \
         raise the discount, or remove it"
    )]
    UnstableDiscount {
        /// The discount given.
        discount: f64,
        /// The closed loop's growth per step.
        growth: f64,
    },
    /// The equations cannot be differentiated at rest.
    #[error(
        "{what} has no finite value or slope in `{variable}` at the rest point; keep it finite there, or move the rest point"
    )]
    NotSmooth {
        /// The equation or the cost that is to blame, in words.
        what: String,
        /// The first variable by which there is no slope.
        variable: String,
        /// The problem's signals at the rest point.
        point: Vec<f64>,
    },
    /// Nothing has to come to rest.
    #[error("every state is `free`, so there is nothing to control")]
    AllFree,
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
