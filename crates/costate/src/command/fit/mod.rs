//! `costate fit`.

mod behaviour;
mod report;
mod rewrite;
mod table;

use std::path::{Path, PathBuf};

use costate::ProblemFile;
use costate::export::write_together;
use costate::fit::encode_model;
use costate::identify::{self, Column, Columns, Equations, FitOptions, Record, Sampling, TimeColumn};
use report::Report;

use super::logs::{ColumnArgs, name, positive};
use super::progress::Activity;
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
    /// The model's sample time, which a controller will share; and that of a log with no time column [default: the log's]
    #[arg(long, value_parser = positive)]
    dt: Option<f64>,
    /// Fit only linear models
    #[arg(long, conflicts_with = "equations")]
    linear: bool,
    /// The model's states, the outputs among them [default: found from the log]
    #[arg(long, value_name = "N", conflicts_with = "equations")]
    order: Option<usize>,
    /// The dead time in steps of the model, for all inputs or for each; -1 if the outputs answer within the input's own row [default: found from the log]
    #[arg(long, value_name = "N", value_delimiter = ',', allow_hyphen_values = true, conflicts_with = "equations")]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..))]
    delay: Vec<i32>,
    /// The outputs that wrap after a full turn, in radians or degrees [default: those that do so in the log]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = name, conflicts_with = "equations")]
    angles: Vec<String>,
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
        let activity = Activity::new("reading the logs");
        let (result, report) = match &self.equations {
            Some(problem) => self.fit_equations(problem, &activity)?,
            None => self.fit_model(&activity)?,
        };
        drop(activity);
        write_together(&[(&self.out, &result), (&self.report_path(), report.html().as_bytes())])?;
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

    fn fit_model(&self, activity: &Activity) -> Result<(Vec<u8>, Report), Stop> {
        // No model is kept under such a name, so a file that has it is the user's own.
        if self.out.extension().is_some_and(|end| end == "toml" || end == "csv") {
            self.refuse_to_replace([&self.out])?;
        }
        let required = self.inputs.iter().chain(&self.outputs).map(|name| Column::named(name)).collect();
        let columns = Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() };
        if let Some(name) = self.angles.iter().find(|name| !self.outputs.contains(name)) {
            return Err(Stop::Arguments(format!("`--angles` names `{name}`, which is none of the outputs")));
        }
        let (logs, sampling) =
            (self.columns.read(&self.logs, columns.clone(), self.dt)?, Sampling { dt: self.dt, time_unit: None });
        let record = Record::with_angles(&logs, [&self.inputs, &self.outputs], sampling, &self.angles)?;
        let unwrapped = |(name, turn): &(&String, &Option<_>)| self.angles.contains(name) && turn.is_none();
        if let Some((name, _)) = self.outputs.iter().zip(&record.turns).find(unwrapped) {
            let remedy = "give it in radians or degrees; one that counts on past a turn needs no `--angles`";
            return Err(Stop::Arguments(format!("`{name}` does not stay within one turn; {remedy}")));
        }
        let time_header = Some(logs[0].time_header.clone()).filter(|header| !header.is_empty());
        drop(logs);
        activity.aside(|| announce(&record.repairs));
        let mut fit =
            identify::fit_observed(&record, &self.options(), &|progress| activity.doing(progress.to_string()))?;
        // A later log may head its columns as this one did, or with the variables' own names.
        fit.model.time_header = time_header;
        let chosen = self.columns.apply(columns)?.required;
        for (own, given) in fit.model.inputs.iter_mut().chain(&mut fit.model.outputs).zip(chosen) {
            own.headers.splice(0..0, given.headers.into_iter().filter(|header| *header != given.name));
        }
        Ok((encode_model(&fit.model), Report::of_model(&fit, &record)))
    }

    fn options(&self) -> FitOptions {
        let delays = if self.delay.len() == 1 { self.delay.repeat(self.inputs.len()) } else { self.delay.clone() };
        let delays = (!delays.is_empty()).then(|| delays.into_iter().map(|delay| delay as isize).collect());
        FitOptions { linear: self.linear, order: self.order, delays }
    }

    fn fit_equations(&self, path: &Path, activity: &Activity) -> Result<(Vec<u8>, Report), Stop> {
        let file = ProblemFile::open(path)?;
        let tables: Vec<_> = file.table_files()?.iter().map(|(_, name)| file.beside(name)).collect();
        self.refuse_to_replace(&tables)?;
        let (equations, logs) = self.columns.read_for(&file, &self.logs, self.dt)?;
        if self.dt.is_some() && logs.iter().all(|log| !log.time_header.is_empty()) {
            return Err(Stop::Arguments(
                "with `--equations`, `--dt` is only for a log without a time column".to_owned(),
            ));
        }
        let observe = |progress: identify::Progress| activity.doing(progress.to_string());
        let estimation = Equations(&equations.problem).estimate_observed(
            &logs,
            &self.estimate,
            Some(&equations.delays),
            &observe,
        )?;
        activity.aside(|| announce(&estimation.repairs));
        let edits = [rewrite::estimates(&equations, &estimation.parameters)?, rewrite::table_paths(&file, &self.out)?];
        Ok((rewrite::apply(file.text(), edits.concat()).into_bytes(), Report::of_estimation(&estimation)))
    }
}
