//! From equations or a log to a checked, near-optimal controller in C.
//!
//! [`read`] a problem, [`solve`] it for a controller with its verdict, and [`export`](Checked::export) that:
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("vanderpol.toml", costate::Example::named("vanderpol").unwrap().text)?;
//! let problem = costate::read("vanderpol.toml", &[])?;
//! let checked = costate::solve(&problem, &costate::Options::default())?;
//! println!("{}", checked.verdict);
//! assert!(checked.verdict.passed());
//!
//! let command = checked.trained.controller.start().step(&[0.0, 1.0], &[]);
//! assert!(command[0] < 0.0);
//!
//! let files = checked.export(costate::Format::C, "vanderpol")?;
//! costate::export::write_all("firmware", &files)?;
//! # assert!(std::path::Path::new("firmware/vanderpol.c").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A plant may be a Rust type instead. It is written once, for any [`Number`], and needs no derivatives:
//!
//! ```
//! use costate::{Control, Number, Options, Plant, Problem, Signals, State, Time};
//!
//! struct Pendulum;
//!
//! impl Plant for Pendulum {
//!     const TIME: Time = Time::Continuous;
//!     fn dynamics<N: Number>(&self, at: Signals<'_, N>, slope: &mut [N]) {
//!         slope[0] = at.state[1];
//!         slope[1] = at.state[0].sin() * 9.8 + at.control[0];
//!     }
//!     fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
//!         at.state[0].square() + at.control[0].square() * 0.01
//!     }
//! }
//!
//! let problem = Problem::builder(0.02, 200)
//!     .state(State::new("tilt", -0.5, 0.5))
//!     .state(State::new("rate", -1.0, 1.0))
//!     .control(Control::new("torque", -10.0, 10.0))
//!     .build(&Pendulum)?;
//! assert!(costate::solve(&problem, &Options::default())?.verdict.passed());
//! # Ok::<(), costate::Error>(())
//! ```
//!
//! [`train`] and [`Trained::check`] are the two halves of [`solve`]. A problem with a goal, a fixed duration, a
//! motion or switched controls goes to [`tasks::solve`] instead.
//!
//! With `default-features = false`, neither the command nor the HTML reports are built. The feature `report` brings
//! the reports back.
//!
//! The crates that this one is made of are re-exported as modules. Threads come from rayon's current pool, and never
//! change a result.

// The command uses the library as any caller does, by its name.
#[cfg(feature = "command")]
extern crate self as costate;

#[cfg(feature = "command")]
pub mod command;
mod error;
mod examples;
pub mod fit;
mod margins;
mod options;
mod pipeline;
#[cfg(feature = "report")]
pub mod report;
mod small;
pub mod tasks;
mod trained;

pub use costate_autodiff::{self as autodiff, Number};
pub use costate_controllers::{self as controllers, Controller};
pub use costate_critics as critics;
pub use costate_device as device;
pub use costate_equations::{self as equations, ProblemFile};
pub use costate_export::{self as export, Format};
pub use costate_fixed as fixed;
pub use costate_fpd as fpd;
pub use costate_identify as identify;
pub use costate_judge as judge;
pub use costate_learn as learn;
pub use costate_plants::{
    self as plants, Control, Interval, Parameter, Plant, Problem, Reference, Signals, State, Time,
};
pub use costate_prove as prove;
pub use costate_strategies as strategies;
pub use costate_strategies::automatic::Progress;
pub use costate_verify::{self as verify, Verdict};
pub use error::Error;
pub use examples::Example;
pub use options::{Options, Stage};
pub use pipeline::{read, solve, solve_observed, train};
pub use trained::{Checked, Trained};
