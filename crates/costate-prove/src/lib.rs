//! Proofs that a controller keeps its limits and comes to rest, from every start in a region.
//!
//! [`prove`] pushes cells of the start range through the closed loop as second-order affine sets, until they lie in a
//! ball about rest that is proved in the same way. The controller is taken as it is exported, with the rounding of
//! each single-precision operation bounded. What a proof cannot model is a [`Refusal`].
//!
//! A task's cells are followed to its end instead. [`prove_quickly`] makes only those proofs that cost little.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_controllers::design::Design;
//! use costate_plants::{Control, Plant, Problem, Signals, State, Time};
//! use costate_prove::{Settings, prove};
//!
//! struct Runaway;
//!
//! impl Plant for Runaway {
//!     const TIME: Time = Time::Discrete;
//!     fn dynamics<N: Number>(&self, at: Signals<'_, N>, next: &mut [N]) {
//!         next[0] = at.state[0] * 1.5 + at.control[0];
//!     }
//!     fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
//!         at.state[0].square() + at.control[0].square()
//!     }
//! }
//!
//! // A command of one can bring it back from below two.
//! let problem = Problem::builder(1.0, 50)
//!     .state(State::new("level", -1.9, 1.9))
//!     .control(Control::new("flow", -1.0, 1.0))
//!     .build(&Runaway)?;
//! let design = Design::new(&problem)?;
//! let proof = prove(&design, &design.linear(), &Settings::default(), &mut |_| ())?;
//! assert!(proof.is_whole() && proof.covers(&[1.9], &[]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod basin;
mod cells;
mod clock;
mod cover;
mod done;
mod engine;
mod fitting;
mod flow;
mod forecast;
mod frame;
mod job;
mod ladder;
mod memory;
mod obstacle;
mod program;
mod proof;
mod quick;
mod refusal;
mod scope;
mod search;
mod smaller;
mod system;
#[cfg(test)]
mod tests;
mod tree;
mod witness;
mod words;

pub use clock::Clock;
pub use job::Job;
pub use obstacle::Obstacle;
pub use proof::{Ending, Proof, Smaller};
pub use quick::prove_quickly;
pub use refusal::Refusal;
pub use search::{Progress, Settings, prove};
pub use witness::{Failure, Fault};
