//! Plants and experiments that defeat a plain free run, against the values that made their logs.

use std::f64::consts::TAU;

use costate_autodiff::random;
use costate_identify::{Column, Columns, Figure, Fit, Log, Record, Rectifier, Sampling, fit};

use crate::{Bench, csv, error, late, read, record};

/// A gain of 2 and a time constant of 8.
const LAG: Bench<1> = Bench { slope: |[y], u| [(2.0 * u - y) / 8.0], sensor: |[y]| y, dt: 1.0, noise: 0.02 };
/// A gain of 2, and time constants of 40 and 10.
const LAGS: Bench<2> =
    Bench { slope: |[y, x], u| [(x - y) / 10.0, (2.0 * u - x) / 40.0], sensor: |[y, _]| y, dt: 1.0, noise: 0.01 };

fn fitted(rows: &[[f64; 3]]) -> Fit {
    fit(&record(&[&csv(rows)])).unwrap()
}

fn free_run(fit: &Fit, test: &[[f64; 3]]) -> f64 {
    error(&fit.model.predict(&read(&csv(test)).unwrap(), 5).unwrap(), test)
}

/// Within four of its standard errors, which are within this share of it.
#[track_caller]
fn assert_bears_out(found: Figure, truth: f64, share: f64) {
    assert!(
        (found.value - truth).abs() < 4.0 * found.error && found.error < share * truth.abs(),
        "{found:?} for {truth}"
    );
}

#[test]
fn each_input_gets_its_own_dead_time_from_its_own_row_to_hundreds() {
    let [a, b, c] = [1, 2, 3].map(|seed| LAG.steps(2_300, 13 + 6 * seed as usize, seed));
    let row = |row: usize| {
        format!("{},{},{},{}\n", a[row + 230][1], b[row + 7][1], c[row][1], a[row][2] - b[row][2] + c[row + 1][2])
    };
    let text = "a,b,c,y\n".to_owned() + &(0..2_000).map(row).collect::<String>();
    let names = ["a", "b", "c", "y"].map(String::from);
    let columns = Columns { required: names.iter().map(|name| Column::named(name)).collect(), ..Columns::default() };
    let logs = [Log::parse("log", text.as_bytes(), &columns).unwrap()];
    let fit = fit(&Record::new(&logs, &names[..3], &names[3..], Sampling::default()).unwrap()).unwrap();
    assert_eq!(fit.model.actuators.iter().map(|it| it.delay).collect::<Vec<_>>(), [230, 7, -1]);
    assert!(!fit.model.uncertainty.feedback, "steps that come by the clock are no feedback");
    assert_eq!(fit.model.fitted_plant().delays, [230, 7, 0]);
    assert_bears_out(fit.behaviour.gains[0][1], -2.0, 0.01);
}

#[test]
fn standard_errors_of_gain_and_pole_match_their_scatter() {
    let distances = |seed: u64| {
        let behaviour = fitted(&late(&Bench { noise: 0.3, ..LAG }.steps(400, 20, seed), 12)).behaviour;
        [(behaviour.gains[0][0], 2.0), (behaviour.poles[0].growth, -0.125)]
            .map(|(it, truth)| (it.value - truth) / it.error)
    };
    let all: Vec<f64> = (0..12).flat_map(distances).collect();
    let scatter = (all.iter().map(|distance| distance * distance).sum::<f64>() / all.len() as f64).sqrt();
    assert!((0.5..1.6).contains(&scatter), "{all:?}");
}

/// Under proportional control of the noisy sensor, with steps of this size added, and a load that wanders.
fn under_feedback(plant: Bench<1>, size: f64, gain: f64) -> Vec<[f64; 3]> {
    let (mut push, mut load) = (0.0, 0.0);
    plant.run(2_000, 1, |row, y, rng| {
        push = if row.is_multiple_of(17) { size * random::uniform(rng, -1.0, 1.0) } else { push };
        load += 0.01 * random::normal(rng);
        [push - gain * y, load]
    })
}

#[test]
fn an_unstable_plant_is_found_under_feedback_and_load() {
    let fit = fitted(&under_feedback(Bench { slope: |[y], u| [0.1 * y + 0.2 * u], ..LAG }, 1.0, 2.0));
    assert!(fit.model.uncertainty.feedback && fit.structure.states == 1 && fit.model.objection(0).is_none());
    assert_bears_out(fit.behaviour.poles[0].growth, 0.1, 0.05);
    assert_bears_out(fit.behaviour.gains[0][0], -2.0, 0.05);
}

#[test]
fn feedback_with_little_or_no_excitation_supports_no_controller() {
    let faint = fit(&record(&[&csv(&under_feedback(LAG, 0.002, 1.0))]));
    let said = faint.map_or_else(|error| error.to_string(), |fit| fit.model.objection(0).unwrap());
    assert!(said.contains("random steps"), "{said}");
    let mut sum = 0.0;
    let integral_action = LAG.run(1_000, 1, |_, y, rng| {
        sum += y;
        [-y - 0.05 * sum, 0.3 * random::normal(rng)]
    });
    assert!(fit(&record(&[&csv(&integral_action)])).unwrap_err().to_string().contains("shows the controller"));
}

