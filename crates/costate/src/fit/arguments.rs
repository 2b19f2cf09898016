//! What `fit` and `predict` are given.

use std::path::PathBuf;

use costate_identify::{Column, Columns, TimeColumn};

use super::Error;

/// The arguments of `costate fit`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct FitArgs {
    /// CSV files, each a run of the same plant
    #[arg(required = true, value_name = "LOG")]
    pub logs: Vec<PathBuf>,
    /// What drives the plant
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = name)]
    #[arg(required_unless_present = "equations", conflicts_with = "equations")]
    pub inputs: Vec<String>,
    /// What is measured
    #[arg(long, value_name = "C,D", value_delimiter = ',', value_parser = name)]
    #[arg(required_unless_present = "equations", conflicts_with = "equations")]
    pub outputs: Vec<String>,
    /// The model's sample time, which a controller will share [default: the log's]
    #[arg(long, value_parser = positive, conflicts_with = "equations")]
    pub dt: Option<f64>,
    /// Estimate parameters of this problem file, in place of fitting a model without equations
    #[arg(long, value_name = "PROBLEM", requires = "estimate")]
    pub equations: Option<PathBuf>,
    /// The parameters to estimate
    #[arg(long, value_name = "P,Q", value_delimiter = ',', value_parser = name, requires = "equations")]
    pub estimate: Vec<String>,
    /// Which column is which.
    #[command(flatten)]
    pub columns: ColumnArgs,
    /// The model, or the problem file with its estimates; the report goes to FILE.html
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

/// The arguments of `costate predict`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PredictArgs {
    /// A fitted model, or a problem file
    #[arg(value_name = "MODEL_OR_PROBLEM")]
    pub model: PathBuf,
    /// A CSV file with the inputs
    pub log: PathBuf,
    /// Read the outputs of this many first rows, to find the starting state
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub warmup: usize,
    /// Which column is which.
    #[command(flatten)]
    pub columns: ColumnArgs,
}

/// The options that match a log's columns to variables.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ColumnArgs {
    /// The column with the time [default: one with a usual name, such as `time` or `t`]
    #[arg(long, value_name = "COLUMN", value_parser = name)]
    pub time: Option<String>,
    /// Read the variable NAME from the column HEADER; repeat it for other variables, or other logs' headers
    #[arg(long = "column", value_name = "NAME=HEADER", value_parser = pair)]
    pub headers: Vec<(String, String)>,
}

impl ColumnArgs {
    /// The columns with the user's choices. A column that is chosen must be there.
    pub(super) fn apply(&self, Columns { time, required, optional }: Columns) -> Result<Columns, Error> {
        let time_name = self.time.as_deref().unwrap_or("time");
        let mut known: Vec<String> = required.iter().chain(&optional).map(|column| column.name.clone()).collect();
        if let Some(index) = (0..known.len()).find(|&index| known[..index].contains(&known[index])) {
            return Err(costate_identify::FitError::ListedTwice(known.swap_remove(index)).into());
        }
        if let Some((name, _)) = self.headers.iter().find(|(name, _)| name != time_name && !known.contains(name)) {
            return Err(Error::UnknownVariable { name: name.clone(), known });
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

fn name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a name is missing")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (variable, header) = text.split_once('=').ok_or("write NAME=HEADER")?;
    Ok((name(variable)?, name(header)?))
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_normal() && *value > 0.0).ok_or("it must be a positive number")
}
