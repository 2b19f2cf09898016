//! The way in to the printers.

use std::fmt;
use std::str::FromStr;

use crate::description::Description;
use crate::{ExportError, File, Origin, Saved, Traced, arduino, c, fmu, names, onnx, rust};

/// What a controller is printed as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `NAME.c`, `NAME.h` and `NAME_test.c`, in C99.
    C,
    /// `NAME.onnx`, and `NAME_test.py` for onnxruntime.
    Onnx,
    /// `NAME.rs`, which needs only `core`, and `NAME_test.rs`.
    Rust,
    /// The C as an Arduino library: `library.properties`, `src` and `examples`.
    Arduino,
    /// `NAME.fmu`: a co-simulation FMU of FMI 2.0, with the C as its sources.
    Fmu,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 5] = [Self::C, Self::Onnx, Self::Rust, Self::Arduino, Self::Fmu];
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::C => "c",
            Self::Onnx => "onnx",
            Self::Rust => "rust",
            Self::Arduino => "arduino",
            Self::Fmu => "fmu",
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

/// The controller's files in a format, with any test vectors last. Write them with [`write_all`](crate::write_all).
pub fn export(saved: &Saved, format: Format, options: &Options) -> Result<Vec<File>, ExportError> {
    print(saved, None, format, options)
}

impl Traced {
    /// Like [`export`], with files that say where the controller came from.
    pub fn export(&self, format: Format, options: &Options) -> Result<Vec<File>, ExportError> {
        print(&self.saved, self.origin.as_ref(), format, options)
    }
}

fn print(saved: &Saved, origin: Option<&Origin>, format: Format, options: &Options) -> Result<Vec<File>, ExportError> {
    names::check_prefix(&options.name)?;
    saved.controller.validate()?;
    if !saved.passed && !options.unchecked {
        return Err(ExportError::FailedVerdict);
    }
    if format == Format::Onnx && saved.controller.fixed.is_some() {
        return Err(ExportError::NoIntegers);
    }
    // In ONNX the caller carries the memory, so a controller that has none must not gain any.
    let stateless = format == Format::Onnx && saved.controller.memory.is_empty();
    let controller = if stateless { saved.controller.guarded_without_memory() } else { saved.controller.guarded() };
    let description = Description::new(&controller, saved.passed, origin, &options.name);
    Ok(match format {
        Format::C => c::print(&description),
        Format::Onnx => onnx::print(&description),
        Format::Rust => rust::print(&description),
        Format::Arduino => arduino::print(&description),
        Format::Fmu => fmu::print(&description),
    })
}
