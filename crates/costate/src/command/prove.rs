//! `costate prove`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use costate::Problem;
use costate::export::{File, write_all};
use costate::prove::{Clock, Job, Progress, Proof, Settings, prove};
use costate::tasks::TaskDesign;
use costate::verify::short;
use serde_json::{Value, json};

use super::bench::Bench;
use super::progress::Activity;
use super::{ProblemArgs, Stop, Threads, load_controller, number, say, tell, wrote};

/// Prove that a controller keeps its limits and comes to rest, or does its task, from every start
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Prove {
    #[command(flatten)]
    problem: ProblemArgs,
    /// The saved controller
    controller: PathBuf,
    /// Give what is proved after this long
    #[arg(long, value_name = "S", default_value = "60", value_parser = time, allow_negative_numbers = true)]
    seconds: Duration,
    /// Count the seconds as the work of one core, and not by the clock, so that every run gives the same result
    #[arg(long)]
    repeatable: bool,
    /// Say for each row, which has a column per state and reference, whether that start is proved
    #[arg(long, value_name = "CSV")]
    ask: Option<PathBuf>,
    /// Also write proof.json and proof.html into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

const AFTER_HELP: &str = "\
Exit status: 0, the whole range is proved; 1, a start that fails was found; 2, the input was refused;
3, the rest of the range is undecided.";

fn time(text: &str) -> Result<Duration, String> {
    let time = Duration::try_from_secs_f64(number(text)?).ok().filter(|time| !time.is_zero());
    time.ok_or_else(|| "give a positive number of seconds".to_owned())
}

impl Prove {
    pub fn run(self) -> Result<(), Stop> {
        self.threads.start()?;
        let (traced, began) = (load_controller(&self.controller)?, Instant::now());
        let activity = Activity::new("reading the problem");
        let (problem, regulator, task) = (self.problem.read()?, &mut None, &mut None);
        let job: Job<'_> = match problem.task {
            Some(_) => Job::Task(task.insert(TaskDesign::new(&problem)?)),
            None => Job::Regulator(regulator.insert(Bench::new(&self.problem, &traced, &activity)?.design)),
        };
        let (problem, title) = (job.problem(), self.problem.title());
        let asked = self.ask.as_deref().map(|path| starts_in(path, problem)).transpose()?;

        let (time, mut foretold) = (self.seconds.as_secs_f64(), f64::NAN);
        let settings = Settings { time: self.seconds, clock: if self.repeatable { Clock::Work } else { Clock::Wall } };
        let proof = prove(job, &traced.saved.controller, &settings, &mut |now| match now {
            Progress::NearRest => activity.doing("proving a neighbourhood of rest"),
            // The first forecast is told, and any that halves the last one told.
            Progress::Forecast(seconds) if seconds.unwrap_or(f64::INFINITY) >= foretold / 2.0 => {}
            Progress::Forecast(seconds) => {
                foretold = seconds.unwrap_or(f64::INFINITY);
                activity.aside(|| tell(format_args!("progress: {}", forecast(seconds, time))))
            }
            Progress::Proved(share) => activity.partly("proving", share, "by volume"),
            Progress::Smaller(scale) => activity.partly("proving smaller ranges", scale, "of each width"),
        })?;
        drop(activity);
        let seconds = began.elapsed().as_secs_f64();

        let covers = |row: &Vec<f64>| proof.covers(&row[..problem.states.len()], &row[problem.states.len()..]);
        let asked: Option<Vec<bool>> = asked.map(|rows| rows.iter().map(covers).collect());
        let mut lines = vec![format!("{title}, {} cells in {seconds:.3} s", proof.cells), proof.to_string()];
        if let Some(asked) = &asked {
            let count = asked.iter().filter(|&&proved| proved).count();
            lines.push(format!("Of the {} starts asked about, {count} are proved.", asked.len()));
        }
        if let Some(out) = &self.out {
            let mut json = summary(&proof, problem);
            (json["problem"], json["seconds"], json["asked"]) =
                (json!(title), json!(seconds), json!(asked.unwrap_or_default()));
            let html = costate::report::proof::html(&title, problem, &proof);
            let files = [File::new("proof.json", format!("{json:#}\n")), File::new("proof.html", html)];
            write_all(out, &files)?;
            lines.push(wrote(out, &files));
        }
        let said = say(lines.join("\n"));
        match &proof.failure {
            Some(failure) => Err(Stop::Failed(format!("a start fails: {}", failure.fault))),
            None if proof.is_whole() => said,
            None if proof.obstacle.is_some() => Err(Stop::Undecided("no start was seen to fail, and none is proved")),
            None => Err(Stop::Undecided("the rest of the range is undecided; more `--seconds` may prove more")),
        }
    }
}

