//! Project tasks: reproducing the papers, gradient checks, benchmarks and checks of quality.

mod bench;
mod dhp;
mod embedded;
mod figure;
mod fpd;
mod proofs;
mod quality;
mod trust;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerates a paper's results, and fails if one misses its criterion.
    Reproduce {
        /// Both, if left out.
        paper: Option<Paper>,
        /// Where the figures and tables go.
        #[arg(long, default_value_os_t = root().join("target/reproduce"))]
        out: PathBuf,
    },
    /// Runs the tests of derivatives against differences on many more cases.
    Gradcheck {
        /// Random cases for each property.
        #[arg(long, default_value_t = 5_000)]
        cases: u32,
    },
    /// Times the features.
    Bench {
        /// All, if left out.
        part: Option<Part>,
        /// A folder with `baseline_polecart.c` and `baseline_narendra.c`, to time beside the on-line learners.
        #[arg(long)]
        baselines: Option<PathBuf>,
    },
    /// Runs exported controllers on an emulated Cortex-M4F, Cortex-M0 and ATmega328P.
    Embedded,
    /// Trains the small examples from many seeds, and tells how much of each is proved.
    Proofs(proofs::Arguments),
    /// Solves the examples from many seeds, and fails if they pass less often or cost more than in the baseline.
    Quality(quality::Arguments),
    /// Trains generated problems, and fails if a separate simulation or the clipped LQR shows a verdict to be wrong.
    Trust(trust::Arguments),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Paper {
    /// Lendaris and Shannon.
    Dhp,
    /// Herzallah and Kárný.
    Fpd,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The command on models that are slow to train.
    Heavy,
    /// Training, the verdict, fitting and exported code, on all cores.
    Tool,
    /// The on-line learners of Lendaris and Shannon, on one thread.
    Learners,
}

/// The workspace's folder.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace").to_owned()
}

fn gradcheck(cases: u32) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--workspace", "--tests", "differences"]).env("PROPTEST_CASES", cases.to_string());
    ensure!(cargo.current_dir(root()).status()?.success(), "a derivative disagrees with its differences");
    Ok(())
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Reproduce { paper, out } => {
            std::fs::create_dir_all(&out)?;
            let first = if paper == Some(Paper::Fpd) { Ok(()) } else { dhp::reproduce(&out) };
            let second = if paper == Some(Paper::Dhp) { Ok(()) } else { fpd::reproduce(&out) };
            first.and(second)
        }
        Task::Gradcheck { cases } => gradcheck(cases),
        Task::Bench { part, baselines } => {
            let parts = part.as_ref().map_or(Part::value_variants(), std::slice::from_ref);
            parts.iter().try_for_each(|part| match part {
                Part::Heavy => bench::heavy(),
                Part::Tool => bench::run(),
                Part::Learners => dhp::bench(baselines.as_deref()),
            })
        }
        Task::Embedded => embedded::run(),
        Task::Proofs(arguments) => proofs::run(&arguments),
        Task::Quality(arguments) => quality::run(&arguments),
        Task::Trust(arguments) => trust::run(&arguments),
    }
}
