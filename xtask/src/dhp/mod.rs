//! Lendaris and Shannon: every experiment of the chapter, and some that it only cites.

mod bench;
mod cited;
mod narendra;
mod pole_cart;
mod table;
mod trials;

use std::path::Path;

use anyhow::{Result, ensure};
pub use bench::bench;

/// Prints the table of claims, and writes it and Figs 9 to 21 into `out`.
pub fn reproduce(out: &Path) -> Result<()> {
    let mut rows = Vec::new();
    for experiment in [pole_cart::EXPERIMENTS, narendra::EXPERIMENTS, cited::EXPERIMENTS].concat() {
        for row in experiment(out)? {
            println!("{row}");
            rows.push(row);
        }
    }
    std::fs::write(out.join("dhp.md"), table::markdown(&rows))?;
    let missed: Vec<_> = rows.iter().filter(|row| !row.passes()).map(|row| row.name).collect();
    ensure!(missed.is_empty(), "criteria missed in {}", missed.join(", "));
    println!("Every criterion is met. The table and the figures are in {}.", out.display());
    Ok(())
}
