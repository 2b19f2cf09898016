//! What a saved controller's file holds.

use costate_controllers::Controller;

/// A controller, and whether it may be exported.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    /// The controller.
    pub controller: Controller,
    /// Whether it passed its verdict.
    pub passed: bool,
}

/// What it takes to train a controller again.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// The name of the problem file, without its folder.
    pub problem: String,
    /// The CRC-32 of that file.
    pub checksum: u32,
    /// The parameters that were overridden.
    pub set: Vec<(String, f64)>,
    /// The seed that was asked for.
    pub seed: u64,
    /// The scale of the training budget.
    pub effort: f64,
    /// Whether it goes on learning.
    pub adaptive: bool,
    /// The per cent of cost that it was allowed to give up for a cheaper step.
    pub within: Option<f64>,
}

/// All that `controller.costate` holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Traced {
    /// The controller.
    pub saved: Saved,
    /// Where it came from, if that is known. Its exports say so.
    pub origin: Option<Origin>,
}

impl Origin {
    /// The checksum of a problem file's text.
    pub fn checksum_of(text: &str) -> u32 {
        crc32fast::hash(text.as_bytes())
    }
}
