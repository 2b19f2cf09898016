//! The claims about nonlinear plants with one state, whose answers come from value iteration on a grid.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use costate_autodiff::{Number, Tape};
use costate_controllers::design::Design;
use costate_fpd::{
    AdaptiveCritic, Covariance, ForwardModel, Lookahead, Mixture, NoiseModel, Normal, Rule, Settings, Task,
};
use costate_plants::learned::Training;
use costate_strategies::automatic::Options;
use serde_json::Value;

use super::reference::*;
use super::row::{Row, largest};
use crate::figure::{self, Mark, Panel};

/// Critics learn this far either way, well past the states that are judged.
const REACH: f64 = 4.0;

fn evenly(count: usize, reach: f64) -> Vec<Vec<f64>> {
    (0..count).map(|index| vec![reach * (2.0 * index as f64 / (count - 1) as f64 - 1.0)]).collect()
}

/// The target iterated under the cases' probe law, with a fine table for a critic, so that only the target can err.
fn probe_error(name: &str) -> Result<f64> {
    let ((problem, answer), grid) = (case(name), evenly(161, REACH));
    let law = Tape::trace(1, |_, x| {
        Mixture::from(Normal::independent(&[x[0].tanh() * -1.1 - 0.1], &[x[0].tanh() * 0.1 + 0.2])).flat()
    });
    let interpolated = |table: &Arc<[f64]>| {
        Tape::trace(1, |graph, x| {
            let (place, last) = ((x[0] / REACH + 1.0) * 0.5 * (table.len() - 1) as f64, table.len() as f64 - 2.0);
            let cell = place.floor().clamp(graph.constant(0.0), graph.constant(last));
            let (left, right) = (cell.look_up(table), (cell + 1.0).look_up(table));
            vec![left + (place - cell) * (right - left)]
        })
    };
    let mut lookahead = Lookahead::new(&Task::new(&nonlinear(problem, 1))?, 1, &Rule::product(&[7, 7]));
    let critic = (0..100).fold(interpolated(&vec![0.0; grid.len()].into()), |critic, _| {
        interpolated(&lookahead.at(&law, &critic, &grid).iter().map(|outlook| outlook.costate[0]).collect())
    });
    let found: Vec<f64> = numbers(&problem["states"]).iter().map(|&x| critic.evaluate(&[x])[0]).collect();
    Ok(error(&found, &numbers(&answer["probe"]["costate"])))
}

pub fn target() -> Result<Row> {
    let linear =
        LINEAR.map(case).map(|(problem, answer)| matrix_error(&probed_curvature(problem), &answer["probe"]["M"]));
    let (linear, other) =
        (largest(&linear), largest(&[probe_error("nonlinear_plain")?, probe_error("nonlinear_noise")?]));
    Ok(Row {
        name: "3",
        claim: "The critic's target is the true costate",
        found: format!("{linear:.1e} off on the linear cases, and {:.2} % on the others", 100.0 * other),
        criterion: "within 1e-8 if linear, and else 2 %",
        met: linear < 1e-8 && other < 0.02,
    })
}

/// The paper's fitted iteration, with networks for the critic and for every part of the controller.
fn fitted(design: &Design, components: usize) -> Result<AdaptiveCritic> {
    let (covariance, defaults) = (Covariance::PerState, Settings::default());
    let settings = Settings { critic_units: 24, controller_units: 12, components, covariance, rounds: 60, ..defaults };
    Ok(learn(&Task::new(design)?, evenly(128, REACH), &settings)?)
}

/// The rate of the automatic trainer's controller for `task`, on the plant of `problem`.
fn automatic_rate(problem: &Value, design: &Design, task: &Task) -> Result<f64> {
    let controller = costate_fpd::train_task(design, task, &Options::default(), &mut |_| {})?.controller;
    Ok(grid_rate(problem, |x| controller_components(&controller, &[x])))
}

