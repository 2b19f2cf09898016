//! Trained examples on emulated chips: their commands, flash, RAM and instructions.

mod measure;

use anyhow::{Context, Result, ensure};
use costate::export::Footprint;
use costate::{Controller, Example, Options, ProblemFile};

pub use self::measure::step_nanoseconds;
use self::measure::{ATMEGA328P, CORTEX_M0, CORTEX_M4F, Chip, Measured};

/// A motor's current loop, with a delay, a limit on the length of its voltage vector, and `offset_free`.
const CIRCLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/costate/tests/trust/circle.toml");
/// The factor within which the summary's estimates of flash and RAM must be; or else the bytes by which they may be too
/// high, since a short step keeps its values in registers.
const ESTIMATES: f64 = 2.0;
const REGISTERS: u64 = 200;

/// A problem, the options of `train`, and for each chip what its controller must stay under: bytes of flash and of
/// RAM, and instructions or cycles in a step.
type Case = (&'static str, Options, &'static [(Chip, [u64; 3])]);

const FULL: Options = Options { seed: 0, effort: 1.0, adaptive: false, within: None, fixed: false };
const SMALL: Options = Options { within: Some(0.5), ..FULL };
const FIXED: Options = Options { fixed: true, ..SMALL };

/// Between them: plain feedback, angles, references, a delay, estimators, a limit filter and a larger network.
const CASES: &[Case] = &[
    ("polecart", FULL, &[(CORTEX_M4F, [16_000, 1_000, 4_000]), (ATMEGA328P, [28_000, 1_000, 400_000])]),
    ("polecart", SMALL, &[(CORTEX_M4F, [4_000, 300, 450]), (CORTEX_M0, [8_000, 300, 30_000])]),
    // 8,000 cycles are half a millisecond on an Arduino Uno.
    ("polecart", FIXED, &[(CORTEX_M0, [4_000, 300, 2_000]), (ATMEGA328P, [8_000, 300, 8_000])]),
    ("polecart", Options { adaptive: true, ..FULL }, &[(CORTEX_M4F, [128_000, 64_000, 40_000])]),
    ("pendulum", FULL, &[(CORTEX_M4F, [32_000, 2_000, 8_000])]),
    ("pendulum", SMALL, &[(CORTEX_M4F, [32_000, 2_000, 3_000])]),
    ("pendulum", FIXED, &[(CORTEX_M0, [32_000, 2_000, 12_000])]),
    ("tanks", FULL, &[(CORTEX_M4F, [32_000, 2_000, 12_000])]),
    ("tanks", SMALL, &[(CORTEX_M4F, [8_000, 500, 1_000])]),
    ("tanks", FIXED, &[(CORTEX_M0, [12_000, 500, 5_000]), (ATMEGA328P, [24_000, 500, 24_000])]),
    ("late_lift", FULL, &[(CORTEX_M4F, [32_000, 2_000, 1_000])]),
    ("balancer", FULL, &[(CORTEX_M4F, [32_000, 2_000, 8_000])]),
    ("quadrotor", FULL, &[(CORTEX_M4F, [32_000, 2_000, 12_000])]),
    ("quadrotor", SMALL, &[(CORTEX_M4F, [16_000, 1_000, 3_500])]),
    ("circle", Options { within: Some(1.0), ..FULL }, &[(CORTEX_M4F, [16_000, 1_000, 2_000])]),
    ("circle", Options { within: Some(1.0), ..FIXED }, &[(CORTEX_M0, [32_000, 1_000, 12_000])]),
];

/// Prints a row for each case and chip, and fails if one gives a wrong command, or is too large or too slow.
pub fn run() -> Result<()> {
    println!("| Problem | Options | Chip | Operations | Flash, bytes | RAM, bytes | A step takes |");
    println!("|---|---|---|--:|--:|--:|--:|");
    let mut failures = Vec::new();
    for &(name, options, chips) in CASES {
        let within = options.within.map(|share| format!("`--within {share}`"));
        let switches = [(options.fixed, "`--fixed`"), (options.adaptive, "`--adaptive`")];
        let switches = switches.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
        let label = format!("`{name}` | {}", within.into_iter().chain(switches).collect::<Vec<_>>().join(" "));
        let controller = trained(name, &options).with_context(|| label.clone())?;
        for (chip, budgets) in chips {
            let outcome = row(&label, &controller, chip, *budgets);
            failures.extend(outcome.err().map(|why| format!("{label} | {}: {why:#}", chip.name)));
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    println!("\nEvery controller matched its test vectors.");
    Ok(())
}

fn trained(name: &str, options: &Options) -> Result<Controller> {
    let file = Example::named(name).map_or_else(|| ProblemFile::open(CIRCLE), |example| Ok(example.file()))?;
    if options.within.is_none() {
        return Ok(costate::train(&file.problem()?, options)?.controller);
    }
    let checked = costate::solve(&file.problem()?, options)?;
    ensure!(checked.verdict.passed(), "the controller failed its verdict");
    Ok(checked.trained.controller)
}

fn row(label: &str, controller: &Controller, chip: &Chip, budgets: [u64; 3]) -> Result<()> {
    let (Measured { flash, ram, step }, told) = (chip.measure(controller)?, Footprint::of(controller));
    println!("| {label} | {} | {} | {flash} | {ram} | {step} {} |", chip.name, told.operations, chip.counts);
    let figures = [(flash, "bytes of flash"), (ram, "bytes of RAM"), (step, chip.counts)];
    for ((found, what), budget) in figures.into_iter().zip(budgets) {
        ensure!(found < budget, "{found} {what} are not under {budget}");
    }
    if chip.name == if told.fixed { CORTEX_M0.name } else { CORTEX_M4F.name } {
        for ((found, what), estimate) in figures.into_iter().zip([told.flash, told.ram]) {
            let ratio = estimate as f64 / found as f64;
            let is_near =
                ratio.max(ratio.recip()) < ESTIMATES || (found..found + REGISTERS).contains(&(estimate as u64));
            ensure!(is_near, "the summary tells of {estimate} {what}, not {found}");
        }
    }
    Ok(())
}
