//! Measured logs to plant models.

mod black_box;
mod error;
mod grey_box;
mod grid;
mod log;
mod model;
mod predict;
mod record;
mod shooting;
mod summary;
mod validation;

pub use black_box::{Fit, MAX_SIGNALS, Structure, Trial, fit};
pub use error::FitError;
pub use grey_box::{Equations, Estimation, MAX_ESTIMATED, Method, ParameterEstimate};
pub use log::{Column, Columns, Log, LogError, LogFault, MAX_LOG_BYTES, MAX_ROWS, Repair, TimeColumn};
pub use model::Model;
pub use predict::Prediction;
pub use record::{Record, Sampling, Series};
pub use validation::{FreeRun, Validation};
