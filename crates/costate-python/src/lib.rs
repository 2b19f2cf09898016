//! `costate._native`, the compiled part of the Python package.
//!
//! A problem crosses over as the keys of a file, and training, checking, simulating, fitting, proving and exporting
//! are the command's own subcommands. So a new key or option reaches Python with no change here.
#![cfg(feature = "extension")]

mod command;
mod controller;
mod files;
mod learning;
mod problem;
mod worker;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::command::{main, run};
    #[pymodule_export]
    use super::controller::Program;
    #[pymodule_export]
    use super::files::{kind_of, write_files};
    #[pymodule_export]
    use super::learning::learn_from;
    #[pymodule_export]
    use super::problem::{evaluate, problem_text, ranges, read_problem};
    #[pymodule_export]
    use super::worker::Refused;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
