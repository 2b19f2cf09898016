//! What is controlled: dynamics, cost, limits, integrators, rest points and learned models.
//!
//! A [`Problem`] holds a plant and what is wanted of it, as tapes. It comes from a problem file, from a fitted model,
//! or from your own type, with no derivative written by hand. [`Sampled`] turns it into a map from step to step.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_plants::{Control, Plant, Problem, Sampled, Signals, State, Time};
//!
//! struct Cooling;
//!
//! impl Plant for Cooling {
//!     const TIME: Time = Time::Continuous;
//!     fn dynamics<N: Number>(&self, at: Signals<'_, N>, slope: &mut [N]) {
//!         slope[0] = at.control[0] - at.state[0];
//!     }
//!     fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
//!         at.state[0].square() + at.control[0].square()
//!     }
//! }
//!
//! let problem = Problem::builder(0.1, 50)
//!     .state(State::new("temperature", -1.0, 1.0))
//!     .control(Control::new("heat", -2.0, 2.0))
//!     .build(&Cooling)?;
//! let next = Sampled::new(&problem)?.step.evaluate(&problem.point(&[1.0], &[0.0], &[]));
//! assert!((next[0] - (-0.1_f64).exp()).abs() < 1e-6);
//! # Ok::<(), costate_plants::ProblemError>(())
//! ```

pub mod chapter;
mod digits;
mod error;
mod excursion;
mod friction;
mod hardware;
mod integrator;
mod interval;
pub mod learned;
mod local;
mod plant;
mod problem;
pub mod rest;
mod sampled;
mod signals;
mod starts;
pub mod symbolic;
mod task;
mod validate;
mod variables;

pub use digits::significant;
pub use error::ProblemError;
pub use excursion::Excursion;
pub use friction::Friction;
pub use hardware::share_of_sample;
pub use integrator::{Integrator, Method};
pub use interval::Interval;
pub use local::Local;
pub use plant::{Plant, ProblemBuilder};
pub use problem::{Dynamics, Ending, Ideal, Limit, Margins, Measurement, Objective, Problem, Task, Time};
pub use sampled::Sampled;
pub use signals::{Shape, Signals};
pub use task::{MAX_MODES, MAX_PREVIEW};
pub use validate::{MAX_COMPONENTS, MAX_HORIZON, MAX_OPERATIONS, MAX_SUBSTEPS, MAX_VARIABLES};
pub use variables::{ActuatorError, Control, DeadBand, Parameter, Reference, State, StateKind};
