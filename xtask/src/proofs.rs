//! How much is proved of the small examples, from many seeds.

use std::time::Duration;

use anyhow::{Context, Result};
use costate::prove::{Clock, Job, Proof, Settings, prove};
use costate::{Controller, Example, Options, Problem, Trained, tasks};
use cpu_time::ProcessTime;

const MOST_DIMENSIONS: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// All with up to four dimensions, if left out.
    examples: Vec<String>,
    /// Seeds for each.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The limit on each proof, in seconds of counted work.
    #[arg(long, default_value_t = 2)]
    seconds: u64,
}

/// One controller's fate.
struct Attempt {
    passed: bool,
    proved_in_training: bool,
    proof: Proof,
    cpu_seconds: f64,
}

/// Prints a row for each example, and then those that `train` or `prove` refuses.
pub fn run(arguments: &Arguments) -> Result<()> {
    let named = |name: &String| Example::named(name).with_context(|| format!("no example is called `{name}`"));
    let chosen: Vec<Example> = arguments.examples.iter().map(named).collect::<Result<_>>()?;
    let (settings, mut refusals) =
        (Settings { time: Duration::from_secs(arguments.seconds), clock: Clock::Work }, Vec::new());
    println!(
        "| Example | Dimensions | Pass | Proved by `train` | Proved whole | Least share | Median share | Failing start | CPU seconds |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for example in if chosen.is_empty() { Example::ALL } else { &chosen } {
        let problem = costate::fit::problem_of(&example.file())?;
        if chosen.is_empty() && dimensions(&problem) > MOST_DIMENSIONS {
            continue;
        }
        let attempts = (0..arguments.seeds).map(|seed| attempt(&problem, seed, &settings));
        match attempts.collect::<Result<Vec<_>>>() {
            Ok(attempts) => println!("| `{}` | {} | {} |", example.name, dimensions(&problem), figures(&attempts)),
            Err(error) => refusals.push(format!("`{}`: {error}", example.name)),
        }
    }
    refusals.iter().for_each(|refusal| println!("\n{refusal}"));
    Ok(())
}

fn dimensions(problem: &Problem) -> usize {
    let ranges =
        problem.references.iter().map(|it| it.range).chain(problem.parameters.iter().filter_map(|it| it.range));
    let past = problem.controls.iter().enumerate().map(|(at, it)| it.delay.max(usize::from(problem.remembers(at))));
    problem.states.len() + ranges.filter(|range| range.radius() > 0.0).count() + past.sum::<usize>()
}

fn attempt(problem: &Problem, seed: u64, settings: &Settings) -> Result<Attempt> {
    let options = Options { seed, ..Options::default() };
    let timed = |passed, proved_in_training, job: Job<'_>, controller: &Controller| {
        let began = ProcessTime::now();
        let proof = prove(job, controller, settings, &mut |_| ())?;
        Ok(Attempt { passed, proved_in_training, proof, cpu_seconds: began.elapsed().as_secs_f64() })
    };
    let (task, regulator);
    if problem.task.is_some() {
        task = tasks::solve(problem, &options)?;
        timed(task.verdict.passed(), false, Job::Task(&task.design), &task.controller)
    } else {
        regulator = costate::solve(problem, &options)?;
        let Trained { design, controller, .. } = &regulator.trained;
        timed(regulator.verdict.passed(), regulator.proof.is_some(), Job::Regulator(design), controller)
    }
}

fn figures(attempts: &[Attempt]) -> String {
    let count = |holds: fn(&Attempt) -> bool| attempts.iter().filter(|it| holds(it)).count();
    let sorted = |value: fn(&Attempt) -> f64| {
        let mut values: Vec<f64> = attempts.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let (shares, seconds, middle) =
        (sorted(|it| it.proof.share), sorted(|it| it.cpu_seconds), (attempts.len() - 1) / 2);
    // Rounded down, so that a part never reads as the whole.
    let [least, median] = [shares[0], shares[middle]].map(|share| (share * 1e3).floor() / 10.0);
    let [passed, in_training, whole, failing] = [
        count(|it| it.passed),
        count(|it| it.proved_in_training),
        count(|it| it.proof.is_whole()),
        count(|it| it.proof.failure.is_some()),
    ];
    format!("{passed} | {in_training} | {whole} | {least} % | {median} % | {failing} | {:.2}", seconds[middle])
}
