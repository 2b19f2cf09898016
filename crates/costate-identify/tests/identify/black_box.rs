//! Models without equations, against ARX models fitted here and against the sensors' noise.

use std::sync::Mutex;

use costate_identify::{Fit, FitOptions, Progress, fit, fit_observed};
use nalgebra::{DMatrix, DVector};

use crate::{Bench, csv, error, read, record};

/// A stiffening spring behind a saturating drive; only the position is measured.
const SPRING: Bench<2> = Bench {
    slope: |[x, v], u| [v, 2.0 * u.clamp(-1.0, 1.0) - 0.5 * v - x - x.powi(3)],
    sensor: |[x, _]| x,
    dt: 0.2,
    noise: 0.02,
};

/// A resonance seen through a saturating sensor.
const SENSOR: Bench<2> =
    Bench { slope: |[x, v], u| [v, u - 0.6 * v - x], sensor: |[x, _]| (1.5 * x).tanh(), dt: 0.25, noise: 0.015 };

/// A motor with a saturating amplifier and dry friction; only the speed is measured.
const MOTOR: Bench<2> = Bench {
    slope: |[i, w], u| [(u.clamp(-1.0, 1.0) - i - 0.3 * w) / 0.3, i - 0.2 * w - 0.25 * (5.0 * w).tanh()],
    sensor: |[_, w]| w,
    dt: 0.15,
    noise: 0.012,
};

/// A lag and a resonance.
const LINEAR: Bench<3> =
    Bench { slope: |[x, v, f], u| [v, f - 0.3 * v - x, 0.2 * (u - f)], sensor: |[x, ..]| x, dt: 0.3, noise: 0.02 };

fn fitted(rows: &[[f64; 3]]) -> Fit {
    fit(&record(&[&csv(rows)])).unwrap()
}

fn free_run(fit: &Fit, test: &[[f64; 3]]) -> f64 {
    error(&fit.model.predict(&read(&csv(test)).unwrap(), 5).unwrap(), test)
}

/// The least free-run error on `test` of any ARX model with up to five lags that is fitted to `log`.
fn best_arx(log: &[[f64; 3]], test: &[[f64; 3]]) -> f64 {
    let with_lags = |(outputs, inputs): (usize, usize)| {
        let regressors = |rows: &[[f64; 3]], now: usize| {
            let lags = (1..=outputs).map(|lag| rows[now - lag][2]).chain((1..=inputs).map(|lag| rows[now - lag][1]));
            DVector::from_iterator(outputs + inputs + 1, lags.chain([1.0]))
        };
        let given = DMatrix::from_columns(&(5..log.len()).map(|now| regressors(log, now)).collect::<Vec<_>>());
        let wanted = DVector::from_fn(log.len() - 5, |row, _| log[row + 5][2]);
        let weights = (&given * given.transpose()).cholesky().unwrap().solve(&(&given * wanted));
        let mut run = test.to_vec();
        (5..run.len()).for_each(|now| run[now][2] = weights.dot(&regressors(&run, now)));
        (run.iter().zip(test).map(|(a, b)| (a[2] - b[2]).powi(2)).sum::<f64>() / (test.len() - 5) as f64).sqrt()
    };
    (1..=5)
        .flat_map(|outputs| (1..=5).map(move |inputs| (outputs, inputs)))
        .map(with_lags)
        .fold(f64::INFINITY, f64::min)
}

#[test]
fn curved_plants_with_hidden_states_halve_the_best_arx_error() {
    for (name, plant, hold) in [("spring", SPRING, 8), ("sensor", SENSOR, 8), ("motor", MOTOR, 15)] {
        let (log, test) = (plant.steps(1_000, hold, 1), plant.steps(1_000, hold, 2));
        let (own, arx) = (free_run(&fitted(&log), &test), best_arx(&log, &test));
        println!("{name}: {own:.4}, and ARX {arx:.4}");
        assert!(own < 0.5 * arx, "{name}: {own} against {arx}");
    }
}

