//! The way in to the printers.

use std::fmt;
use std::str::FromStr;

use costate_controllers::MalformedController;

use crate::description::Description;
use crate::{File, Saved, c, names, onnx, rust};

/// What a controller is printed as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `NAME.c`, `NAME.h` and `NAME_test.c`, in C99.
    C,
    /// `NAME.onnx`, and `NAME_test.py` for onnxruntime.
    Onnx,
    /// `NAME.rs`, which needs only `core`, and `NAME_test.rs`.
    Rust,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::C, Self::Onnx, Self::Rust];
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::C => "c",
            Self::Onnx => "onnx",
            Self::Rust => "rust",
        })
    }
}

impl FromStr for Format {
    type Err = ExportError;

    fn from_str(text: &str) -> Result<Self, ExportError> {
        let found = Self::ALL.into_iter().find(|format| format.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| ExportError::UnknownFormat(text.to_owned()))
    }
}

/// How to export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The name of the files, and in C the prefix of everything that they declare.
    pub name: String,
    /// Whether to export a controller that failed its verdict. The files then say that it did.
    pub unchecked: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { name: "controller".to_owned(), unchecked: false }
    }
}

/// Why a controller was not exported.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum ExportError {
    #[error("this controller failed its verdict; train it again, or export it all the same with `--unchecked`")]
    FailedVerdict,
    #[error("the name {0:?} cannot begin a C function's name; use up to 50 of A-Z, a-z, 0-9 and `_`, a letter first")]
    UnusableName(String),
    #[error("the name {0:?} would hide the C library's header of that name; choose another")]
    ReservedName(String),
    #[error("there is no format {0:?}; choose c, onnx or rust")]
    UnknownFormat(String),
    #[error(transparent)]
    Malformed(#[from] MalformedController),
}

/// The controller's files in a format, with its test vectors last. Write them with [`write_all`](crate::write_all).
pub fn export(saved: &Saved, format: Format, options: &Options) -> Result<Vec<File>, ExportError> {
    names::check_prefix(&options.name)?;
    saved.controller.validate()?;
    if !saved.passed && !options.unchecked {
        return Err(ExportError::FailedVerdict);
    }
    let description = Description::new(saved, &options.name);
    Ok(match format {
        Format::C => c::print(&description),
        Format::Onnx => onnx::print(&description),
        Format::Rust => rust::print(&description),
    })
}
