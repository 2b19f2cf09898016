//! When critic and controller learn: the classical schedules, the automatic trainer and on-line adaptation.
//!
//! [`trainer`] trains an actor and a critic on any environment, [`automatic`] sets it up so that it needs no tuning,
//! [`adaptive`] makes controllers that go on learning on the device, and [`online`]
//! combines any critic with any strategy, one step at a time.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_controllers::design::Design;
//! use costate_strategies::automatic::{Options, train};
//! use costate_plants::{Control, Plant, Problem, Signals, State, Time};
//!
//! struct Tank;
//!
//! impl Plant for Tank {
//!     const TIME: Time = Time::Discrete;
//!     fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
//!         next[0] = at.state[0] + at.control[0] + at.state[0].square() * 0.2;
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
//! let trained = train(&Design::new(&problem)?, &Options::default(), &mut |_| {});
//! // The plant drifts upward, so a high level needs more flow than a low one, which no linear law gives.
//! let [high, low] = [1.0, -1.0].map(|level| trained.controller.start().step(&[level], &[])[0]);
//! assert!(-high > low + 0.2 && low > 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod adaptive;
pub mod automatic;
pub mod online;
pub mod trainer;
