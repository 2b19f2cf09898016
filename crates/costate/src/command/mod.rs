//! The `costate` command: as a program by [`main`], or inside another one by [`run_on`].

mod act;
mod bench;
mod breaches;
mod check;
mod console;
mod entry;
mod export;
mod fit;
mod judged;
mod logs;
mod new;
mod outcome;
mod predict;
mod progress;
mod prove;
mod recording;
mod results;
mod simulate;
mod train;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use costate::controllers::design::Refusal;
use costate::export::Traced;
use costate::identify::Repair;
use costate::{Error, Problem, ProblemFile};

pub use self::console::Console;
pub use self::entry::{Ending, main, run_on};

/// From equations or a log to a checked, near-optimal controller in C.
#[derive(Debug, clap::Parser)]
#[command(name = "costate", version, after_help = AFTER_HELP)]
enum Command {
    New(new::New),
    Train(train::Train),
    Check(check::Check),
    Prove(prove::Prove),
    Simulate(simulate::Simulate),
    Act(act::Act),
    Export(export::Export),
    Fit(fit::Fit),
    Predict(predict::Predict),
}

const AFTER_HELP: &str = "\
Exit status: 0, done, and any verdict passed; 1, the controller failed; 2, the input was refused.

To begin:
  costate new polecart
  costate train polecart.toml --out polecart";

impl Command {
    fn run(self) -> Result<(), Stop> {
        match self {
            Self::New(command) => command.run(),
            Self::Train(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Prove(command) => command.run(),
            Self::Simulate(command) => command.run(),
            Self::Act(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Fit(command) => command.run(),
            Self::Predict(command) => command.run(),
        }
    }
}

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
enum Stop {
    /// The controller failed, for these causes.
    #[error("{0}")]
    Failed(String),
    /// A proof neither covers the range nor found a start that fails.
    #[error("{0}")]
    Undecided(&'static str),
    /// The arguments do not fit the problem or the controller.
    #[error("{0}")]
    Arguments(String),
    #[error(transparent)]
    Library(Error),
    #[error("cannot start threads: {0}")]
    Threads(rayon::ThreadPoolBuildError),
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
}

impl Stop {
    /// The exit status: 1 for a failure, 2 for a refusal, and 3 for a proof that is undecided.
    fn status(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Library(error) if error.is_failure() => 1,
            Self::Undecided(_) => 3,
            _ => 2,
        }
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Library(error.into())
    }
}

/// A problem file and the overrides of its parameters.
#[derive(Debug, clap::Args)]
struct ProblemArgs {
    /// The problem file
    problem: PathBuf,
    /// Override a parameter; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, f64)>,
}

impl ProblemArgs {
    fn read(&self) -> Result<Problem, Stop> {
        Ok(costate::read(&self.problem, &self.set)?)
    }

    /// Turns the refusal of an expression at the rest point into a fault at its place in the file.
    fn located(&self, error: Error) -> Stop {
        if let Error::Refusal(Refusal::NotSmooth { point, .. }) = &error
            && let Ok(file) = ProblemFile::open(&self.problem)
            && let Err(fault) = costate::fit::problem_of(&file.set_all(&self.set).resting_at(point))
        {
            return fault.into();
        }
        error.into()
    }

    fn title(&self) -> String {
        self.problem.file_stem().unwrap_or_default().display().to_string()
    }
}

#[derive(Debug, clap::Args)]
struct Threads {
    /// Use this many threads; the result is the same with any number [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    /// This thread is one of the pool's, so a pool of one starts no other. Inside another program, that has the pool.
    fn start(&self) -> Result<(), Stop> {
        if console::current().is_some() {
            return Ok(());
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        pool.use_current_thread().build_global().map_err(Stop::Threads)
    }
}

fn number(text: &str) -> Result<f64, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a number such as -0.5 or 1e-3"))
}

fn assignment(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.rsplit_once('=').ok_or("write NAME=VALUE, as in mass=1.2")?;
    Ok((name.trim().to_owned(), number(value)?))
}

/// Requires the list after `flag` to have a number for each of `names`.
fn require_one_each<'a>(flag: &str, given: &[f64], names: impl Iterator<Item = &'a String>) -> Result<(), Stop> {
    match &names.map(String::as_str).collect::<Vec<_>>()[..] {
        names if names.len() == given.len() => Ok(()),
        [] => Err(Stop::Arguments(format!("{flag} is given, but there is none to set"))),
        names => Err(Stop::Arguments(format!(
            "{flag} needs {} (`{}`), but has {}",
            if names.len() == 1 { "1 number".to_owned() } else { format!("{} numbers", names.len()) },
            names.join("`, `"),
            given.len()
        ))),
    }
}

/// Prints a line of the result.
fn say(line: impl Display) -> Result<(), Stop> {
    writeln!(console::output(), "{line}").map_err(Stop::Output)
}

/// Prints a line on standard error. If that fails, there is nowhere left to say so.
fn tell(line: impl Display) {
    match console::current() {
        Some(console) => console.remark(&line.to_string()),
        None => drop(writeln!(io::stderr(), "{line}")),
    }
}

/// Says what was done to a log.
fn announce(repairs: &[Repair]) {
    repairs.iter().for_each(|repair| tell(format_args!("note: {repair}")));
}

/// `time`, and then the names. A spreadsheet would run one that begins like a formula, so that gets a quote first.
fn csv_header<'a>(names: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    let as_text =
        |name: &String| if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.clone() };
    ["time".to_owned()].into_iter().chain(names.into_iter().map(as_text))
}

/// Reads a saved controller, and warns if it failed its verdict.
fn load_controller(path: &Path) -> Result<Traced, Stop> {
    let traced = Traced::load(path)?;
    if !traced.saved.passed {
        tell("warning: this controller failed its verdict");
    }
    Ok(traced)
}

fn wrote(folder: &Path, files: &[costate::export::File]) -> String {
    let names: Vec<_> = files.iter().map(|file| file.name.as_str()).collect();
    format!("Wrote to {}: {}", folder.display(), names.join(", "))
}
