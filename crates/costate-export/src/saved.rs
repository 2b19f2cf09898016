//! The saved controller.

use std::path::Path;

use costate_controllers::Controller;
use serde::{Deserialize, Serialize};

use crate::{Container, File, LoadError, WriteError};

/// Any change to what [`Saved`] holds needs a new version, and a reader for the old one: a test opens a file of each.
const CONTAINER: Container = Container { holds: "controller", magic: *b"COSTATE\x01", version: 1 };

/// What `controller.costate` holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The controller.
    pub controller: Controller,
    /// Whether it passed its verdict.
    pub passed: bool,
}

impl Saved {
    /// It as the file `controller.costate`, to write together with others.
    pub fn to_file(&self) -> File {
        File::new("controller.costate", CONTAINER.encode(self))
    }
}

/// Writes a controller to `path`, whole or not at all.
pub fn save(path: impl AsRef<Path>, saved: &Saved) -> Result<(), WriteError> {
    CONTAINER.save(path.as_ref(), saved)
}

/// Reads a controller. One that it returns is safe to run and to export.
pub fn load(path: impl AsRef<Path>) -> Result<Saved, LoadError> {
    CONTAINER.load(path.as_ref(), |saved: &Saved| saved.controller.validate().is_ok())
}