/// Judges both trainers against the best normal controller.
fn against_best(case_name: &str, name: &'static str, claim: &'static str) -> Result<Row> {
    let (problem, answer) = case(case_name);
    let (design, best, states) = (nonlinear(problem, 1), &answer["best_gaussian"], numbers(&problem["states"]));
    let agent = fitted(&design, 1)?;
    let law = |x: f64| components(&agent.density(&[x]));
    let off = |key: &str, at: &dyn Fn(f64) -> f64| {
        100.0 * error(&states.iter().map(|&x| at(x)).collect::<Vec<_>>(), &numbers(&best[key]))
    };
    let (mean, std) = (off("mean", &|x| law(x)[0][1]), off("std", &|x| law(x)[0][2]));
    let costate = off("costate", &|x| agent.costate(&[x])[0]);
    let rates = [grid_rate(problem, law), automatic_rate(problem, &design, &Task::new(&design)?)?];
    let found = format!(
        "rate {:.5}, best {:.5}; mean {mean:.1} %, spread {std:.1} % and costate {costate:.1} % off; `train` gets {:.5}",
        rates[0],
        rate(best),
        rates[1]
    );
    let met = largest(&rates) - rate(best) < 0.01 && largest(&[mean, std, costate]) < 5.0;
    Ok(Row { name, claim, found, criterion: "excess rate below 0.01; mean, spread and costate within 5 %", met })
}

pub fn plain() -> Result<Row> {
    against_best("nonlinear_plain", "8", "Nonlinear plants work")
}

pub fn varying_noise() -> Result<Row> {
    let (problem, mut row) =
        (case("nonlinear_noise").0, against_best("nonlinear_noise", "9", "Modelling the noise pays")?);
    let mut blind = problem.clone();
    blind["next_std"] = problem["constant_noise_std"].to_string().into();
    let design = nonlinear(&blind, 1);
    let blind = automatic_rate(problem, &design, &Task::new(&design)?)?;
    row.found += &format!("; a design for constant noise gets {blind:.2}");
    row.met &= blind > 2.3;
    Ok(row)
}

pub fn learned_noise() -> Result<Row> {
    let (problem, answer) = case("nonlinear_noise");
    let (design, training) = (nonlinear(problem, 1), Training { hidden: vec![16, 16], ..Training::default() });
    let task = Task::new(&design)?;
    let steps = record(&task, [1, 1], 50_000, 2.0, 0);
    let rate_with = |noise| -> Result<f64> {
        let model = ForwardModel::fit(&steps, &training, &noise)?;
        automatic_rate(problem, &design, &task.with_plant(|state, control| model.density(state, control))?)
    };
    let (varying, constant) = (rate_with(NoiseModel::Varying(training.clone()))?, rate_with(NoiseModel::Full)?);
    Ok(Row {
        name: "",
        claim: "The mean and the noise of case 9 can both be learned",
        found: format!("rate {varying:.4} from 50,000 samples; {constant:.2} with a constant covariance"),
        criterion: "excess rate below 0.05",
        met: varying - rate(&answer["best_gaussian"]) < 0.05,
    })
}

pub fn mixture(out: &Path) -> Result<Row> {
    let (problem, answer) = case("nonlinear_bimodal");
    let (designs, best) = ([1, 2].map(|components| nonlinear(problem, components)), &answer["best_two_mixture"]);
    let agent = fitted(&designs[1], 2)?;
    let law = |x: f64| components(&agent.density(&[x]));
    let [single, automatic] = designs.map(|design| automatic_rate(problem, &design, &Task::new(&design)?));
    let (single, rates) = (single?, [grid_rate(problem, law), automatic?]);

    let panel = |(part, key, title): (usize, &str, &str)| {
        (0..2).fold(Panel::new(title, "x", key), |panel, component| {
            let learned = evenly(31, 1.5).into_iter().map(|x| (x[0], law(x[0])[component][part]));
            let exact = numbers(&problem["states"]).into_iter().zip(numbers(&best["components"][component][key]));
            let label = |text| if component == 0 { text } else { "" };
            panel.with(Mark::Line, label("networks"), learned).with(Mark::Dots, label("grid"), exact)
        })
    };
    let panels = [(0, "weight", "Weights"), (1, "mean", "Means"), (2, "std", "Standard deviations")].map(panel);
    figure::save(&out.join("fpd_mixture.svg"), "A controller with two components", 3, &panels)?;
    Ok(Row {
        name: "10",
        claim: "A mixture pays",
        found: format!(
            "rate {:.5}, best {:.5}; `train` gets {:.5}, and {single:.5} with one component",
            rates[0],
            rate(best),
            rates[1]
        ),
        criterion: "excess rate below 0.02",
        met: largest(&rates) - rate(best) < 0.02,
    })
}
