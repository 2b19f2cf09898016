//! Fully probabilistic design: randomised controllers from adaptive critics.
//!
//! In place of a cost, a [`Task`] states how the next state and the control should be distributed. The best controller
//! is the density that brings the closed loop nearest to that, in Kullback-Leibler divergence per step: the *KL rate*.
//! The method is that of Herzallah and Kárný, "Fully probabilistic control design in an adaptive critic framework".
//!
//! - [`train`] takes a problem with an ideal, needs no tuning, and gives a whole controller.
//! - [`LinearGaussian`] is the closed form for a linear plant.
//! - [`AdaptiveCritic`] is the paper's algorithm, with its choices and better ones. [`Online`] runs it beside a plant.
//! - [`ForwardModel`] learns a plant's density from recorded steps.
//!
//! ```
//! use costate_autodiff::Number;
//! use costate_fpd::{AdaptiveCritic, Densities, Normal, Settings, Task};
//!
//! // x′ = x + u + noise, where x′ and u should both be standard normal.
//! let task = Task::trace(1, 1, |x, u| {
//!     let normal = |mean, std| Normal::independent(&[mean], &[x[0].constant(std)]);
//!     let standard = normal(x[0].constant(0.0), 1.0);
//!     Densities { plant: normal(x[0] + u[0], 0.1).into(), ideal_state: standard.clone(), ideal_control: standard }
//! })?;
//! let mut agent = AdaptiveCritic::new(&task, vec![vec![-1.0], vec![0.0], vec![1.0]], &Settings::default())?;
//! agent.learn()?;
//!
//! // With the golden ratio φ, the best controller has the mean −x/φ and the standard deviation 1/φ.
//! let best = agent.density(&[1.0]).likeliest();
//! assert!((best.mean[0] + 0.618_034_f64).abs() < 1e-6 && (best.factor[0][0] - 0.618_034_f64).abs() < 1e-6);
//! # Ok::<(), costate_fpd::Error>(())
//! ```

mod automatic;
mod backup;
mod error;
mod iteration;
mod linear;
mod lookahead;
mod mixture;
mod model;
mod normal;
mod rule;
mod task;

pub use automatic::{linearised, train, train_task};
pub use error::Error;
pub use iteration::{AdaptiveCritic, Covariance, Online, Schedule, Settings, Stop};
pub use linear::{LinearGaussian, LinearLaw, Solution};
pub use lookahead::{Lookahead, Outlook, Slopes};
pub use mixture::Mixture;
pub use model::{ForwardModel, NoiseModel};
pub use normal::Normal;
pub use rule::Rule;
pub use task::{Densities, Task};
