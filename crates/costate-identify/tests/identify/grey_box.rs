//! Parameters of given equations, against the values that made the log.

use std::sync::Mutex;

use costate_autodiff::random;
use costate_equations::ProblemFile;
use costate_identify::{Equations, Estimation, Log, Method, Progress};
use costate_plants::Problem;

use crate::{Bench, csv, error, late};

const PENDULUM: Bench<2> =
    Bench { slope: |[y, v], u| [v, 3.0 * u - 9.0 * y.sin() - 0.4 * v], sensor: |[y, _]| y, dt: 0.05, noise: 0.01 };

/// A second-order plant whose position `y` alone is logged.
fn problem(parameters: &str, acceleration: &str) -> Problem {
    let text = format!(
        "parameters = {{ {parameters} }}\nstates = {{ y = {{}}, v = {{}} }}\ncontrols = {{ u = {{}} }}\n\
         derivatives = {{ y = 'v', v = '{acceleration}' }}"
    );
    ProblemFile::from_text("p.toml", &text).equations(0.05).unwrap().problem
}

fn log(problem: &Problem, text: &str) -> Log {
    Log::parse("log.csv", text.as_bytes(), &Equations(problem).columns()).unwrap()
}

fn estimate(problem: &Problem, text: &str) -> Estimation {
    let names: Vec<String> = problem.parameters.iter().map(|parameter| parameter.name.clone()).collect();
    Equations(problem).estimate(&[log(problem, text)], &names).unwrap()
}

/// Each estimate's distance from the truth, in its standard errors.
fn distances(estimation: &Estimation, truth: &[f64]) -> Vec<f64> {
    estimation.parameters.iter().zip(truth).map(|(found, truth)| (found.value - truth) / found.standard_error).collect()
}

#[test]
fn standard_errors_match_the_scatter_of_the_estimates() {
    let problem = problem("gain = 1, pull = 3, drag = 2", "gain*u - pull*sin(y) - drag*v");
    let all = (0..12).map(|seed| estimate(&problem, &csv(&PENDULUM.steps(400, 12, seed))));
    let all: Vec<f64> = all.flat_map(|found| distances(&found, &[3.0, 9.0, 0.4])).collect();
    let scatter = (all.iter().map(|distance| distance * distance).sum::<f64>() / all.len() as f64).sqrt();
    assert!((0.6..1.5).contains(&scatter), "{all:?}");
}

#[test]
fn an_unstable_plant_under_feedback_and_disturbance_is_estimated_without_bias() {
    let upright = Bench { slope: |[y, v], u| [v, 3.0 * u + 9.0 * y.sin() - 0.4 * v], noise: 0.002, ..PENDULUM };
    let (mut last, mut push) = (0.0, 0.0);
    let rows = upright.run(4_000, 1, |row, y, rng| {
        push = if row.is_multiple_of(10) { random::uniform(rng, -1.0, 1.0) } else { push };
        [push - 8.0 * y - 1.5 * (y - std::mem::replace(&mut last, y)) / 0.05, 0.3 * random::normal(rng)]
    });
    let found = estimate(&problem("gain = 1, pull = 3, drag = 0", "gain*u + pull*sin(y) - drag*v"), &csv(&rows));
    assert_eq!(found.method, Method::Innovations);
    assert!(distances(&found, &[3.0, 9.0, 0.4]).iter().all(|distance| distance.abs() < 3.0), "{:?}", found.parameters);
    assert!(found.parameters[..2].iter().all(|found| found.standard_error < 0.05 * found.value));
}

#[test]
fn feedback_against_a_disturbance_does_not_bias_a_stable_plant() {
    let damped = Bench { slope: |[y, v], u| [v, 3.0 * u - 9.0 * y - 3.0 * v], noise: 0.002, ..PENDULUM };
    let mut push = 0.0;
    let rows = damped.run(4_000, 1, |row, y, rng| {
        push = if row.is_multiple_of(10) { random::uniform(rng, -0.5, 0.5) } else { push };
        [push - 4.0 * y, random::normal(rng)]
    });
    let found = estimate(&problem("gain = 1, pull = 3, drag = 1", "gain*u - pull*y - drag*v"), &csv(&rows));
    assert_eq!(found.method, Method::Innovations);
    assert!(distances(&found, &[3.0, 9.0, 3.0]).iter().all(|distance| distance.abs() < 3.0), "{:?}", found.parameters);
}

