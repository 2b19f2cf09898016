//! Times each feature through the command, the library and the exported C, on all cores.

mod inputs;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use costate::identify::{Column, Columns, Log, Record, Sampling, TimeColumn};
use costate::{Options, ProblemFile};
use wait4::Wait4;

use crate::embedded::step_nanoseconds;

/// Each figure is the median over this many seeds.
const SEEDS: u64 = 3;
const LOG_ROWS: [usize; 2] = [1_000, 10_000];

/// The release build of the command, and a folder for it to work in.
struct Desk {
    binary: PathBuf,
    folder: tempfile::TempDir,
}

impl Desk {
    fn new() -> Result<Self> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--release", "--package", "costate"]).current_dir(crate::root());
        ensure!(cargo.status()?.success(), "the command does not build");
        Ok(Self { binary: std::env::current_exe()?.with_file_name("costate"), folder: tempfile::tempdir()? })
    }

    /// The wall time of a command that must succeed, and its peak memory in megabytes.
    fn time(&self, words: &str) -> Result<[f64; 2]> {
        let (mut command, began) = (Command::new(&self.binary), Instant::now());
        let used =
            command.args(words.split_whitespace()).current_dir(&self.folder).stdout(Stdio::null()).spawn()?.wait4()?;
        ensure!(used.status.success(), "`costate {words}` failed");
        Ok([began.elapsed().as_secs_f64(), used.rusage.maxrss as f64 / 1e6])
    }
}

fn medians<const N: usize>(measure: impl Fn(u64) -> Result<[f64; N]>) -> Result<[f64; N]> {
    let mut runs = (0..SEEDS).map(measure).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| {
        runs.sort_by(|a, b| a[index].total_cmp(&b[index]));
        runs[runs.len() / 2][index]
    }))
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let began = Instant::now();
    Ok((work()?, began.elapsed().as_secs_f64()))
}

/// Prints two Markdown tables: training, and fitting.
pub fn run() -> Result<()> {
    let (desk, jobs) = (Desk::new()?, inputs::jobs()?);
    // A child's peak memory counts its parent's, so all commands run before the library makes this process grow.
    let train = |job: &inputs::Job| {
        std::fs::write(desk.folder.path().join("job.toml"), &job.text)?;
        let flag = if job.adaptive { "--adaptive" } else { "" };
        medians(|seed| desk.time(&format!("train job.toml --out out --seed {seed} {flag}")))
    };
    let fit = |rows: &usize| {
        std::fs::write(desk.folder.path().join(format!("{rows}.csv")), inputs::log(*rows)?)?;
        let fit = desk.time(&format!("fit {rows}.csv --time time --inputs valve --outputs level --out plant.model"))?;
        Ok([fit, desk.time(&format!("predict plant.model {rows}.csv --warmup 5"))?])
    };
    let trainings = jobs.iter().map(train).collect::<Result<Vec<_>>>()?;
    let fits = LOG_ROWS.iter().map(fit).collect::<Result<Vec<_>>>()?;

    println!("| Problem | Command, s | Peak, MB | Library: training, s | Library: verdict, s | C step, µs |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (job, [wall, memory]) in jobs.iter().zip(trainings) {
        let options = Options { adaptive: job.adaptive, ..Options::default() };
        let (trained, training) =
            timed(|| Ok(costate::train(&ProblemFile::from_text("job.toml", &job.text).problem()?, &options)?))?;
        let (checked, verdict) = timed(|| Ok(trained.check()?))?;
        let step = step_nanoseconds(&checked.trained.controller)? / 1e3;
        println!("| {} | {wall:.2} | {memory:.0} | {training:.3} | {verdict:.3} | {step:.2} |", job.name);
    }
    println!("\n| Log rows | `fit`, s | Peak, MB | Library: fit, s | `predict`, s |\n|--:|--:|--:|--:|--:|");
    for (rows, [[wall, memory], [prediction, _]]) in LOG_ROWS.iter().zip(fits) {
        let ((), library) = timed(|| fit_in_process(&desk.folder.path().join(format!("{rows}.csv"))))?;
        println!("| {rows} | {wall:.2} | {memory:.0} | {library:.2} | {prediction:.3} |");
    }
    Ok(())
}

/// Prints a Markdown table of the whole command on each problem in `xtask/data/heavy`.
pub fn heavy() -> Result<()> {
    let (desk, entries) = (Desk::new()?, std::fs::read_dir(crate::root().join("xtask/data/heavy"))?);
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    println!("| Problem | Command, s | Peak, MB |\n|---|--:|--:|");
    for path in paths {
        std::fs::copy(&path, desk.folder.path().join("job.toml"))?;
        let [wall, memory] = medians(|seed| desk.time(&format!("train job.toml --out out --seed {seed}")))?;
        println!("| {} | {wall:.1} | {memory:.0} |", path.file_stem().unwrap_or_default().display());
    }
    Ok(())
}

fn fit_in_process(path: &Path) -> Result<()> {
    let required = ["valve", "level"].map(Column::named).into();
    let log = Log::read(path, &Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() })?;
    let record =
        Record::new(&[log], &["valve".to_owned()], &["level".to_owned()], Sampling { dt: None, time_unit: None })?;
    costate::identify::fit(&record)?;
    Ok(())
}
