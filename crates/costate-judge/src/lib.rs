//! The one judge of a closed loop. A trainer chooses among its laws by it, and the verdict is given by it.
//!
//! [`Ranges`] draws [`Case`]s: starts, with the changes of reference that follow. A [`Trial`] runs them, and says of
//! each whether it reaches its [`Goal`] and keeps its limits. A [`Search`] hunts for one that does not. [`NearRest`]
//! and [`Robustness`] judge the loop as linearised at rest. [`task`] judges the runs of a plant that is not brought to rest.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_controllers::closed_loop::ClosedLoop;
//! use costate_controllers::design::Design;
//! use costate_judge::{Fault, Ranges, Trial};
//! use costate_plants::{Control, Plant, Problem, Signals, State, Time};
//!
//! /// `x′ = 2x + u`. With `u` within ±1, nothing brings it back from beyond ±1.
//! struct Doubling;
//!
//! impl Plant for Doubling {
//!     const TIME: Time = Time::Discrete;
//!     fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
//!         next[0] = at.state[0] * 2.0 + at.control[0];
//!     }
//!     fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
//!         at.state[0].square() + at.control[0].square()
//!     }
//! }
//!
//! let problem = Problem::builder(1.0, 20).state(State::new("x", -1.2, 1.2)).control(Control::new("u", -1.0, 1.0));
//! let design = Design::new(&problem.build(&Doubling)?)?;
//! let system = ClosedLoop::new(design.problem(), design.sampled(), &design.linear())?;
//! let ranges = Ranges::new(&design, 0, false);
//! let outcomes = Trial::new(&ranges, &system).run(&[ranges.given(&[0.9], 0), ranges.given(&[1.1], 1)]);
//! assert!(outcomes[0].fault().is_none() && matches!(outcomes[1].fault(), Some(Fault::RunsAway { .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ascent;
mod cases;
mod changes;
mod fault;
mod frequency;
mod goal;
mod linearisation;
mod motion;
mod named;
mod near_rest;
pub mod numerals;
mod provocation;
mod radius;
mod robustness;
mod schedule;
mod search;
mod set_points;
mod settling;
mod statistics;
mod tally;
pub mod task;
mod trial;
mod window;

pub use ascent::Derivatives;
pub use cases::{Case, Purpose, Ranges, starts_of, suspects};
pub use changes::Change;
pub use fault::{Approach, Fault};
pub use frequency::LoopResponse;
pub use goal::Goal;
pub use motion::{SETTLED, never_rests, roams};
pub use named::Named;
pub use near_rest::{NearRest, Stability};
pub use robustness::{Fragility, Robustness};
pub use schedule::Schedule;
pub use search::{Findings, Search};
pub use set_points::SetPoints;
pub use settling::Rule;
pub use statistics::mean_and_error;
pub use trial::{Depth, Outcome, Trial};
