//! Problem files, read through the public API.

mod diagnostics;
mod expressions;
mod hardware;
mod keys;
mod model;
mod robustness;
mod tables;

use costate_equations::{Error, ProblemFile};
use costate_plants::Problem;
use proptest::test_runner::{Config, RngSeed};

/// A small sound problem, which tests edit and extend.
const CART: &str = r#"dt = 0.1
horizon = 50
cost = "x^2 + u^2"

[parameters]
mass = 2

[states]
x = { start = [-1, 1] }
speed = { start = [-2, 2] }

[controls]
u = { limits = [-3, 3] }

[derivatives]
x = "speed"
speed = "u/mass"
"#;

fn edited(old: &str, new: &str) -> String {
    assert!(CART.contains(old), "the cart has no `{old}`");
    CART.replacen(old, new, 1)
}

fn extended(more: &str) -> String {
    format!("{CART}{more}\n")
}

fn try_read(text: &str) -> Result<Problem, Error> {
    ProblemFile::from_text("cart.toml", text).problem()
}

#[track_caller]
fn read(text: &str) -> Problem {
    try_read(text).unwrap_or_else(|error| panic!("{error}"))
}

fn slopes(problem: &Problem, state: &[f64], control: &[f64], reference: &[f64]) -> Vec<f64> {
    problem.dynamics.equations.evaluate(&problem.point(state, control, reference))
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
