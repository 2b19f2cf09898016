//! Problem files to plants, with diagnostics that point at line and column.
//!
//! ```
//! use costate_equations::ProblemFile;
//!
//! let text = r#"
//! dt = 0.1
//! horizon = 50
//! cost = "x^2 + u^2"
//! parameters = { gain = 2 }
//! states = { x = { start = [-1, 1] } }
//! controls = { u = { limits = ["-1/gain", "1/gain"] } }
//! derivatives = { x = "gain*u - x" }
//! "#;
//! let problem = ProblemFile::from_text("lag.toml", text).set("gain", 4.0).problem()?;
//! assert_eq!(problem.controls[0].limits.high, 0.25);
//!
//! let error = ProblemFile::from_text("lag.toml", text.replace("gain*u", "gian*u")).problem().unwrap_err();
//! assert!(error.to_string().contains("lag.toml:8:22"));
//! assert!(error.to_string().contains("did you mean `gain`?"));
//! # Ok::<(), costate_equations::Error>(())
//! ```

mod builder;
mod error;
mod expression;
mod file;
mod item;
mod problems;
mod reader;
mod table;

pub use builder::{Builder, Value};
pub use error::{Error, ErrorKind, Location};
pub use expression::MAX_NESTING;
pub use file::{Equations, MAX_FILE_BYTES, ProblemFile};
pub use item::MAX_ENTRIES;
pub use problems::read;
pub use table::MAX_TABLE_VALUES;
