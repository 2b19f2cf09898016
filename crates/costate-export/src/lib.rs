//! Saved controllers, and controllers printed as C, Rust, ONNX, Arduino libraries and FMUs.
//!
//! A controller is a tape with named ports, and that is all that the printers know. Every export comes with test
//! vectors, in a program to run on the target.
//!
//! ```
//! use costate_autodiff::{Number, Tape};
//! use costate_controllers::{Controller, Port};
//! use costate_export::{Format, Options, Saved, export, load, save, write_all};
//! use costate_plants::Interval;
//!
//! let port = |name: &str| vec![Port { name: name.into(), range: Interval::new(-1.0, 1.0) }];
//! let step = Tape::trace(1, |_, x| vec![(x[0] * -2.0).squash()]);
//! let (measurements, controls) = (port("error"), port("valve"));
//! let (references, memory, randomised, standby, actuation) = (vec![], vec![], None, None, Default::default());
//! let controller = Controller { dt: 0.1, measurements, references, controls, memory, step, randomised, standby, actuation, fixed: None };
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("controller.costate");
//! save(&path, &Saved { controller, passed: true })?;
//! write_all(&folder, &export(&load(&path)?, Format::C, &Options::default())?)?;
//! assert!(std::fs::read_to_string(folder.path().join("controller.h"))?.contains("void controller_step("));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arduino;
mod c;
mod container;
mod description;
mod export;
mod files;
mod fmu;
mod footprint;
mod integer;
mod listing;
mod names;
mod onnx;
mod program;
mod refusal;
mod rust;
mod saved;
mod staged;
mod template;
mod tracking;
mod vectors;

pub use container::{Container, Fault, LoadError, MAX_FILE_BYTES, Payload};
pub use export::{Format, Options, export};
pub use files::{File, Folder, WriteError, write_all, write_atomically, write_together};
pub use footprint::Footprint;
pub use refusal::ExportError;
pub use saved::{Origin, Saved, Traced, load, save};
