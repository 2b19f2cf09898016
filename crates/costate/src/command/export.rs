//! `costate export`.

use std::path::PathBuf;

use costate::export::{self, Format, Options, Traced};

use super::{Stop, say, wrote};

/// Write a saved controller as C, Rust, ONNX, an Arduino library or an FMU
#[derive(Debug, clap::Args)]
pub struct Export {
    /// The saved controller
    controller: PathBuf,
    /// What to write
    #[arg(long, value_name = "c|onnx|rust|arduino|fmu")]
    format: Format,
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The name of the files, and the prefix of every name in them
    #[arg(long, default_value = "controller")]
    name: String,
    /// Export a controller that failed its verdict, and mark the output
    #[arg(long)]
    unchecked: bool,
}

impl Export {
    pub fn run(self) -> Result<(), Stop> {
        let options = Options { name: self.name, unchecked: self.unchecked };
        let files = Traced::load(&self.controller)?.export(self.format, &options)?;
        export::write_all(&self.out, &files)?;
        say(wrote(&self.out, &files))
    }
}
