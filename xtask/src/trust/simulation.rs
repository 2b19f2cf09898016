//! Closes the loop between exported C and the generator's own plant.

use std::fmt;

use anyhow::Result;
use costate::export::File;

use super::draw::Draw;
use super::equations::rounded;
use super::firmware::Firmware;
use super::plant::Plant;
use super::run::{Failure, Run};
use super::scenario::{self, HORIZONS};

/// The first run that failed.
#[derive(Debug)]
pub struct Finding {
    /// What went wrong.
    pub failure: Failure,
    /// In which run.
    pub circumstances: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.failure, self.circumstances)
    }
}

/// Puts the C in `files` through every scenario that `seed` draws.
pub fn simulate(plant: &Plant, files: &[File], seed: u64) -> Result<Option<Finding>> {
    let draw = &mut Draw::new(seed, 1);
    let scenarios = scenario::all(plant, draw);
    let mut runs: Vec<_> = scenarios.iter().map(|scenario| Run::new(plant, scenario)).collect();
    let mut firmware = Firmware::start(files, runs.len())?;
    let (mut inputs, mut commands) = (Vec::new(), vec![0.0; runs.len() * plant.commands.len()]);
    for _ in 0..HORIZONS * plant.horizon {
        inputs.clear();
        runs.iter_mut().for_each(|run| run.sense(draw, &mut inputs));
        firmware.step(&inputs, &mut commands)?;
        for (run, commands) in runs.iter_mut().zip(commands.chunks(plant.commands.len())) {
            run.advance(commands, draw);
        }
    }
    Ok(runs.iter().zip(&scenarios).find_map(|(run, scenario)| {
        let failure = run.failure()?;
        let states = plant.states.iter().map(|state| (state.name, state.unit)).zip(&scenario.start);
        let references = plant.references.iter().map(|own| (own.name, own.unit)).zip(&scenario.targets[0].1);
        let values = states.chain(references);
        let start: Vec<_> =
            values.map(|((name, unit), &at)| format!("{name} = {}", rounded(unit.outward(at), 5))).collect();
        Some(Finding { failure, circumstances: format!("{}; from {}", scenario.story, start.join(", ")) })
    }))
}
