//! What the future is worth: HDP, DHP and GDHP critics, their action-dependent forms, and the Riccati solution.
//!
//! A [`Critic`] assesses one [`Step`](model::Step) of a plant at a time. It knows the plant through a [`model`], and the
//! controller through [`Law`]. Everything is generic over the pack: `f64` is one learner, and `Lanes` are sixteen with a
//! set of weights each. The automatic trainer's two critics learn from many steps at once, and are in [`window`].
//!
//! ```
//! use costate_autodiff::random;
//! use costate_critics::model::{Model, Sizes, Step};
//! use costate_critics::{Assessment, Critic, CriticSettings, Input, Kind, Law, NetworkSettings, When};
//!
//! // x′ = x + u and U = x² + u², under u = −x/2, give J = 5x²/3.
//! struct Integrator;
//! impl Model<f64> for Integrator {
//!     fn sizes(&self) -> Sizes {
//!         Sizes { states: 1, controls: 1, references: 0 }
//!     }
//!     fn pull_back(&mut self, step: &Step<f64>, costate: &[f64], slopes: &mut [f64]) {
//!         slopes.iter_mut().zip(&step.point).for_each(|(slope, at)| *slope = 2.0 * at + costate[0]);
//!     }
//! }
//! struct Halving([f64; 1]);
//! impl Law<f64> for Halving {
//!     fn act(&mut self, _: When, point: &[f64]) -> &[f64] {
//!         self.0 = [-0.5 * point[0]];
//!         &self.0
//!     }
//!     fn pull_back(&mut self, when: When, signal: &[f64]) -> &[f64] {
//!         self.act(when, signal)
//!     }
//! }
//!
//! let settings = CriticSettings::new(Kind::Dhp, NetworkSettings::linear(vec![Input::state(0, 1.0)], 0.5));
//! let sizes = Integrator.sizes();
//! let mut critic = Critic::new(&settings, sizes, &mut [random::stream(0, 0)])?;
//! let step = Step { sizes, point: vec![1.0, -0.5], next: vec![0.5, 0.0], utility: 1.25 };
//! let mut assessment = Assessment::new(&critic);
//! for _ in 0..100 {
//!     critic.assess(&step, &mut Integrator, &mut Halving([0.0]), &mut assessment);
//!     critic.train(&step, &assessment);
//! }
//! assert!((critic.network.forward(When::Now, &step.point)[0] - 10.0 / 3.0).abs() < 1e-9);
//! # Ok::<(), costate_critics::SetupError>(())
//! ```

mod critic;
mod error;
mod kind;
pub mod model;
mod network;
pub mod riccati;
mod settings;
pub mod target;
pub mod window;

pub use critic::{Assessment, Critic, Law};
pub use error::SetupError;
pub use kind::Kind;
pub use network::{Input, NetworkSettings, OnlineNetwork, Source, When};
pub use settings::CriticSettings;
