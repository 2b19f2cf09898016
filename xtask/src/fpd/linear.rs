//! The claims about linear plants, where the closed form gives every answer.

use anyhow::Result;
use costate_critics::riccati::LinearQuadratic;
use costate_fpd::{ForwardModel, NoiseModel, Settings};
use costate_plants::learned::Training;
use serde_json::Value::{self, Null};

use super::reference::*;
use super::row::{Row, largest};

/// Steps of the plant from which a model is learnt.
const SAMPLES: usize = 2_000;

pub fn closed_form() -> Result<Row> {
    let errors = LINEAR.map(closed_form_errors).concat();
    let criterion = (1e-8, "M, C, S, rate, finite horizons and set-points within 1e-8");
    Ok(Row::within("1", "The closed form is the solution", criterion, &errors))
}

pub fn riccati() -> Result<Row> {
    let collection: Value =
        serde_json::from_str(include_str!("../../../crates/costate-critics/tests/data/darex.json"))?;
    let (mut errors, mut refused, mut met) = (Vec::new(), 0, true);
    for problem in collection["problems"].as_array().into_iter().flatten() {
        let [a, b, q, r] = ["A", "B", "Q", "R"].map(|key| matrix(&problem[key]));
        if let Ok(regulator) = LinearQuadratic::new(a, b, q, r).solve() {
            errors.push(matrix_error(&regulator.value, &problem["X"]));
            met &= errors[errors.len() - 1] < if problem["name"] == "darex_14" { 1e-6 } else { 1e-8 };
        } else {
            refused += 1;
            met &= problem["weights_positive_definite"] == false;
        }
    }
    Ok(Row {
        name: "2",
        claim: "The Riccati solver is sound",
        found: format!(
            "{} DAREX problems solved, to {:.1e} at worst; {refused} refused",
            errors.len(),
            largest(&errors)
        ),
        criterion: "within 1e-8 (`darex_14`: 1e-6); refusals only where the weights are not positive definite",
        met: met && !errors.is_empty(),
    })
}

pub fn affine_critic() -> Result<Row> {
    let mut errors = Vec::new();
    for (problem, answer) in LINEAR.map(case) {
        let (states, exact) = (matrix(&problem["A"]).nrows(), &answer["optimal"]);
        let agent = learn(&linear(problem, &Null).task()?, scattered(16, states, 2.0, 0), &Settings::default())?;
        errors.extend(law_errors(&slopes(states, |x| agent.costate(x)), &learned_law(&agent, states), exact));
    }
    let criterion = (1e-6, "M, C and S within 1e-6, from zero weights");
    Ok(Row::within("4", "The adaptive critic finds the optimum", criterion, &errors))
}

pub fn unknown_model() -> Result<Row> {
    let mut excesses = Vec::new();
    for (problem, answer) in LINEAR.map(case) {
        let (plant, (states, controls)) = (linear(problem, &Null), matrix(&problem["B"]).shape());
        let task = plant.task()?;
        let steps = record(&task, [states, controls], SAMPLES, 2.0, 0);
        let model = ForwardModel::fit(&steps, &Training::default(), &NoiseModel::Full)?;
        let model = model.resting_at(&vec![0.0; states], &vec![0.0; controls]);
        let learned = task.with_plant(|state, control| model.density(state, control))?;
        let agent = learn(&learned, scattered(16, states, 2.0, 0), &Settings::default())?;
        excesses.push(plant.evaluate(learned_law(&agent, states))?.constant - rate(&answer["optimal"]));
    }
    let criterion = (0.01, "excess rate below 0.01, with A, B and the noise from 2,000 samples");
    Ok(Row::within("6", "The model need not be known", criterion, &excesses))
}

pub fn on_line() -> Result<Row> {
    let mut excesses = Vec::new();
    for (problem, answer) in LINEAR.map(case) {
        let law = learned_law(learn_on_line(problem, SAMPLES).agent(), matrix(&problem["A"]).nrows());
        excesses.push(linear(problem, &Null).evaluate(law)?.constant - rate(&answer["optimal"]));
    }
    let criterion = (0.05, "excess rate below 0.05, after 2,000 steps from a blank model");
    Ok(Row::within("", "Model, critic and controller can learn one step at a time", criterion, &excesses))
}
