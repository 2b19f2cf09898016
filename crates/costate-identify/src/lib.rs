//! Measured logs to plant models.
//!
//! A [`Log`] is a CSV file as it came from the rig, and a [`Record`] is any number of them at one sample time. [`fit`]
//! finds a [`Model`] of a record without equations, with its dead times and its [`Uncertainty`]; [`Equations`] estimates
//! the parameters of equations that you have.
//!
//! ```
//! use costate_identify::{Column, Columns, Log, Record, Sampling, TimeColumn, fit};
//!
//! // A first-order lag under a square wave, as a spreadsheet might save it.
//! let (mut text, mut level) = ("Time (s);Valve;Level [cm]\n".to_owned(), 0.0);
//! for row in 0..200 {
//!     let valve = f64::from(row / 17 % 3);
//!     text += &format!("{row};{valve};{level:.4}\n").replace('.', ",");
//!     level = 0.8 * level + valve;
//! }
//! let required = vec![Column::named("valve"), Column::named("level")];
//! let columns = Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() };
//! let logs = [Log::parse("tank.csv", text.as_bytes(), &columns)?];
//!
//! let model = fit(&Record::new(&logs, &["valve".into()], &["level".into()], Sampling::default())?)?.model;
//! let next: f64 = model.plant.next(&[5.0], &[2.0])[0];
//! assert!((next - 6.0).abs() < 1e-3);
//! # Ok::<(), costate_identify::FitError>(())
//! ```

mod actuator;
mod angles;
mod black_box;
mod data;
mod error;
mod grey_box;
mod grid;
mod log;
mod method;
mod model;
mod predict;
mod progress;
mod record;
mod screening;
mod series;
mod shooting;
mod spans;
mod statistics;
mod step_test;
mod summary;
mod validation;

pub use actuator::Actuator;
pub use black_box::{Behaviour, Figure, Fit, FitOptions, MAX_SIGNALS, Pole, Structure, Trial, fit, fit_observed};
pub use error::FitError;
pub use grey_box::{Equations, Estimation, MAX_ESTIMATED, Method, ParameterEstimate};
pub use log::{Column, Columns, Log, LogError, LogFault, MAX_LOG_BYTES, MAX_ROWS, Repair, TimeColumn};
pub use model::{FirstVersion, Model, Rectifier, Uncertainty};
pub use predict::{Prediction, WARMUP};
pub use progress::{Observer, Progress};
pub use record::{Record, Sampling};
pub use series::Series;
pub use validation::{FreeRun, Validation};
