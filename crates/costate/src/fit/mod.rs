//! The `fit` and `predict` commands, and the model file.

mod arguments;
mod error;
mod predict;
mod report;
mod rewrite;

use std::path::{Path, PathBuf};

pub use arguments::{ColumnArgs, FitArgs, PredictArgs};
use costate_equations::ProblemFile;
use costate_export::{Container, write_atomically};
use costate_identify::{Column, Columns, Equations, Log, Model, Record, Repair, Sampling, TimeColumn};
use costate_plants::learned::FittedPlant;
pub use error::Error;
pub use predict::run_predict;
use report::Report;

/// The framing of a model file.
const MODEL: Container = Container { holds: "model", magic: *b"COSTATE\x02", version: 1 };

/// Opens a model file.
pub fn load_model(path: &Path) -> Result<Model, Error> {
    Ok(MODEL.load(path, Model::is_sound)?)
}

/// Writes a model file, whole or not at all.
pub fn save_model(path: &Path, model: &Model) -> Result<(), Error> {
    Ok(MODEL.save(path, model)?)
}

/// Opens a model file for a problem with `model = "..."`.
pub fn load_plant(path: &Path) -> Result<FittedPlant, Error> {
    Ok(load_model(path)?.fitted_plant())
}

/// Fits a model or a problem's parameters, writes the result and its report, and prints a summary.
pub fn run_fit(args: &FitArgs) -> Result<(), Error> {
    let mut report_path = args.out.clone().into_os_string();
    report_path.push(".html");
    let report_path = PathBuf::from(report_path);
    for log in &args.logs {
        let is_log =
            |path: &Path| path.canonicalize().is_ok_and(|path| log.canonicalize().is_ok_and(|log| log == path));
        if is_log(&args.out) || is_log(&report_path) {
            return Err(Error::WouldOverwrite(log.clone()));
        }
    }
    let report = match &args.equations {
        Some(problem) => fit_equations(args, problem)?,
        None => fit_model(args)?,
    };
    write_atomically(&report_path, report.html().as_bytes())?;
    let wrote = format!("Wrote {} and {}.\n", args.out.display(), report_path.display());
    predict::print(|out| out.write_all((report.text() + &wrote).as_bytes()))
}

fn fit_model(args: &FitArgs) -> Result<Report, Error> {
    if args.out.is_file() && matches!(args.out.extension().and_then(|end| end.to_str()), Some("toml" | "csv")) {
        return Err(Error::WouldOverwrite(args.out.clone()));
    }
    let required = args.inputs.iter().chain(&args.outputs).map(|name| Column::named(name)).collect();
    let columns = args.columns.apply(Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() })?;
    let logs = read_logs(&args.logs, &columns)?;
    let record = Record::new(&logs, &args.inputs, &args.outputs, Sampling { dt: args.dt, time_unit: None })?;
    let time_header = logs[0].time_header.clone();
    drop(logs);
    announce(&record.repairs);
    let mut fit = costate_identify::fit(&record)?;
    // A later log may head its columns as this one did, or with the variables' own names.
    fit.model.time_header = Some(time_header);
    for (own, given) in fit.model.inputs.iter_mut().chain(&mut fit.model.outputs).zip(columns.required) {
        own.headers.splice(0..0, given.headers.into_iter().filter(|header| *header != given.name));
    }
    save_model(&args.out, &fit.model)?;
    Ok(Report::of_model(&fit, &record))
}

fn fit_equations(args: &FitArgs, path: &Path) -> Result<Report, Error> {
    let file = ProblemFile::open(path)?;
    let (equations, logs) = read_for_equations(&file, &args.logs, &args.columns)?;
    let estimation = Equations(&equations.problem).estimate(&logs, &args.estimate)?;
    announce(&estimation.repairs);
    write_atomically(&args.out, rewrite::with_estimates(file.text(), &equations, &estimation.parameters)?.as_bytes())?;
    Ok(Report::of_estimation(&estimation))
}

/// A problem's equations and the logs with their columns. The problem names the columns, and a log may give its `dt`.
fn read_for_equations(
    file: &ProblemFile,
    paths: &[PathBuf],
    choices: &ColumnArgs,
) -> Result<(costate_equations::Equations, Vec<Log>), Error> {
    let logs = read_logs(paths, &choices.apply(Equations(&file.equations(1.0)?.problem).columns())?)?;
    Ok((file.equations(Equations::default_dt(&logs[0])?)?, logs))
}

fn read_logs(paths: &[PathBuf], columns: &Columns) -> Result<Vec<Log>, Error> {
    if paths.is_empty() {
        return Err(Error::NoLog);
    }
    paths.iter().map(|path| Ok(Log::read(path, columns)?)).collect()
}

fn announce(repairs: &[Repair]) {
    repairs.iter().for_each(|repair| eprintln!("note: {repair}"));
}
