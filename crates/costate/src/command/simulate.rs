//! `costate simulate`.

use std::path::PathBuf;

use costate::autodiff::{Lanes, Pack};
use costate::controllers::closed_loop::{Block, ClosedLoop, Conditions, Noise, Start, unpacked};
use costate::controllers::task::{DONE, TaskDesign};
use costate::plants::{StateKind, significant};
use costate::verify::short;
use costate::{Control, Controller, Interval, Problem};

use super::bench::Bench;
use super::breaches::Breaches;
use super::progress::Activity;
use super::recording::Recording;
use super::{ProblemArgs, Stop, csv_header, load_controller, number, require_one_each, tell};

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
        let traced = load_controller(&self.controller)?;
        let (problem, controller) = (&self.problem.read()?, &traced.saved.controller);
        let recording = self.reference_file.as_ref().map(|path| Recording::read(path, problem)).transpose()?;
        let reference = self.first_reference(problem, recording.as_ref())?;
        let (system, start) = if problem.task.is_some() {
            let design = TaskDesign::new(problem)?;
            let middle: Vec<f64> = problem.states.iter().map(|state| state.start.middle()).collect();
            let mut start = self.start(problem, &reference, [&middle, &design.commands_before()])?;
            (start.reference, start.rest_control) = (told(problem, |_| reference.clone()), design.commands_before());
            (ClosedLoop::new(design.problem(), design.sampled(), controller)?, start)
        } else {
            let Bench { design, hopeless } = Bench::new(&self.problem, &traced, &Activity::new("reading the problem"))?;
            let rest = design.rest(&reference);
            let start = self.start(problem, &reference, [&rest.state, &rest.control])?;
            let at_rest = problem
                .controls
                .iter()
                .zip(&start.rest_control)
                .filter(|_| hopeless.is_none() && !self.problem.set.is_empty());
            for (Control { name, .. }, rest) in at_rest.filter(|(control, rest)| is_at_an_end(control.limits, **rest)) {
                tell(format_args!(
                    "warning: `{name}` rests at its limit, {}, so the goal may be out of reach",
                    short(*rest)
                ));
            }
            (ClosedLoop::new(problem, design.sampled(), controller)?, start)
        };
        let noise = if self.no_noise { Noise::Off } else { Noise::Independent };
        let block = system.block(&[start], &Conditions { seed: self.seed, noise, ..Conditions::default() }, 0);
        let mut breaches = Breaches::new(problem);
        let run = self.print((problem, controller), block, recording, &mut breaches);
        breaches.sentences().for_each(|sentence| tell(format_args!("warning: {sentence}")));
        run
    }

    /// Unless `--steps` is given, a task's run ends with the row at which the controller is done.
    fn print(
        &self,
        (problem, controller): (&Problem, &Controller),
        mut block: Block<'_>,
        recording: Option<Recording>,
        breaches: &mut Breaches,
    ) -> Result<(), Stop> {
        let done = controller.memory.iter().position(|cell| cell.name == DONE).filter(|_| self.steps.is_none());
        let steps = self.steps.or(recording.as_ref().map(|recording| recording.steps));
        let mut table = csv::Writer::from_writer(super::console::output());
        table.write_record(header(problem)).map_err(output)?;
        for step in 0..steps.unwrap_or(problem.horizon + usize::from(done.is_some())) {
            if let Some(recording) = &recording {
                block.reference =
                    told(problem, |ahead| recording.at(step + ahead)).into_iter().map(Lanes::splat).collect();
            }
            let time = step as f64 * problem.dt;
            let mut before = unpacked(&block.state, 0);
            before.extend(
                problem.references.iter().scan(0, |place, it| {
                    Some(block.reference[std::mem::replace(place, *place + 1 + it.preview)].lane(0))
                }),
            );
            if let Some((state, _)) = problem.states.iter().zip(&before).find(|(_, value)| !value.is_finite()) {
                let message = format!("the run is lost: `{}` is not finite at time {}", state.name, short(time));
                return Err(Stop::Failed(message));
            }
            block.step();
            // Twelve digits hide the rounding in a product such as 3 × 0.1.
            let time = significant(time, 12);
            breaches.observe(time, block.limited().iter().map(|ends| ends.map(|end| end.lane(0))));
            let commands: Vec<_> = (block.command().iter().enumerate())
                .map(|(control, command)| controller.actuation.sent(control, command.lane(0)) as f32)
                .collect();
            if let Some(clock) = problem.clock() {
                before.remove(clock);
            }
            table.serialize((time, before, commands, block.cost().lane(0))).map_err(output)?;
            if done.is_some_and(|cell| block.memory[cell].lane(0) > 0.5) {
                return table.flush().map_err(Stop::Output);
            }
        }
        if done.is_some() {
            tell("warning: the task has not ended");
        }
        table.flush().map_err(Stop::Output)
    }

    fn first_reference(
        &self,
        Problem { references, .. }: &Problem,
        recording: Option<&Recording>,
    ) -> Result<Vec<f64>, Stop> {
        let reference = recording.map(|recording| recording.at(0)).or_else(|| self.reference.clone());
        let usual = references.iter().map(|r| if r.moves { r.range.high } else { r.range.middle() });
        let reference = reference.unwrap_or_else(|| usual.collect());
        require_one_each("--reference", &reference, references.iter().map(|reference| &reference.name))?;
        Ok(reference)
    }

    fn start(
        &self,
        problem: &Problem,
        reference: &[f64],
        [rest_state, rest_control]: [&[f64]; 2],
    ) -> Result<Start, Stop> {
        let Problem { states, measurements, novelty, .. } = problem;
        // The user cannot know the hidden states of a fitted model, so those that are not given start at rest.
        let given = self.state.as_ref().map_or(0, Vec::len).max(measurements.len());
        let known = states.get(..given).filter(|_| novelty.is_some());
        let known = known.unwrap_or(&states[..states.partition_point(|state| state.kind == StateKind::Named)]);
        let mut state = self.state.clone().unwrap_or_else(|| known.iter().map(|state| state.start.high).collect());
        require_one_each("--state", &state, known.iter().map(|state| &state.name))?;
        state.extend(&rest_state[known.len()..]);
        let state = problem.with_history(&state, rest_control, reference);
        // A goal that is out of reach asks for more than the actuators can have given before the run.
        let idle = problem.controls.iter().zip(rest_control).map(|(it, &rest)| it.limits.nearest(rest));
        Ok(Start::new(problem, &state, reference, &idle.collect::<Vec<_>>()))
    }
}

/// Each reference followed by its preview, if `at` gives the references so many steps ahead.
fn told(problem: &Problem, at: impl Fn(usize) -> Vec<f64>) -> Vec<f64> {
    let coming =
        problem.references.iter().enumerate().flat_map(|(index, it)| (0..=it.preview).map(move |ahead| (index, ahead)));
    coming.map(|(index, ahead)| at(ahead)[index]).collect()
}

fn is_at_an_end(limits: Interval, value: f64) -> bool {
    (value - limits.low).min(limits.high - value) < 1e-6 * limits.scale()
}

fn header(problem: &Problem) -> impl Iterator<Item = String> {
    let names = (problem.states.iter().filter(|state| state.kind != StateKind::Clock).map(|state| &state.name))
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
