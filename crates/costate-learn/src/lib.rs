//! Controllers learnt from a simulator, with no equations: act, fit a model, train on it, and act again.
//!
//! An [`Environment`] has only `reset` and `step`. [`learn`] finds its angles, its ranges, its cost and what ends an
//! episode. The verdict comes from real episodes of the very controller that is returned.
//!
//! ```
//! use costate_autodiff::random::{self, Stream};
//! use costate_learn::{Environment, Options, Spaces, Step, learn};
//! use costate_plants::Interval;
//!
//! /// A level that runs away from 2 unless it is held there.
//! struct Tank(f64, Stream);
//!
//! impl Environment for Tank {
//!     fn spaces(&self) -> Spaces {
//!         Spaces { observations: vec![Interval::ALL], actions: vec![Interval::new(-3.0, 3.0)] }
//!     }
//!     fn reset(&mut self) -> Vec<f64> {
//!         self.0 = random::uniform(&mut self.1, 1.0, 3.0);
//!         vec![self.0]
//!     }
//!     fn step(&mut self, action: &[f64]) -> Step {
//!         let reward = -(self.0 - 2.0).powi(2) - 0.1 * action[0].powi(2);
//!         self.0 += 0.1 * (self.0 - 2.0 + action[0]);
//!         Step { observation: vec![self.0], reward, terminated: false, truncated: false }
//!     }
//! }
//!
//! let learnt = learn(&mut Tank(0.0, random::stream(0, 0)), &Options::new(400), &mut |_| {})?;
//! assert!(learnt.verdict.passed(), "{}", learnt.verdict);
//! assert!(learnt.controller.unwrap().start().step(&[2.5], &[])[0] < -0.5);
//! # Ok::<(), costate_learn::Error>(())
//! ```

mod environment;
mod episode;
mod experience;
mod exploration;
mod layout;
mod learner;
mod model;
mod policy;
mod regression;
mod statistics;
mod verdict;

pub use environment::{Environment, Error, MAX_ACTIONS, MAX_OBSERVATIONS, Spaces, Step};
pub use episode::{Outcome, Trial};
pub use learner::{Learnt, Options, Progress, learn};
pub use verdict::{Round, Verdict};
