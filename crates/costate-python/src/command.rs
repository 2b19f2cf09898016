//! The `costate` command, inside the interpreter.

use std::ffi::OsString;
use std::sync::Arc;

use costate::command::{self, Console, Ending};
use pyo3::prelude::*;

use crate::worker::{self, Caller, Shown};

enum Said {
    Output(Vec<u8>),
    Remark(String),
    Progress(String),
}

impl Console for Caller<Said, Ending> {
    fn output(&self, bytes: &[u8]) {
        self.send(Said::Output(bytes.to_vec()));
    }

    fn remark(&self, line: &str) {
        self.send(Said::Remark(line.to_owned()));
    }

    fn progress(&self, doing: &str) {
        self.send(Said::Progress(doing.to_owned()));
    }
}

/// Runs the command as a program, and returns its exit status.
#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| command::main(arguments))
}

/// Runs a subcommand. Returns its exit status, the cause of that, its output, and its notes and warnings.
#[pyfunction]
pub fn run(
    arguments: Vec<OsString>,
    threads: usize,
    show: &Bound<'_, PyAny>,
) -> PyResult<(u8, String, String, Vec<String>)> {
    let (mut output, mut remarks, mut shown) = (Vec::new(), Vec::new(), Shown::new(show));
    let work = |caller| command::run_on(Arc::new(caller), arguments);
    let Ending { status, cause } = worker::run(show.py(), threads, work, |said| {
        match said {
            Some(Said::Output(bytes)) => output.extend(bytes),
            Some(Said::Remark(line)) => remarks.push(line),
            Some(Said::Progress(doing)) => return shown.update(Some(doing)),
            None => {}
        }
        shown.update(None)
    })?;
    Ok((status, cause, String::from_utf8_lossy(&output).into_owned(), remarks))
}
