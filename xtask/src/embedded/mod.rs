//! Trained examples on an emulated Cortex-M4F: their commands, flash, RAM and instructions.

mod measure;

use anyhow::{Context, Result, ensure};
use costate::{Example, Options};

use self::measure::Footprint;
pub use self::measure::step_nanoseconds;

/// An example problem, and the bytes that its controller must stay under.
struct Case {
    example: &'static str,
    adaptive: bool,
    flash: u64,
    ram: u64,
}

/// Between them: plain feedback, angles, references, a delay, an estimator, and a larger network.
const CASES: &[Case] = &[
    Case { example: "polecart", adaptive: false, flash: 16_000, ram: 1_000 },
    Case { example: "polecart", adaptive: true, flash: 128_000, ram: 64_000 },
    Case { example: "pendulum", adaptive: false, flash: 32_000, ram: 2_000 },
    Case { example: "tanks", adaptive: false, flash: 32_000, ram: 2_000 },
    Case { example: "late_lift", adaptive: false, flash: 32_000, ram: 2_000 },
    Case { example: "balancer", adaptive: false, flash: 32_000, ram: 2_000 },
    Case { example: "quadrotor", adaptive: false, flash: 32_000, ram: 2_000 },
];

/// Prints a row for each case, and fails if one gives a wrong command or is too large.
pub fn run() -> Result<()> {
    println!("| Controller | Flash, bytes | RAM, bytes | of which memory | stack | Instructions per step | ns here |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut failures = Vec::new();
    for case in CASES {
        let name = format!("`{}`{}", case.example, if case.adaptive { ", adaptive" } else { "" });
        failures.extend(case.run(&name).err().map(|why| format!("{name}: {why:#}")));
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    println!("\nEvery controller matched its test vectors on the Cortex-M4F.");
    Ok(())
}

impl Case {
    fn run(&self, name: &str) -> Result<()> {
        let problem = Example::named(self.example).context("there is no such example")?.file().problem()?;
        let controller =
            costate::train(&problem, &Options { adaptive: self.adaptive, ..Options::default() })?.controller;
        let footprint = Footprint::measure(&controller)?;
        let (Footprint { flash, memory, stack, instructions, .. }, ram) = (&footprint, footprint.ram());
        let here = step_nanoseconds(&controller)?;
        println!("| {name} | {flash} | {ram} | {memory} | {stack} | {instructions} | {here:.0} |");
        ensure!(*flash < self.flash, "{flash} bytes of flash are not under {}", self.flash);
        ensure!(ram < self.ram, "{ram} bytes of RAM are not under {}", self.ram);
        Ok(())
    }
}
