//! A plant learnt from its own steps: the next state as a linear map plus an optional network, and the noise left over.
//!
//! It serves the DHP chapter's model loop, the forward model of fully probabilistic design, and fits to measured logs.
//!
//! ```
//! use costate_plants::learned::{LearnedModel, Training, Transitions};
//!
//! // x′ = 0.9 x + 0.5 u
//! let mut steps = Transitions::new(1, 1);
//! for (x, u) in [(0.0, 1.0), (1.0, 0.0), (2.0, 2.0), (-1.0, 3.0)] {
//!     steps.push(&[x], &[u], &[0.9 * x + 0.5 * u]);
//! }
//! let model = LearnedModel::fit(&steps, &Training::default())?;
//! assert!((model.next(&[10.0], &[2.0])[0] - 10.0_f64).abs() < 1e-9);
//! # Ok::<(), costate_plants::learned::LearnError>(())
//! ```

mod descent;
mod fitted;
mod model;
mod noise;
mod online;
mod scaling;
mod transitions;

pub use descent::Training;
pub use fitted::FittedPlant;
pub use model::LearnedModel;
pub use noise::VaryingNoise;
pub use online::Learner;
pub use scaling::Scaling;
pub use transitions::{LearnError, Transitions};
