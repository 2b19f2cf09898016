//! Why no controller can be designed.

use costate_plants::rest::RestError;
use costate_plants::{ProblemError, significant};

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
         add a control that acts on it, or mark a state that need not rest `free = true`; if it can be steered only \
         by moving about, as a car is parked, give the place to reach as a `[goal]`",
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
         if it has a dead zone, leave that out of the equations and add its inverse to the command; if it acts \
         only on the move, as a car's steering does, give the place to reach as a `[goal]`"
    )]
    NoEffect(String),
    /// A control acts only through jumps.
    #[error(
        "`{0}` acts only through a jump, such as `sign`, so it is a switch; give it `values` in place of `limits`, or \
         make it the share of the time that the switch is on, without the jump, and modulate the switch by that"
    )]
    Switch(String),
    /// An equation jumps at the rest point, and not as dry friction that sticks.
    #[error(
        "the equation of `{state}` jumps at `{variable}` = {}, just where the plant should rest, and no real plant stays \
         on a jump; if it is dry friction, write it in `[derivatives]`, where it sticks, and else smooth it, as with `tanh`",
        significant(*.value, 4)
    )]
    RestsOnJump {
        /// The state whose equation jumps.
        state: String,
        /// The state or control in which it does.
        variable: String,
        /// The value of that at rest.
        value: f64,
    },
    /// Dry friction is stronger than the actuators.
    #[error(
        "`{control}` cannot overcome the dry friction at rest: that takes {} more or less than the rest command, \
         beyond its limits; widen those limits",
        significant(*.needed, 4)
    )]
    Jammed {
        /// A control that falls short.
        control: String,
        /// How far from the rest command it would have to go.
        needed: f64,
    },
    /// A state is marked as an angle, but a whole turn changes the problem.
    #[error(
        "`{state}` has `angle = true`, so values 2π apart count as the same, but {what} them apart; \
         angles are in radians: convert one in degrees, write an angle's error with `wrap`, or remove `angle = true`"
    )]
    NotAnAngle {
        /// Its name.
        state: String,
        /// The cost or the equations, with their verb.
        what: &'static str,
    },
    /// A state that no controller looks after is unstable.
    #[error(
        "`{state}` grows without bound, by a factor {growth:.4} each step, and no controller looks after it, since it is \
         `free` and outside the cost; remove `free = true` to have it brought to rest"
    )]
    RunsAway {
        /// Its name.
        state: String,
        /// Its growth per step.
        growth: f64,
    },
    /// Some motion near rest costs less than resting.
    #[error("the cost has no minimum: around the rest point it rewards moving {}; check the signs of its terms, or write `rests = false` if a motion is wanted", quoted(.variables))]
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
    #[error("every state is `free`, so there is nothing to bring to rest; for a motion, write `rests = false`")]
    AllFree,
    /// The problem is a task, and what was asked for needs a regulator.
    #[error(
        "this is not implemented for a task, which is a problem with `[goal]`, `[final]`, `final_cost`, \
         `rests = false`, `values` or a `preview`; `costate train` and `costate::tasks::solve` take one"
    )]
    Task,
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
