//! `costate predict`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::slice;

use costate::ProblemFile;
use costate::export::{Fault, LoadError};
use costate::fit::load_model;
use costate::identify::{Equations, Log, Prediction, WARMUP};

use super::logs::{ColumnArgs, positive};
use super::progress::Activity;
use super::{Stop, announce, csv_header};

/// Run a model or a problem's equations on a log's inputs, and print the outputs as CSV
#[derive(Debug, clap::Args)]
pub struct Predict {
    /// A fitted model, or a problem file
    #[arg(value_name = "MODEL_OR_PROBLEM")]
    model: PathBuf,
    /// A CSV file with the inputs
    log: PathBuf,
    /// Read the outputs of this many first rows, to find the starting state
    #[arg(long, value_name = "N", default_value_t = WARMUP)]
    warmup: usize,
    /// The time from one row to the next, if the log has no column for the time
    #[arg(long, value_parser = positive)]
    dt: Option<f64>,
    #[command(flatten)]
    columns: ColumnArgs,
}

impl Predict {
    pub fn run(self) -> Result<(), Stop> {
        let (prediction, log) = self.predict()?;
        announce(&prediction.repairs);
        print(&prediction, &log.time).map_err(Stop::Output)
    }

    fn predict(&self) -> Result<(Prediction, Log), Stop> {
        let _activity = Activity::new("predicting");
        let paths = slice::from_ref(&self.log);
        let model = match load_model(&self.model) {
            Err(LoadError::Unusable { fault: Fault::Foreign, .. }) => {
                let file = ProblemFile::open(&self.model)?;
                let Some(path) = file.model_path()? else {
                    let (equations, mut logs) = self.columns.read_for(&file, paths, self.dt)?;
                    return Ok((Equations(&equations.problem).predict(&logs[0], self.warmup)?, logs.swap_remove(0)));
                };
                load_model(&path)?
            }
            loaded => loaded?,
        };
        let log = self
            .columns
            .read(paths, model.columns(), self.dt.or(model.time_header.is_none().then_some(model.dt)))?
            .swap_remove(0);
        Ok((model.predict(&log, self.warmup)?, log))
    }
}

fn print(prediction: &Prediction, time: &[f64]) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(csv_header(&prediction.names))?;
    let mut out = io::BufWriter::new(super::console::output());
    out.write_all(&header.into_inner().map_err(csv::IntoInnerError::into_error)?)?;
    for (row, time) in time.iter().enumerate() {
        write!(out, "{time:?}")?;
        prediction.outputs.row(row).iter().try_for_each(|value| write!(out, ",{value:?}"))?;
        writeln!(out)?;
    }
    out.flush()
}
