//! `costate fit`.

mod report;
mod rewrite;

use std::path::{Path, PathBuf};

use costate::ProblemFile;
use costate::export::write_atomically;
use costate::fit::save_model;
use costate::identify::{self, Column, Columns, Equations, Record, Sampling, TimeColumn};
use report::Report;

use super::logs::{ColumnArgs, name};
use super::{Stop, announce, say};

/// Fit a model, or the parameters of your own equations, to measured logs
#[derive(Debug, clap::Args)]
pub struct Fit {
    /// CSV files, each a run of the same plant
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// What drives the plant
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = name)]
    #[arg(required_unless_present = "equations", conflicts_with = "equations")]
    inputs: Vec<String>,
    /// What is measured
    #[arg(long, value_name = "C,D", value_delimiter = ',', value_parser = name)]
    #[arg(required_unless_present = "equations", conflicts_with = "equations")]
    outputs: Vec<String>,
    /// The model's sample time, which a controller will share [default: the log's]
    #[arg(long, value_parser = positive, conflicts_with = "equations")]
    dt: Option<f64>,
    /// Estimate parameters of this problem file, in place of fitting a model without equations
    #[arg(long, value_name = "PROBLEM", requires = "estimate")]
    equations: Option<PathBuf>,
    /// The parameters to estimate
    #[arg(long, value_name = "P,Q", value_delimiter = ',', value_parser = name, requires = "equations")]
    estimate: Vec<String>,
    #[command(flatten)]
    columns: ColumnArgs,
    /// The model, or the problem file with its estimates; the report goes to FILE.html
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Fit {
    pub fn run(self) -> Result<(), Stop> {
        self.refuse_to_replace(&self.logs)?;
        let report = match &self.equations {
            Some(problem) => self.fit_equations(problem)?,
            None => self.fit_model()?,
        };
        write_atomically(self.report_path(), report.html())?;
        say(format_args!("{}Wrote {} and {}.", report.text(), self.out.display(), self.report_path().display()))
    }

    fn report_path(&self) -> PathBuf {
        let mut path = self.out.clone().into_os_string();
        path.push(".html");
        path.into()
    }

    /// Refuses to write the result or its report over any of these files.
    fn refuse_to_replace<'a>(&self, kept: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Stop> {
        let written: Vec<_> =
            [&self.out, &self.report_path()].into_iter().flat_map(|path| path.canonicalize()).collect();
        match kept.into_iter().find(|path| path.canonicalize().is_ok_and(|path| written.contains(&path))) {
            Some(path) => {
                Err(Stop::Arguments(format!("the result would replace {}; choose another `--out`", path.display())))
            }
            None => Ok(()),
        }
    }

    fn fit_model(&self) -> Result<Report, Stop> {
        // No model is kept under such a name, so a file that has it is the user's own.
        if self.out.extension().is_some_and(|end| end == "toml" || end == "csv") {
            self.refuse_to_replace([&self.out])?;
        }
        let required = self.inputs.iter().chain(&self.outputs).map(|name| Column::named(name)).collect();
        let columns = Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() };
        let logs = self.columns.read(&self.logs, columns.clone())?;
        let record = Record::new(&logs, &self.inputs, &self.outputs, Sampling { dt: self.dt, time_unit: None })?;
        let time_header = logs[0].time_header.clone();
        drop(logs);
        announce(&record.repairs);
        let mut fit = identify::fit(&record)?;
        // A later log may head its columns as this one did, or with the variables' own names.
        fit.model.time_header = Some(time_header);
        let chosen = self.columns.apply(columns)?.required;
        for (own, given) in fit.model.inputs.iter_mut().chain(&mut fit.model.outputs).zip(chosen) {
            own.headers.splice(0..0, given.headers.into_iter().filter(|header| *header != given.name));
        }
        save_model(&self.out, &fit.model)?;
        Ok(Report::of_model(&fit, &record))
    }

    fn fit_equations(&self, path: &Path) -> Result<Report, Stop> {
        let file = ProblemFile::open(path)?;
        let tables: Vec<_> = file.table_files()?.iter().map(|(_, name)| file.beside(name)).collect();
        self.refuse_to_replace(&tables)?;
        let (equations, logs) = self.columns.read_for(&file, &self.logs)?;
        let estimation = Equations(&equations.problem).estimate(&logs, &self.estimate)?;
        announce(&estimation.repairs);
        let edits = [rewrite::estimates(&equations, &estimation.parameters)?, rewrite::table_paths(&file, &self.out)?];
        write_atomically(&self.out, rewrite::apply(file.text(), edits.concat()))?;
        Ok(Report::of_estimation(&estimation))
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_normal() && *value > 0.0).ok_or("it must be a positive number")
}
