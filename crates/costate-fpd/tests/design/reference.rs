//! The reference cases, with answers from closed forms and from value iteration on a grid, and a judge for one state.
//! `cargo xtask reproduce fpd` uses this module too.

use std::sync::LazyLock;

use costate_autodiff::{Machine, Tape, random};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_equations::ProblemFile;
use costate_fpd::{
    AdaptiveCritic, Error, LinearGaussian, LinearLaw, Lookahead, Mixture, Normal, Online, Rule, Settings, Task,
};
use costate_plants::Interval;
use costate_plants::learned::{LearnedModel, Scaling, Training, Transitions};
use nalgebra::{DMatrix, DVector};
use serde_json::Value;

pub const LINEAR: [&str; 4] = ["section5", "section5_fitted_noise", "linear_2x1", "linear_3x2"];

static FILE: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("../data/reference.json")).unwrap());

/// A case's problem and its answer.
pub fn case(name: &str) -> (&'static Value, &'static Value) {
    let case = FILE["cases"].as_array().unwrap().iter().find(|case| case["name"] == name).unwrap();
    (&case["problem"], &case["answer"])
}

/// All the numbers in a value, row by row.
pub fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

pub fn matrix(value: &Value) -> DMatrix<f64> {
    let (entries, rows) = (numbers(value), value.as_array().unwrap().len());
    DMatrix::from_row_slice(rows, entries.len() / rows, &entries)
}

/// The largest difference, over the largest entry of the reference. NaN counts as infinite.
pub fn error(found: &[f64], exact: &[f64]) -> f64 {
    assert_eq!(found.len(), exact.len());
    let gaps = found.iter().zip(exact).map(|(found, exact)| (found - exact).abs());
    let widest = gaps.fold(0.0, |widest, gap| if gap.is_nan() { f64::INFINITY } else { gap.max(widest) });
    widest / exact.iter().fold(0.0, |top, entry| entry.abs().max(top))
}

pub fn matrix_error(found: &DMatrix<f64>, exact: &Value) -> f64 {
    error(found.transpose().as_slice(), &numbers(exact))
}

/// A linear case. `means` may hold its ideal means.
pub fn linear(problem: &Value, means: &Value) -> LinearGaussian {
    let densities = ["noise", "ideal_state", "ideal_control"].map(|name| {
        let (covariance, mean) = (matrix(&problem[format!("{name}_cov")]), &means[format!("{name}_mean")]);
        let mean = if mean.is_null() { DVector::zeros(covariance.nrows()) } else { numbers(mean).into() };
        Normal::new(&mean, &covariance, name).unwrap()
    });
    LinearGaussian::new(matrix(&problem["A"]), matrix(&problem["B"]), densities).unwrap()
}

/// The law with a case's `C` and `S`.
pub fn linear_law(given: &Value) -> LinearLaw {
    let gain = matrix(&given["C"]);
    LinearLaw { density: Normal::new(&DVector::zeros(gain.nrows()), &matrix(&given["S"]), "S").unwrap(), gain }
}

/// The matrix of an affine function.
pub fn slopes(inputs: usize, function: impl Fn(&[f64]) -> Vec<f64>) -> DMatrix<f64> {
    let at = |axis| DVector::from_vec(function(&(0..inputs).map(|index| f64::from(index == axis)).collect::<Vec<_>>()));
    DMatrix::from_columns(&(0..inputs).map(|axis| at(axis) - at(inputs)).collect::<Vec<_>>())
}

/// The law of an agent with an affine controller and a shared covariance.
pub fn learned_law(agent: &AdaptiveCritic, states: usize) -> LinearLaw {
    let at = |state: &[f64]| agent.density(state).likeliest();
    LinearLaw { gain: slopes(states, |state| at(state).mean), density: at(&vec![0.0; states]) }
}

/// Points uniform within `reach` of the origin along each axis.
pub fn scattered(count: usize, size: usize, reach: f64, seed: u64) -> Vec<Vec<f64>> {
    let mut rng = random::stream(seed, 100);
    (0..count).map(|_| (0..size).map(|_| random::uniform(&mut rng, -reach, reach)).collect()).collect()
}

pub fn design(text: &str) -> Design {
    Design::new(&ProblemFile::from_text("case.toml", text).problem().unwrap()).unwrap()
}

