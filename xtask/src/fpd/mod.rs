//! Herzallah and Kárný: Section 5, ten claims about the method, and the noisy example problems.

mod examples;
mod linear;
mod nonlinear;
#[path = "../../../crates/costate-fpd/tests/design/reference.rs"]
mod reference;
mod section5;

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

/// One claim, what was found, and whether that meets the criterion.
struct Row {
    name: &'static str,
    claim: &'static str,
    found: String,
    criterion: &'static str,
    met: bool,
}

impl Row {
    /// For a claim that holds if the largest of some errors is below a limit.
    fn within(
        name: &'static str,
        claim: &'static str,
        (limit, criterion): (f64, &'static str),
        errors: &[f64],
    ) -> Self {
        let found = format!("largest of {}: {:.1e}", errors.len(), largest(errors));
        Self { name, claim, found, criterion, met: largest(errors) < limit }
    }

    fn verdict(&self) -> &'static str {
        if self.met { "met" } else { "MISSED" }
    }
}

/// The largest value. NaN counts as infinite.
fn largest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |top, value| if value.is_nan() { f64::INFINITY } else { value.max(top) })
}

/// Prints the table of claims, and writes it and the figures into `out`.
pub fn reproduce(out: &Path) -> Result<()> {
    let experiments: [&(dyn Fn() -> Result<Row> + Sync); 14] = [
        &linear::closed_form,
        &linear::riccati,
        &nonlinear::target,
        &linear::affine_critic,
        &|| section5::figure_2(out),
        &linear::unknown_model,
        &section5::covariances,
        &nonlinear::plain,
        &nonlinear::varying_noise,
        &|| nonlinear::mixture(out),
        &nonlinear::learned_noise,
        &linear::on_line,
        &|| examples::beats_closed_form("noisy_polecart"),
        &|| examples::beats_closed_form("noisy_birotor"),
    ];
    let rows = experiments.par_iter().map(|experiment| experiment()).collect::<Result<Vec<_>>>()?;
    let mut table = "| | Claim | Found | Criterion | |\n|---|---|---|---|---|\n".to_owned();
    for row @ Row { name, claim, found, criterion, .. } in &rows {
        println!("{name:4}{claim}\n    found      {found}\n    criterion  {criterion}: {}\n", row.verdict());
        table += &format!("| {name} | {claim} | {found} | {criterion} | {} |\n", row.verdict());
    }
    std::fs::write(out.join("fpd.md"), table)?;
    let missed: Vec<_> = rows.iter().filter(|row| !row.met).map(|row| row.claim).collect();
    ensure!(missed.is_empty(), "criteria missed: {}", missed.join("; "));
    println!("Every criterion is met. The table and the figures are in {}.", out.display());
    Ok(())
}
