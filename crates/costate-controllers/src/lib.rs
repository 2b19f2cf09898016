//! What to do: neural and linear control laws, their limits and their memory.
//!
//! A [`design::Design`] finds a problem's rest points and its LQR, and makes a [`Controller`] of any law.
//! [`task`] does the same for a plant that is not brought to rest. [`observer`] adds estimators to one, [`closed_loop`] runs one on a plant, and [`actor`] holds the networks that
//! learn one step at a time.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_controllers::design::Design;
//! use costate_plants::{Control, Plant, Problem, Signals, State, Time};
//!
//! struct Tank;
//!
//! impl Plant for Tank {
//!     const TIME: Time = Time::Discrete;
//!     fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
//!         next[0] = at.state[0] + at.control[0];
//!     }
//!     fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
//!         at.state[0].square() + at.control[0].square()
//!     }
//! }
//!
//! let problem = Problem::builder(1.0, 50)
//!     .state(State::new("level", -2.0, 2.0))
//!     .control(Control::new("flow", -1.0, 1.0))
//!     .build(&Tank)?;
//! let mut lqr = Design::new(&problem)?.linear().start();
//! // The gain is the inverse of the golden ratio, until the limit takes hold.
//! assert!((lqr.step(&[1.0], &[])[0] + 0.618_034).abs() < 1e-5);
//! assert_eq!(lqr.step(&[2.0], &[]), [-1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod actor;
mod actuation;
pub mod closed_loop;
mod controller;
pub mod design;
pub mod guard;
pub mod observer;
mod running;
mod stepper;
mod subspace;
pub mod task;

pub use actuation::{Actuation, Tracking};
pub use controller::{Cell, Controller, Port, Randomised};
pub use running::{MalformedController, Running};
pub use stepper::Stepper;