#[test]
fn a_linear_plant_gets_a_linear_model_of_its_order_despite_holes_and_spikes() {
    let mut log = LINEAR.steps(800, 15, 1);
    log.iter_mut().step_by(7).for_each(|row| row[2] = f64::NAN);
    log[300][2] = 3.0;
    let fit = fit(&record(&[&csv(&log[..400]), &csv(&log[450..])])).unwrap();
    assert_eq!((fit.structure.states, fit.structure.units), (3, 0));
    assert!(free_run(&fit, &LINEAR.steps(500, 15, 2)) < 1.3 * LINEAR.noise);
}

#[test]
fn a_model_runs_at_other_sample_times_and_never_reads_past_the_warm_up() {
    let fit = fitted(&LINEAR.steps(600, 15, 1));
    assert!((fit.model.noise[0] / LINEAR.noise - 1.0).abs() < 0.1);
    for (dt, hold) in [(0.9, 5), (0.13, 35)] {
        let test = Bench { dt, noise: 0.0, ..LINEAR }.steps(600, hold, 2);
        assert!(free_run(&fit, &test) < LINEAR.noise, "{dt}: {}", free_run(&fit, &test));
        let mut spoilt = test.clone();
        spoilt[5..].iter_mut().for_each(|row| row[2] = 99.0);
        let outputs = |rows: &[[f64; 3]]| fit.model.predict(&read(&csv(rows)).unwrap(), 5).unwrap().outputs;
        assert_eq!(outputs(&spoilt), outputs(&test));
    }
}

#[test]
fn a_long_and_densely_sampled_log_keeps_its_sample_time() {
    let plant = Bench { dt: 0.01, ..LINEAR };
    let fit = fitted(&plant.steps(30_000, 400, 1));
    assert_eq!(fit.model.dt, 0.01);
    assert!(free_run(&fit, &plant.steps(5_000, 400, 2)) < 2.0 * plant.noise);
}

#[test]
fn the_plant_knows_where_the_log_ends() {
    let fit = fitted(&LINEAR.steps(600, 15, 1));
    let (plant, output) = (fit.model.fitted_plant(), fit.model.ranges[0]);
    let novelty = |y: f64, u: f64| {
        plant
            .novelty
            .evaluate(&[vec![y], vec![0.0; plant.hidden.len()], vec![u], vec![0.0; plant.parameters.len()]].concat())[0]
    };
    assert_eq!(novelty(0.0, 1.0), 0.0);
    assert!((novelty(output.high + 2.0 * output.radius(), 0.0) - 1.0).abs() < 1e-9);
    assert!(novelty(0.0, -3.0) > 0.45);
}

#[test]
fn the_threads_do_not_change_the_model() {
    let log = SPRING.steps(400, 8, 1);
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| fitted(&log));
    assert_eq!(on(1).model, on(3).model);
}

#[test]
fn logs_that_determine_no_model_are_refused_by_name() {
    let log = LINEAR.steps(200, 15, 1);
    let changed = |change: fn([f64; 3]) -> [f64; 3]| log.iter().copied().map(change).collect::<Vec<_>>();
    for (rows, words) in [
        (changed(|[time, _, y]| [time, 0.3, y]), "the input `u` is constant"),
        (changed(|[time, u, _]| [time, u, 0.1]), "the output `y` is constant"),
        (changed(|[time, u, _]| [time, u, f64::NAN]), "the output `y` holds no numbers"),
        (changed(|[time, _, y]| [time, 1.0 - 2.0 * y, y]), "the input `u` is a linear function of the outputs"),
        (changed(|[time, u, y]| [time, u, 1e200 * y]), "the values of `y` are too large"),
        (log[..30].to_vec(), "too few rows: the log has 30"),
    ] {
        let said = fit(&record(&[&csv(&rows)])).unwrap_err().to_string();
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_fit_tells_each_model_that_it_tries() {
    let told = Mutex::new(Vec::new());
    let record = record(&[&csv(&SENSOR.steps(400, 12, 0))]);
    let fit = fit_observed(&record, &FitOptions::default(), &|progress| told.lock().unwrap().push(progress)).unwrap();
    let told = told.into_inner().unwrap();
    let mut refined = fit.trials.iter().filter(|trial| trial.structure.lags.is_none());
    assert!(fit.trials.len() > 2 && refined.all(|trial| told.contains(&Progress::Trying(trial.structure))));
    assert_eq!(told.last(), Some(&Progress::Refining(400)));
}
