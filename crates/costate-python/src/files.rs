//! Saved files.

use std::path::PathBuf;

use costate::export::{Fault, LoadError, Traced, write_together};
use pyo3::prelude::*;

use crate::worker::refused;

/// Whether a file holds a "controller", a "model" or something "other". One that is damaged is refused.
#[pyfunction]
pub fn kind_of(path: PathBuf) -> PyResult<&'static str> {
    let is = |opened: Result<(), LoadError>| match opened {
        Ok(()) => Ok(true),
        Err(LoadError::Unusable { fault: Fault::Foreign, .. }) => Ok(false),
        Err(LoadError::Unreadable { cause, .. }) => {
            Err(std::io::Error::new(cause.kind(), format!("cannot read {}: {cause}", path.display())).into())
        }
        Err(error) => Err(refused(error)),
    };
    Ok(if is(Traced::load(&path).map(drop))? {
        "controller"
    } else if is(costate::fit::load_model(&path).map(drop))? {
        "model"
    } else {
        "other"
    })
}

/// Writes files, all of them whole or none at all.
#[pyfunction]
pub fn write_files(files: Vec<(PathBuf, Vec<u8>)>) -> PyResult<()> {
    let files: Vec<_> = files.iter().map(|(path, bytes)| (path.as_path(), &bytes[..])).collect();
    write_together(&files).map_err(|error| std::io::Error::new(error.cause.kind(), error).into())
}
