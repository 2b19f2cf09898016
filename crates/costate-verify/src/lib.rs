//! The verdict on a closed loop: is it stable, does it settle from everywhere, how good is it, and how fragile?
//!
//! [`check`] runs a controller as exported on the plant of a [`Design`](costate_controllers::design::Design). What it
//! finds is evidence, not proof. [`task::check`] does the same for a task.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_controllers::design::Design;
//! use costate_plants::{Control, Plant, Problem, Signals, State, Time};
//! use costate_verify::{Settings, check};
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
//! let verdict = check(&design, &design.linear(), &Settings::default())?;
//! assert!(verdict.stability.stable && !verdict.passed());
//! assert_eq!(verdict.causes().last().unwrap(), "The controller does pass from starts with `x` in [-0.96, 0.96].");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adaptation;
mod cautions;
mod check;
mod divergence;
mod gap;
mod margins;
mod performance;
mod prospect;
mod recover;
mod remedies;
mod rival;
pub mod task;
mod unmodelled;
mod verdict;
mod words;

pub use adaptation::{Adaptation, Retrain, adaptation};
pub use check::{Settings, check, passes};
pub use costate_controllers::closed_loop::Mismatch;
pub use costate_judge::numerals::{assignments, factors, mean_cost, percent, range, short};
pub use costate_judge::{Approach, Case, Fault, Fragility, Named, Stability};
pub use gap::Gap;
pub use margins::{Margins, MarginsAtRest};
pub use prospect::Prospect;
pub use rival::{loses_to, starts_on_nominal_plant};
pub use unmodelled::{Effect, Unmodelled, unmodelled};
pub use verdict::{
    Comparison, Estimate, Evidence, Failure, NewReferences, Optimum, OutsideData, Price, Starts, Tracking, Verdict,
};
pub use words::CAVEAT;