#[test]
fn drift_is_an_offset_and_no_state() {
    let mut rows = LAGS.steps(2_500, 90, 1);
    rows.iter_mut().for_each(|row| row[2] += row[0] / 2_500.0 * 0.4);
    let fit = fitted(&rows);
    assert_eq!((fit.structure.states, fit.structure.units), (2, 0));
    assert_bears_out(fit.behaviour.gains[0][0], 2.0, 0.01);
    // A drift of 0.4 is an offset of 0.2 in the input, most of which the later rows show.
    assert!((0.06..0.11).contains(&fit.model.uncertainty.offsets[0].radius()), "{:?}", fit.model.uncertainty);
}

#[test]
fn a_curved_plant_under_a_daily_swing_gets_no_state_for_the_swing() {
    let mut rows = Bench { slope: |[y], u| [((2.0 * u).tanh() - y) / 8.0], ..LAG }.steps(1_200, 20, 1);
    rows.iter_mut().for_each(|row| row[2] += 0.15 * (row[0] / 300.0).sin());
    let fit = fitted(&rows);
    assert!(
        fit.structure.units > 0 && fit.behaviour.poles.iter().all(|pole| pole.growth.value < -0.05),
        "{:?}",
        fit.behaviour.poles
    );
}

#[test]
fn a_smooth_input_may_show_within_its_own_row() {
    let mut level = 0.0;
    let mut rows = LAG.run(600, 1, |_, _, rng| {
        level += 0.2 * (random::normal(rng) - level);
        [level, 0.0]
    });
    rows.iter_mut().for_each(|row| row[2] += 0.7 * row[1]);
    assert!(free_run(&fitted(&rows), &rows) < 1.3 * LAG.noise);
}

#[test]
fn one_step_gives_the_gain_and_a_step_cut_short_gives_rivals() {
    let step = |plant: Bench<2>, rows: usize| fitted(&plant.run(rows, 1, |row, _, _| [f64::from(row >= 6), 0.0]));
    let whole = step(LAGS, 250);
    assert!(whole.step_test && !whole.validation.held_back);
    assert_bears_out(whole.behaviour.gains[0][0], 2.0, 0.01);
    let brief = step(Bench { noise: 0.05, ..LAGS }, 45).model;
    assert!(brief.fitted_plant().parameters.iter().any(|it| it.name == "fit error 1"), "{:?}", brief.uncertainty);
}

#[test]
fn a_heading_that_wraps_is_an_integral_in_either_unit() {
    let ship = Bench { slope: |[_, rate], u| [rate, (0.1 * u + 0.02 - rate) / 5.0], noise: 0.003, ..LAGS };
    for turn in [TAU, 360.0] {
        let wrapped = |seed| -> Vec<[f64; 3]> {
            ship.steps(800, 20, seed)
                .into_iter()
                .map(|[time, u, y]| [time, u, (y * turn / TAU).rem_euclid(turn)])
                .collect()
        };
        let (fit, test) = (fitted(&wrapped(1)), wrapped(2));
        assert_eq!(fit.behaviour.integrating, [true]);
        assert_bears_out(fit.behaviour.gains[0][0], 0.1 * turn / TAU, 0.01);
        let predicted = fit.model.predict(&read(&csv(&test)).unwrap(), 20).unwrap().outputs;
        for (found, row) in predicted.column(0).zip(&test) {
            assert!(
                (0.0..=turn).contains(&found) && ((found - row[2]) / turn * TAU).cos() > 0.998,
                "{found} for {row:?}"
            );
        }
    }
}

#[test]
fn backlash_is_measured() {
    let logged = |seed: u64| {
        let (mut command, mut stem) = (0.0, 0.0_f64);
        LAG.run(900, seed, |row, _, rng| {
            command = if row.is_multiple_of(15) { random::uniform(rng, -1.0, 1.0) } else { command };
            stem = stem.clamp(command - 0.1, command + 0.1);
            [command, stem - command]
        })
    };
    let fit = fitted(&logged(1));
    assert!((fit.model.actuators[0].backlash - 0.2).abs() < 0.005, "{:?}", fit.model.actuators);
    // Until the first large move, no one can know where in its backlash the stem began.
    let test = logged(2);
    let predicted = fit.model.predict(&read(&csv(&test)).unwrap(), 5).unwrap().outputs;
    assert!(predicted.column(0).zip(&test).skip(100).all(|(found, row)| (found - row[2]).abs() < 5.0 * LAG.noise));
}

#[test]
fn rectified_outputs_are_followed() {
    let full = Bench { sensor: |[y, _]| y.abs(), dt: 4.0, ..LAGS };
    for (plant, rectifier) in
        [(full, Rectifier::Full), (Bench { sensor: |[y, _]| y.max(0.0), ..full }, Rectifier::Half)]
    {
        let fit = fitted(&plant.steps(700, 15, 1));
        assert_eq!(fit.model.rectifier, Some(rectifier));
        assert!(free_run(&fit, &plant.steps(700, 15, 2)) < 3.0 * plant.noise);
    }
}

#[test]
fn an_input_that_acts_by_its_square_is_not_taken_for_a_rectifier() {
    let plant = Bench { slope: |[y], u| [(u * u - y) / 8.0], ..LAG };
    let fit = fitted(&plant.steps(600, 15, 1));
    assert!(fit.model.rectifier.is_none() && free_run(&fit, &plant.steps(600, 15, 2)) < 3.0 * plant.noise);
}
