//! How `fit` and `predict` find their columns in a log.

use std::path::PathBuf;

use costate::ProblemFile;
use costate::identify::{Column, Columns, Equations, FitError, Log, TimeColumn};

use super::Stop;

/// The options that match a log's columns to variables.
#[derive(Debug, clap::Args)]
pub struct ColumnArgs {
    /// The column with the time, by its header or its number [default: one with a usual name, such as `time` or `t`]
    #[arg(long, value_name = "COLUMN", value_parser = name)]
    time: Option<String>,
    /// Read the variable NAME from the column HEADER, or from that of this number; repeat it for other variables, or other logs' headers
    #[arg(long = "column", value_name = "NAME=HEADER", value_parser = pair)]
    headers: Vec<(String, String)>,
}

impl ColumnArgs {
    /// The logs, with these columns as the user has chosen them. Given `dt`, a log may lack a column for the time.
    pub fn read(&self, paths: &[PathBuf], columns: Columns, dt: Option<f64>) -> Result<Vec<Log>, Stop> {
        let columns = self.apply(columns)?;
        paths.iter().map(|path| Ok(Log::read_or_count(path, &columns, dt)?)).collect()
    }

    /// A problem's equations, and at least one log. The problem names the columns, and the first log may give its `dt`.
    pub fn read_for(
        &self,
        file: &ProblemFile,
        paths: &[PathBuf],
        dt: Option<f64>,
    ) -> Result<(costate::equations::Equations, Vec<Log>), Stop> {
        let logs = self.read(paths, Equations(&file.equations(1.0)?.problem).columns(), dt)?;
        Ok((file.equations(Equations::default_dt(&logs[0])?)?, logs))
    }

    /// The columns with the user's choices. A column that is chosen must be there.
    pub fn apply(&self, Columns { time, required, optional }: Columns) -> Result<Columns, Stop> {
        let time_name = self.time.as_deref().unwrap_or("time");
        let mut known: Vec<String> = required.iter().chain(&optional).map(|column| column.name.clone()).collect();
        if let Some(index) = (0..known.len()).find(|&index| known[..index].contains(&known[index])) {
            return Err(FitError::ListedTwice(known.swap_remove(index)).into());
        }
        if let Some((name, _)) = self.headers.iter().find(|(name, _)| name != time_name && !known.contains(name)) {
            let known = known.join(", ");
            return Err(Stop::Arguments(format!("`--column` names `{name}`, which is none of the variables: {known}")));
        }
        let is_chosen = |name: &str| self.headers.iter().any(|(own, _)| own == name);
        let chosen = |column: Column| {
            let headers =
                self.headers.iter().filter(|(name, _)| *name == column.name).map(|(_, header)| header.clone());
            if is_chosen(&column.name) { Column { headers: headers.collect(), ..column } } else { column }
        };
        let (more, optional): (Vec<_>, Vec<_>) = optional.into_iter().partition(|column| is_chosen(&column.name));
        let named = self.time.is_some() || (is_chosen(time_name) && !known.iter().any(|name| name == time_name));
        let time = if named { TimeColumn::Named(chosen(Column::named(time_name))) } else { time };
        Ok(Columns { time, required: required.into_iter().chain(more).map(chosen).collect(), optional })
    }
}

pub fn name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a name is missing")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (variable, header) = text.split_once('=').ok_or("write NAME=HEADER")?;
    Ok((name(variable)?, name(header)?))
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_normal() && *value > 0.0).ok_or("it must be a positive number")
}
