//! The judge of a task's runs. [`Cases`] draws them, a [`Trial`] says of each whether it does the task within its
//! limits, and [`search`] hunts for one that does not.

mod cases;
mod ledger;
mod miss;
mod search;
mod trial;

pub use cases::{Case, Cases};
pub use ledger::Outcome;
pub use miss::Miss;
pub use search::{Findings, search};
pub use trial::{HORIZONS, Trial};
