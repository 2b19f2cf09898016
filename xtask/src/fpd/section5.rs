//! The paper's example: Fig. 2, the two schedules, and the three covariances.

use std::path::Path;

use anyhow::{Context, Result};
use costate_autodiff::random;
use costate_fpd::{AdaptiveCritic, Covariance, ForwardModel, NoiseModel, Normal, Rule, Schedule, Settings, Task};
use costate_plants::learned::Training;
use nalgebra::DVector;
use rayon::prelude::*;
use serde_json::Value::Null;

use super::reference::*;
use super::row::Row;
use crate::figure::{self, Mark, Panel};

const SEEDS: u64 = 20;
/// The paper does not say where it trains. The mean path reaches −3.
const STATES: (usize, f64) = (100, 4.0);
const STEPS: usize = 40;

fn learn_from(task: &Task, settings: &Settings, seed: u64) -> Result<AdaptiveCritic> {
    let settings = Settings { seed, rule: Some(Rule::product(&[3; 3])), ..settings.clone() };
    Ok(learn(task, scattered(STATES.0, 2, STATES.1, seed), &settings)?)
}

fn value_iteration() -> Settings {
    Settings { critic_units: 5, random_start: true, rounds: 60, tolerance: 1e-4, ..Settings::default() }
}

/// Whether the gain, and the costate along the mean path, are within 2 % of the exact ones.
fn has_converged(agent: &AdaptiveCritic) -> bool {
    let answer = case("section5").1;
    let path = matrix(&answer["mean_path"]).transpose();
    let found: Vec<f64> = path.as_slice().chunks(2).flat_map(|state| agent.costate(state)).collect();
    let exact = matrix(&answer["optimal"]["M"]) * path;
    error(&found, exact.as_slice()).max(matrix_error(&learned_law(agent, 2).gain, &answer["optimal"]["C"])) < 0.02
}

pub fn figure_2(out: &Path) -> Result<Row> {
    let task = linear(case("section5").0, &Null).task()?;
    let converged = |task: &Task, settings: &Settings| -> Vec<u64> {
        let converges = |&seed: &u64| learn_from(task, settings, seed).is_ok_and(|agent| has_converged(&agent));
        (0..SEEDS).into_par_iter().filter(converges).collect()
    };
    let (paper, default) = (converged(&task, &Settings::paper()), converged(&task, &value_iteration()));

    // The figure follows the paper all the way: a linear model with diagonal noise, fitted to data.
    let model = ForwardModel::fit(&record(&task, [2, 1], 2_000, 2.0, 0), &Training::default(), &NoiseModel::Diagonal)?;
    let model = model.resting_at(&[0.0; 2], &[0.0]);
    let learned = task.with_plant(|state, control| model.density(state, control))?;
    let seed = *paper.first().context("the paper's schedule converged for no seed")?;
    let shares = format!(
        "the paper's schedule converges for {} of {SEEDS} seeds, the default for {}",
        paper.len(),
        default.len()
    );
    draw(&out.join("fpd_fig2.svg"), &task, &learn_from(&learned, &Settings::paper(), seed)?, &shares)?;
    Ok(Row {
        name: "5",
        claim: "Fig. 2: five hidden units match the exact solution",
        found: shares,
        criterion: "gain and costate within 2 % for at least 19 of 20 seeds, by default",
        met: default.len() >= 19,
    })
}

/// The learned and the exact controller on the true plant, under the same noise.
fn draw(path: &Path, task: &Task, agent: &AdaptiveCritic, shares: &str) -> Result<()> {
    let problem = case("section5").0;
    let (exact, spread) = (linear(problem, &Null).solve()?, agent.density(&[0.0; 2]).likeliest());
    let history = |mean: &dyn Fn(&[f64]) -> Vec<f64>, costate: &dyn Fn(&[f64]) -> Vec<f64>| {
        let (mut state, mut rng) = (numbers(&problem["x0"]), random::stream(0, 0));
        let step = |_| {
            let noise = [(); 3].map(|()| random::normal(&mut rng));
            let control = Normal { mean: mean(&state), ..spread.clone() }.draw(&noise[2..]);
            let row = [state.clone(), costate(&state), control.clone()].concat();
            state = task.densities(&state, &control).plant.likeliest().draw(&noise);
            row
        };
        (0..STEPS).map(step).collect::<Vec<_>>()
    };
    let times =
        |matrix: &nalgebra::DMatrix<f64>, x: &[f64]| (matrix * DVector::from_column_slice(x)).as_slice().to_vec();
    let learned = history(&|x| agent.density(x).likeliest().mean, &|x| agent.costate(x));
    let exact = history(&|x| times(&exact.law.gain, x), &|x| times(&exact.curvature, x));
    let titles = [
        ("(a) First state", "x₁"),
        ("(b) Second state", "x₂"),
        ("(c) First critic", "λ₁"),
        ("(d) Second critic", "λ₂"),
        ("(e) Control", "u"),
    ];
    let panel = |(column, (title, name)): (usize, (&str, &str))| {
        let series = |rows: &[Vec<f64>]| (0..STEPS).map(|step| (step as f64, rows[step][column])).collect::<Vec<_>>();
        Panel::new(title, "step", name).with(Mark::Line, "exact", series(&exact)).with(
            Mark::Dots,
            "adaptive critic",
            series(&learned),
        )
    };
    figure::save(path, &format!("Fig. 2: {shares}"), 3, &titles.into_iter().enumerate().map(panel).collect::<Vec<_>>())
}

pub fn covariances() -> Result<Row> {
    let (problem, answer) = case("section5");
    let plant = linear(problem, &Null);
    let rate_with = |covariance, settings: Settings| -> Result<f64> {
        let settings = Settings { covariance, schedule: Schedule::ValueIteration, ..settings };
        Ok(plant.evaluate(learned_law(&learn_from(&plant.task()?, &settings, 0)?, 2))?.constant)
    };
    let (best, ideal) =
        (rate_with(Covariance::Shared, Settings::default())?, rate_with(Covariance::Ideal, Settings::default())?);
    let residual = rate_with(Covariance::Residual, value_iteration())?;
    Ok(Row {
        name: "7",
        claim: "The optimal covariance beats the paper's",
        found: format!(
            "rate {best:.6}; {ideal:.6} with the ideal covariance, and {residual:.2} with the fit's residual"
        ),
        criterion: "2.630118 and 3.029211",
        met: error(&[best, ideal], &[rate(&answer["optimal"]), rate(&answer["ideal_covariance"])]) < 1e-7,
    })
}