fn forecast(seconds: Option<f64>, given: f64) -> String {
    match seconds {
        Some(seconds) => {
            format!("the whole range should take about {} s, and {} s are given", short(seconds), short(given))
        }
        None => format!("the whole range seems out of reach; proving what can be in {} s", short(given)),
    }
}

/// The rows of a CSV file, each as the states and then the references. A task's clock has no column, and is zero.
fn starts_in(path: &Path, problem: &Problem) -> Result<Vec<Vec<f64>>, Stop> {
    let refusal = |cause: String| Stop::Arguments(format!("{}: {cause}", path.display()));
    let unreadable = |error: csv::Error| refusal(error.to_string());
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path).map_err(unreadable)?;
    let header = reader.headers().map_err(unreadable)?.clone();
    let column = |name: &String| {
        if problem.clock().is_some_and(|clock| problem.states[clock].name == *name) {
            return Ok(None);
        }
        let found = header.iter().position(|it| it == name);
        found
            .map(Some)
            .ok_or_else(|| refusal(format!("no column is called `{name}`; it needs one per state and reference")))
    };
    let names = problem.states.iter().map(|it| &it.name).chain(problem.references.iter().map(|it| &it.name));
    let columns: Vec<Option<usize>> = names.map(column).collect::<Result<_, _>>()?;
    let row = |(index, record): (usize, csv::Result<csv::StringRecord>)| {
        let record = record.map_err(unreadable)?;
        let value =
            |&column: &usize| number(&record[column]).map_err(|why| refusal(format!("row {}: {why}", index + 1)));
        columns.iter().map(|column| column.as_ref().map_or(Ok(0.0), value)).collect()
    };
    reader.records().enumerate().map(row).collect()
}

/// The figures of a proof, as `proof.json` has them.
pub fn summary(proof: &Proof, problem: &Problem) -> Value {
    let endings = problem.states.iter().zip(&proof.endings).map(|(state, ending)| {
        (state.name.clone(), json!({ "rest": ending.rest, "within": ending.within, "offset": ending.offset }))
    });
    let failure = proof.failure.as_ref().map(|failure| {
        let (start, fault) = (&failure.start, failure.fault.to_string());
        json!({ "state": start.state, "reference": start.reference, "parameter": start.parameter, "fault": fault })
    });
    let smaller = proof.smaller.as_ref().map(|smaller| {
        let ranges = smaller.ranges.iter().map(|(name, range)| (name.clone(), json!([range.low, range.high])));
        json!({ "scale": smaller.scale, "ranges": ranges.collect::<serde_json::Map<_, _>>() })
    });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "whole": proof.is_whole(),
        "share": proof.share,
        "share_is_sampled": proof.share_is_sampled,
        "smaller": smaller,
        "steps": proof.steps,
        "theorem": proof.theorem(),
        "left_out": proof.left_out,
        "endings": endings.collect::<serde_json::Map<_, _>>(),
        "obstacle": proof.obstacle.as_ref().map(ToString::to_string),
        "failure": failure,
        "cells": proof.cells,
        "forecast_seconds": proof.forecast,
    })
}