/// A case with one state as a problem file.
pub fn nonlinear(problem: &Value, components: usize) -> Design {
    let entry = |key: &str| problem.get(key).map_or("0".to_owned(), Value::to_string);
    let [mean, noise] = ["next_mean", "next_std"].map(entry);
    let ideal = |role| {
        format!("{{ mean = {}, std = {} }}", entry(&format!("ideal_{role}_mean")), entry(&format!("ideal_{role}_std")))
    };
    design(&format!(
        "dt = 1\nhorizon = 100\ncomponents = {components}\n[states]\nx = {{ start = [-2, 2] }}\n[controls]\nu = {{}}\n\
         [next]\nx = {mean}\n[noise]\nx = {noise}\n[ideal]\nx = {}\nu = {}\n",
        ideal("state"),
        ideal("control"),
    ))
}

/// Each component's weight, mean and standard deviation.
pub type Components = Vec<[f64; 3]>;

/// The components of a mixture for one control.
pub fn components(mixture: &Mixture<f64>) -> Components {
    let parts = mixture.ln_weights.iter().zip(&mixture.components);
    parts.map(|(ln_weight, normal)| [ln_weight.exp(), normal.mean[0], normal.factor[0][0]]).collect()
}

/// The components of a controller with one control.
pub fn controller_components(controller: &Controller, inputs: &[f64]) -> Components {
    let density = controller.randomised.as_ref().unwrap().density.evaluate(inputs);
    density.chunks_exact(3).map(|part| [part[0], part[1], part[2].sqrt()]).collect()
}

/// The KL rate of a law on a case with one state, from the closed loop's stationary density on a grid. It shares no
/// code with the design but the problem's own expressions.
pub fn grid_rate(problem: &Value, law: impl Fn(f64) -> Components) -> f64 {
    let design = nonlinear(problem, 1);
    let mut plant = Machine::<f64>::new(&Tape::trace(3, |graph, at| {
        [&design.sampled().step, design.problem().noise.as_ref().unwrap()].map(|tape| graph.call(tape, &[at])[0]).into()
    }));
    let ideal =
        |role: &str| ["mean", "std"].map(|part| problem[format!("ideal_{role}_{part}")].as_f64().unwrap_or(0.0));
    let (ideal_state, ideal_control) = (ideal("state"), ideal("control"));
    let ln_bell = |z: f64, [mean, std]: [f64; 2]| -0.5 * ((z - mean) / std).powi(2) - std.ln();
    let grid = DVector::from_fn(161, |index, _| (index as f64 - 80.0) / 12.0);
    let (mut moves, mut costs) = (DMatrix::zeros(grid.len(), grid.len()), DVector::zeros(grid.len()));
    for (from, &x) in grid.iter().enumerate() {
        let parts = law(x);
        for (&[weight, mean, std], node) in parts.iter().flat_map(|part| (-15..=15).map(move |node| (part, node))) {
            let unit = 0.4 * f64::from(node);
            let (u, mass) =
                (mean + std * unit, weight * 0.4 * (-0.5 * unit * unit).exp() / std::f64::consts::TAU.sqrt());
            let &[next, noise] = plant.run(&[&[x, u, 0.0]]) else { unreachable!() };
            let density: f64 = parts.iter().map(|&[weight, mean, std]| weight * ln_bell(u, [mean, std]).exp()).sum();
            let by_state = 0.5 * (noise / ideal_state[1]).powi(2) - 0.5 - noise.ln() - ln_bell(next, ideal_state);
            costs[from] += mass * (by_state + density.ln() - ln_bell(u, ideal_control));
            let landing = grid.map(|to| ln_bell(to, [next, noise]));
            let landing = landing.add_scalar(-landing.max()).map(f64::exp);
            moves.column_mut(from).axpy(mass / landing.sum(), &landing, 1.0);
        }
    }
    let start = grid.map(|x| f64::from(x == 0.0));
    let steady = (0..300).fold(start, |density, _| &moves * density);
    steady.dot(&costs) / steady.sum()
}

/// The probe of a linear case: the critic's target iterated to its fixed point, as a matrix.
pub fn probed_curvature(problem: &Value) -> DMatrix<f64> {
    let (task, law) = (linear(problem, &Value::Null).task().unwrap(), linear_law(&problem["probe"]));
    let (controls, states) = law.gain.shape();
    let mut lookahead = Lookahead::new(&task, 1, &Rule::new(states + controls, 0));
    let axes: Vec<Vec<f64>> =
        DMatrix::identity(states, states).row_iter().map(|row| row.iter().copied().collect()).collect();
    (0..150).fold(DMatrix::zeros(states, states), |curvature, _| {
        let critic = Tape::trace(states, |graph, x| {
            curvature.row_iter().map(|row| graph.sum(row.iter().zip(x).map(|(&entry, &x)| x * entry))).collect()
        });
        let targets = lookahead.at(&law.tape(), &critic, &axes).into_iter().flat_map(|outlook| outlook.costate);
        DMatrix::from_iterator(states, states, targets)
    })
}

