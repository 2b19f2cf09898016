//! `costate simulate`.

use std::io;
use std::path::PathBuf;

use costate::Problem;
use costate::autodiff::{Lanes, Pack};
use costate::controllers::closed_loop::{ClosedLoop, Conditions, Noise, Start, unpacked};
use costate::controllers::design::Design;
use costate::plants::significant;
use costate::verify::short;

use super::recording::Recording;
use super::{ProblemArgs, Stop, csv_header, load_controller, number, require_one_each};

/// Run a controller on a plant, and print the run as CSV
#[derive(Debug, clap::Args)]
pub struct Simulate {
    #[command(flatten)]
    problem: ProblemArgs,
    /// The saved controller
    controller: PathBuf,
    /// Where the run starts [default: the upper end of each start range]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = finite, allow_hyphen_values = true)]
    state: Option<Vec<f64>>,
    /// The references [default: the middle of each range, or its upper end for one that moves]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = finite, allow_hyphen_values = true)]
    reference: Option<Vec<f64>>,
    /// Play the references from a file with a column for each, and one for the time unless each row is a step
    #[arg(long, value_name = "CSV", conflicts_with = "reference")]
    reference_file: Option<PathBuf>,
    /// How many steps to run [default: the problem's horizon, or the length of the reference file]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Seeds the noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Leave out all noise; a randomised controller gives its mean
    #[arg(long)]
    no_noise: bool,
}

impl Simulate {
    pub fn run(self) -> Result<(), Stop> {
        let (problem, controller) = (self.problem.read()?, load_controller(&self.controller)?);
        let design = self.problem.design(&problem)?;
        let system = ClosedLoop::new(&problem, design.sampled(), &controller)?;
        let noise = if self.no_noise { Noise::Off } else { Noise::Independent };
        let conditions = Conditions { seed: self.seed, noise, ..Conditions::default() };
        let recording = self.reference_file.as_ref().map(|path| Recording::read(path, &problem)).transpose()?;
        let reference = recording.as_ref().map(|recording| recording.at(0)).or_else(|| self.reference.clone());
        let mut block = system.block(&[self.start(&design, reference)?], &conditions, 0);

        let mut table = csv::Writer::from_writer(io::stdout().lock());
        table.write_record(header(&problem)).map_err(output)?;
        for step in 0..self.steps.or(recording.as_ref().map(|recording| recording.steps)).unwrap_or(problem.horizon) {
            if let Some(recording) = &recording {
                block.reference = recording.at(step).into_iter().map(Lanes::splat).collect();
            }
            let time = step as f64 * problem.dt;
            let before = [unpacked(&block.state, 0), unpacked(&block.reference, 0)].concat();
            if let Some((state, _)) = problem.states.iter().zip(&before).find(|(_, value)| !value.is_finite()) {
                let message = format!("the run is lost: `{}` is not finite at time {}", state.name, short(time));
                return Err(Stop::Failed(message));
            }
            block.step();
            // Twelve digits hide the rounding in a product such as 3 × 0.1.
            let time = significant(time, 12);
            let commands: Vec<_> = block.command().iter().map(|command| command.lane(0) as f32).collect();
            table.serialize((time, before, commands, block.cost().lane(0))).map_err(output)?;
        }
        table.flush().map_err(Stop::Output)
    }

    fn start(&self, design: &Design, reference: Option<Vec<f64>>) -> Result<Start, Stop> {
        let Problem { states, references, measurements, novelty, .. } = design.problem();
        let usual = references.iter().map(|r| if r.moves { r.range.high } else { r.range.middle() });
        let reference = reference.unwrap_or_else(|| usual.collect());
        require_one_each("--reference", &reference, references.iter().map(|reference| &reference.name))?;
        let rest = design.rest(&reference);

        // The user cannot know the hidden states of a fitted model, so those that are not given start at rest.
        let given = self.state.as_ref().map_or(0, Vec::len).max(measurements.len());
        let known = states.get(..given).filter(|_| novelty.is_some()).unwrap_or(states);
        let mut state = self.state.clone().unwrap_or_else(|| known.iter().map(|state| state.start.high).collect());
        require_one_each("--state", &state, known.iter().map(|state| &state.name))?;
        state.extend(&rest.state[known.len()..]);
        Ok(Start::new(design.problem(), &state, &reference, &rest.control))
    }
}

fn header(problem: &Problem) -> impl Iterator<Item = String> {
    let names = (problem.states.iter().map(|state| &state.name))
        .chain(problem.references.iter().map(|reference| &reference.name))
        .chain(problem.controls.iter().map(|control| &control.name));
    csv_header(names).chain(["cost".to_owned()])
}

fn finite(text: &str) -> Result<f64, String> {
    number(text).and_then(|value| if value.is_finite() { Ok(value) } else { Err("it must be finite".to_owned()) })
}

fn output(error: csv::Error) -> Stop {
    Stop::Output(match error.kind() {
        csv::ErrorKind::Io(cause) => cause.kind().into(),
        _ => error.into(),
    })
}
