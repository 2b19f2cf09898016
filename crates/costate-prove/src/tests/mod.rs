//! Whole proofs, on loops whose answers are known, and true runs of the compiled C beside their sets.

mod compiled;
mod proofs;
mod regions;
mod tasks;

use std::time::Duration;

use costate_controllers::design::Design;
use costate_equations::ProblemFile;

use crate::{Clock, Settings};

/// So many seconds of counted work, which give the same proof however busy the machine is.
fn work(seconds: f64) -> Settings {
    Settings { time: Duration::from_secs_f64(seconds), clock: Clock::Work }
}

fn design(text: &str) -> Design {
    Design::new(&ProblemFile::from_text("p.toml", text).problem().unwrap()).unwrap()
}