/// Steps of a plant from states and controls uniform within `reach`.
pub fn record(task: &Task, [states, controls]: [usize; 2], count: usize, reach: f64, seed: u64) -> Transitions {
    let (mut steps, mut rng) = (Transitions::new(states, controls), random::stream(seed, 101));
    for point in scattered(count, states + controls, reach, seed) {
        let (state, control) = point.split_at(states);
        let noise: Vec<f64> = (0..states).map(|_| random::normal(&mut rng)).collect();
        let plant = task.densities(state, control).plant.pick(random::uniform(&mut rng, 0.0, 1.0));
        steps.push(state, control, &plant.draw(&noise));
    }
    steps
}

/// An agent that has learnt at these points.
pub fn learn(task: &Task, points: Vec<Vec<f64>>, settings: &Settings) -> Result<AdaptiveCritic, Error> {
    let mut agent = AdaptiveCritic::new(task, points, settings)?;
    agent.learn().map(|_| agent)
}

/// The KL rate in an answer.
pub fn rate(answer: &Value) -> f64 {
    answer["rate"].as_f64().unwrap()
}

/// The errors of `M`, `C` and `S`.
pub fn law_errors(curvature: &DMatrix<f64>, law: &LinearLaw, exact: &Value) -> [f64; 3] {
    [(curvature, "M"), (&law.gain, "C"), (&law.density.covariance_matrix(), "S")]
        .map(|(found, key)| matrix_error(found, &exact[key]))
}

/// The closed form's error on every answer of a linear case: the optimum, the probe, the horizons and any set-point.
pub fn closed_form_errors(name: &str) -> Vec<f64> {
    let (problem, answer) = case(name);
    let (plant, mut errors) = (linear(problem, &Value::Null), Vec::new());
    for (found, exact) in [(plant.solve(), "optimal"), (plant.evaluate(linear_law(&problem["probe"])), "probe")] {
        let (found, exact) = (found.unwrap(), &answer[exact]);
        errors.extend(law_errors(&found.curvature, &found.law, exact));
        errors.push(error(&[found.constant], &[rate(exact)]));
    }
    for (steps, exact) in answer["finite_horizon"].as_object().unwrap() {
        let stages = plant.solve_horizon(steps.parse().unwrap()).unwrap();
        errors.push(error(&[stages[0].value(&numbers(&problem["x0"]).into())], &numbers(exact)));
    }
    if let Some(exact) = answer.get("set_point") {
        let found = linear(problem, &problem["set_point"]).solve().unwrap();
        let parts = [(found.slope.as_slice(), "p"), (&found.law.density.mean, "c0"), (&[found.constant], "rate")];
        errors.extend(parts.map(|(found, key)| error(found, &numbers(&exact[key]))));
    }
    errors
}

/// A learner that began with a blank model, and has controlled a linear case's plant for some steps.
pub fn learn_on_line(problem: &Value, steps: usize) -> Online {
    let (task, (states, controls)) = (linear(problem, &Value::Null).task().unwrap(), matrix(&problem["B"]).shape());
    let scaling = |size| Scaling::of_ranges(&vec![Interval::new(-1.0, 1.0); size]);
    let blank = LearnedModel::untrained(scaling(states + controls), scaling(states), &Training::default());
    let settings = Settings { rule: Some(Rule::antithetic(states + controls, 1, 0)), ..Settings::default() };
    let agent = AdaptiveCritic::new(&task, scattered(8, states, 2.0, 0), &settings).unwrap();
    let (mut online, mut state, mut rng) =
        (Online::new(agent, blank, 100 * steps).unwrap(), numbers(&problem["x0"]), random::stream(0, 0));
    for _ in 0..steps {
        let (control, noise) = (online.act(&state, &mut rng), (0..states).map(|_| random::normal(&mut rng)));
        let next = task.densities(&state, &control).plant.likeliest().draw(&noise.collect::<Vec<_>>());
        online.observe(&state, &control, &next).unwrap();
        state = next;
    }
    online
}
