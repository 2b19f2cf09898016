//! The saved controller.

mod contents;
mod convert;
mod fixed;
mod layout;

use std::path::Path;

pub use self::contents::{Origin, Saved, Traced};
use crate::{Container, File, LoadError, WriteError};

const CONTAINER: Container = Container { holds: "controller", magic: *b"COSTATE\x01", version: 2 };

impl Saved {
    /// The name of its file.
    pub const FILE: &str = "controller.costate";

    /// It as the file `controller.costate`, to write together with others.
    pub fn to_file(&self) -> File {
        File::new(Self::FILE, CONTAINER.encode(&layout::Version2::new(self, None)))
    }
}

impl Traced {
    /// It as the file `controller.costate`, to write together with others.
    pub fn to_file(&self) -> File {
        File::new(Saved::FILE, CONTAINER.encode(&layout::Version2::new(&self.saved, self.origin.as_ref())))
    }

    /// Reads a file of any version. A controller that it returns is safe to run and to export.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        CONTAINER.load_any(path.as_ref(), |payload| {
            let stored = match payload.version {
                1 => layout::Version1::upgraded(payload.decode()?),
                2 => payload.decode()?,
                _ => return None,
            };
            stored.revive().filter(|traced| traced.saved.controller.validate().is_ok())
        })
    }
}

/// Writes a controller to `path`, whole or not at all.
pub fn save(path: impl AsRef<Path>, saved: &Saved) -> Result<(), WriteError> {
    CONTAINER.save(path.as_ref(), &layout::Version2::new(saved, None))
}

/// Reads a controller. One that it returns is safe to run and to export.
pub fn load(path: impl AsRef<Path>) -> Result<Saved, LoadError> {
    Ok(Traced::load(path)?.saved)
}
