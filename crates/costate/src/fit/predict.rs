//! The `predict` command.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use costate_equations::ProblemFile;
use costate_identify::{Equations, Log, Prediction};

use super::{Error, PredictArgs, announce, load_model, read_for_equations};

/// Prints a free run over a log as CSV.
pub fn run_predict(args: &PredictArgs) -> Result<(), Error> {
    let by_model = |path: &Path| {
        let model = load_model(path)?;
        let log = Log::read(&args.log, &args.columns.apply(model.columns())?)?;
        Ok::<_, Error>((model.predict(&log, args.warmup)?, log))
    };
    let (prediction, log) = match by_model(&args.model) {
        Err(Error::Load(costate_export::LoadError::Unusable { fault: costate_export::Fault::Foreign, .. })) => {
            let file = ProblemFile::open(&args.model)?;
            if let Some(path) = file.model_path()? {
                by_model(&path)?
            } else {
                let (equations, mut logs) = read_for_equations(&file, std::slice::from_ref(&args.log), &args.columns)?;
                (Equations(&equations.problem).predict(&logs[0], args.warmup)?, logs.swap_remove(0))
            }
        }
        other => other?,
    };
    announce(&prediction.repairs);
    print(|out| write_csv(out, &prediction, &log.time))
}

fn write_csv(out: &mut dyn Write, prediction: &Prediction, time: &[f64]) -> io::Result<()> {
    // A spreadsheet would run a name that begins like a formula.
    let inert = |name: &String| if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.clone() };
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(["time".to_owned()].into_iter().chain(prediction.names.iter().map(inert)))?;
    out.write_all(&header.into_inner().map_err(csv::IntoInnerError::into_error)?)?;
    for (row, time) in time.iter().enumerate() {
        write!(out, "{time:?}")?;
        prediction.outputs.row(row).iter().try_for_each(|value| write!(out, ",{value:?}"))?;
        writeln!(out)?;
    }
    Ok(())
}

/// Writes to standard output. A reader that stops early, as `head` does, is no error.
pub(super) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::Print(error)),
        _ => Ok(()),
    }
}
