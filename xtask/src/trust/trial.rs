//! One generated problem, from its file to whether its verdict was true.

use std::path::Path;

use anyhow::{Context, Result};
use costate::controllers::observer;
use costate::export::{File, write_all};
use costate::{Format, Options, ProblemFile, Trained};

use super::generator::{family, generate};
use super::{problem_file, simulation};

/// What became of a problem. The texts give the cause.
#[derive(Debug)]
pub enum Outcome {
    /// It passed its verdict and the simulation.
    Passed,
    /// It failed its verdict, and so does the clipped LQR.
    Failed,
    /// It was not trained.
    Refused(String),
    /// It passed its verdict, and its C failed the simulation.
    FalsePass(String),
    /// It failed its verdict, which the clipped LQR passes.
    FalseFail(String),
}

/// Trains the problem of this number as `costate train` does, and tests the verdict.
///
/// Its file, its verdict and its C go to a folder of its own in `keep`.
pub fn try_plant(number: u64, keep: Option<&Path>) -> Result<Outcome> {
    let plant = generate(number);
    let text = problem_file::text(&plant);
    let keep = |name: &str, files: &[File]| {
        let folder = keep.map(|keep| keep.join(format!("{number}-{}", family(number).name)).join(name));
        folder.map_or(Ok(()), |folder| write_all(folder, files))
    };
    keep("", &[File::new("problem.toml", text.as_str())])?;
    let problem = ProblemFile::from_text("problem.toml", &text).problem().context("the generator wrote a bad file")?;
    let checked = match costate::solve(&problem, &Options::default()) {
        Ok(checked) => checked,
        Err(refusal) => return Ok(Outcome::Refused(refusal.to_string())),
    };
    keep("", &[File::new("verdict.txt", checked.verdict.to_string())])?;
    if checked.verdict.passed() {
        let files = checked.export(Format::C, "controller")?;
        keep("c", &files)?;
        let finding = simulation::simulate(&plant, &files, number)?;
        Ok(finding.map_or(Outcome::Passed, |finding| Outcome::FalsePass(finding.to_string())))
    } else if lqr_passes(checked.trained)? {
        Ok(Outcome::FalseFail(
            checked.verdict.causes().into_iter().next().unwrap_or_else(|| checked.verdict.headline()),
        ))
    } else {
        Ok(Outcome::Failed)
    }
}

/// Whether the verdict passes the clipped LQR in place of the trained law, behind the same estimator.
fn lqr_passes(mut trained: Trained) -> Result<bool> {
    trained.controller = observer::complete(&trained.design, &trained.design.linear_law())?;
    Ok(trained.check()?.verdict.passed())
}
