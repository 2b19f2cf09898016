//! Fully probabilistic design: randomised controllers from adaptive critics.

mod automatic;
mod backup;
mod density;
mod error;
mod iteration;
mod linear;
mod lookahead;
mod model;
mod rule;
mod task;

pub use automatic::{linearised, train, train_task};
pub use density::{Mixture, Normal};
pub use error::Error;
pub use iteration::{AdaptiveCritic, Covariance, Online, Schedule, Settings, Stop};
pub use linear::{LinearGaussian, LinearLaw, Solution};
pub use lookahead::{Lookahead, Outlook, Slopes};
pub use model::{ForwardModel, NoiseModel};
pub use rule::Rule;
pub use task::{Densities, Task};
