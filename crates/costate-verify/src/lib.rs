//! The verdict on a closed loop: is it stable, does it settle from everywhere, how good is it, and how fragile?
//!
//! [`check`] runs a controller as exported on the plant of a [`Design`]. What it
//! finds is evidence, not proof.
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
mod ascent;
mod cases;
mod check;
mod divergence;
mod margins;
mod near_rest;
mod numerals;
mod performance;
mod recover;
mod search;
mod set_points;
mod settling;
mod stability;
mod trial;
mod verdict;
mod window;
mod words;

pub use adaptation::{Adaptation, Retrain, adaptation};
pub use check::{Settings, check};
use costate_controllers::Controller;
pub use costate_controllers::closed_loop::Mismatch;
use costate_controllers::design::Design;
use costate_plants::Problem;
pub use numerals::{assignments, factors, mean_cost, percent, range, short};
pub use verdict::*;
pub use words::CAVEAT;

/// The mean of independent samples, and its standard error.
fn mean_and_error(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    (mean, (samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt())
}

fn middle_references(problem: &Problem) -> Vec<f64> {
    problem.references.iter().map(|reference| reference.range.middle()).collect()
}

/// Whether a free state bears on the others or on the cost, as a motor's angle does through its cogging.
fn roams(design: &Design) -> bool {
    design.coordinates().iter().any(|coordinate| coordinate.free)
}

/// Whether even a perfect controller has to keep moving.
fn never_rests(design: &Design) -> bool {
    design.problem().has_moving_references() || roams(design)
}

/// Whether chance moves the plant itself, so that the best place to be need not be the rest point.
fn is_random(problem: &Problem, controller: &Controller) -> bool {
    problem.noise.is_some() || controller.randomised.is_some()
}
