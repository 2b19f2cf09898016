//! Herzallah and Kárný: Section 5, ten claims about the method, and the noisy example problems.

mod examples;
mod linear;
mod nonlinear;
#[path = "../../../crates/costate-fpd/tests/design/reference.rs"]
mod reference;
mod row;
mod section5;

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use row::Row;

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
