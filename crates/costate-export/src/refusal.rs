//! What stops an export.

use costate_controllers::MalformedController;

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
    #[error("there is no format {0:?}; choose c, onnx, rust, arduino or fmu")]
    UnknownFormat(String),
    #[error("ONNX does not cover a controller in integers; choose another format, or train without `--fixed`")]
    NoIntegers,
    #[error(transparent)]
    Malformed(#[from] MalformedController),
}