#[test]
fn parameters_that_act_alike_or_not_at_all_are_named() {
    let problem = problem("force = 2, mass = 1, pull = 5, idle = 7", "force/mass*u - pull*sin(y) - 0.4*v + 0*idle");
    let found = estimate(&problem, &csv(&PENDULUM.steps(400, 12, 1))).parameters;
    assert!((found[0].value / found[1].value - 3.0).abs() < 0.02 && (found[2].value - 9.0).abs() < 0.02, "{found:?}");
    let confused: Vec<String> = found.iter().map(|parameter| parameter.confused_with.join(",")).collect();
    assert_eq!(confused, ["mass", "force", "", ""]);
    assert_eq!(
        found.iter().map(|found| found.standard_error.is_finite()).collect::<Vec<_>>(),
        [false, false, true, false]
    );
    assert_eq!(found[3].value, 7.0);
}

#[test]
fn delays_milliseconds_and_plants_without_inputs_work() {
    let mut rows = PENDULUM.steps(400, 12, 1);
    (0..398).for_each(|row| rows[row] = [1e3 * rows[row][0], rows[row + 2][1], rows[row][2]]);
    let mut late = problem("gain = 1, pull = 5", "gain*u - pull*sin(y) - 0.4*v");
    late.controls[0].delay = 2;
    let found = estimate(&late, &csv(&rows[..398]).replace("time", "time (ms)"));
    assert!(distances(&found, &[3.0, 9.0]).iter().all(|distance| distance.abs() < 4.0), "{:?}", found.parameters);

    let swing = PENDULUM.run(300, 1, |row, _, _| [if row < 20 { 2.0 } else { 0.0 }, 0.0]);
    let text =
        "parameters = { pull = 5 }\nstates = { y = {}, v = {} }\nderivatives = { y = 'v', v = '-pull*sin(y) - 0.4*v' }";
    let free = ProblemFile::from_text("p.toml", text).equations(0.05).unwrap().problem;
    let found = estimate(&free, &csv(&swing[20..]));
    assert!((found.parameters[0].value - 9.0).abs() < 0.02, "{} {:?}", found.method, found.parameters);
}

#[test]
fn the_warm_up_finds_a_state_that_is_not_logged() {
    let problem = problem("gain = 3", "gain*u - 9*sin(y) - 0.4*v");
    let rows = &Bench { noise: 0.0, ..PENDULUM }.steps(300, 12, 1)[100..];
    assert!(error(&Equations(&problem).predict(&log(&problem, &csv(rows)), 5).unwrap(), rows) < 2e-3);
}

#[test]
fn an_estimation_tells_each_method_that_it_tries() {
    let (problem, told) = (problem("gain = 1", "gain*u - 9*sin(y) - 0.4*v"), Mutex::new(Vec::new()));
    let (logs, observe) = ([log(&problem, &csv(&PENDULUM.steps(400, 12, 0)))], |it| told.lock().unwrap().push(it));
    let found = Equations(&problem).estimate_observed(&logs, &["gain".into()], None, &observe).unwrap();
    let told = told.into_inner().unwrap();
    assert!(told.contains(&Progress::Estimating(found.method)), "{told:?}");
    assert_eq!(told.last(), Some(&Progress::Refining(400)));
}

#[test]
fn a_dead_time_is_estimated_from_far_off_and_comes_out_in_whole_steps() {
    let rows = late(&PENDULUM.steps(900, 25, 1), 60);
    let text = "parameters = { gain = 1, dead = 0.21 }\nstates = { y = {}, v = {} }\ncontrols.u.delay = 'dead/dt'\n\
                derivatives = { y = 'v', v = 'gain*u - 9*sin(y) - 0.4*v' }";
    let read = ProblemFile::from_text("p.toml", text).equations(0.05).unwrap();
    let (logs, names) = ([log(&read.problem, &csv(&rows))], ["gain".into(), "dead".into()]);
    let found =
        Equations(&read.problem).estimate_observed(&logs, &names, Some(&read.delays), &|_| {}).unwrap().parameters;
    assert!((found[0].value - 3.0).abs() < 0.01 && (found[1].value - 3.0).abs() < 1e-9, "{found:?}");
    assert!(found[1].first_guess == 0.21 && found[1].standard_error < 0.01);
}
