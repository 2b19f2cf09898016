//! Saved controllers, and controllers printed as C, Rust and ONNX.

mod container;
mod files;
mod saved;

pub use container::{Container, Fault, LoadError, MAX_FILE_BYTES};
pub use files::{File, WriteError, write_all, write_atomically};
pub use saved::{Saved, load, save};
