//! Conditionals, delays, mass matrices, implicit definitions, transfer functions and the keys of real hardware.

use costate_equations::ErrorKind::{Conflict, Invalid, NotANumber, Syntax};
use costate_plants::{Interval, Local, Problem, Sampled};

use crate::diagnostics::refused;
use crate::{edited, extended, read, slopes, try_read};

/// The cart, with this acceleration, and with more sections.
fn driven_by(acceleration: &str, more: &str) -> String {
    edited("u/mass", acceleration) + more
}

fn acceleration(problem: &Problem, x: f64) -> f64 {
    slopes(problem, &[x, 0.0], &[0.0], &[])[1]
}

/// What the sensors read at each step, from a standstill, when the controls jump to `control` at step zero.
fn step_response(problem: &Problem, control: &[f64], steps: usize) -> Vec<Vec<f64>> {
    let (step, sensors) = (Sampled::new(problem).unwrap().step, problem.sensors());
    let mut state = vec![0.0; problem.states.len()];
    let advance = |time: usize| {
        let acting = problem.controls.iter().zip(control).map(|(it, &u)| if time < it.delay { 0.0 } else { u });
        let point = problem.point(&state, &acting.collect::<Vec<_>>(), &[]);
        state = step.evaluate(&point);
        sensors.evaluate(&point)
    };
    (0..steps).map(advance).collect()
}

#[test]
fn comparisons_and_roundings_have_their_usual_values() {
    type Formula = fn(f64) -> f64;
    let cases: [(&str, Formula); 8] = [
        ("x < 0.5", |x| f64::from(x < 0.5)),
        ("x <= 0.5", |x| f64::from(x <= 0.5)),
        ("2*x > 2 - 1", |x| f64::from(x > 0.5)),
        ("3*(x >= 0.5)", |x| 3.0 * f64::from(x >= 0.5)),
        ("if(x < 0, x^2, 7)", |x| if x < 0.0 { x * x } else { 7.0 }),
        ("floor(3*x)", |x| (3.0 * x).floor()),
        ("round(x)", f64::round),
        ("mod(x, 0.3)", |x| x.rem_euclid(0.3)),
    ];
    for (text, exact) in cases {
        let problem = read(&driven_by(text, ""));
        for x in [-2.5, -0.5, -0.2, 0.0, 0.4, 0.5, 0.7, 1.5] {
            assert!((acceleration(&problem, x) - exact(x)).abs() < 1e-12, "{text} at {x}");
        }
    }
    refused(&driven_by("0 < x < 1", ""), Syntax, "< 1", "two values at a time");
}

#[test]
fn a_branch_that_is_not_taken_spoils_neither_value_nor_slope() {
    let problem = read(&driven_by("if(x > 0, power, 3*x)", "[define]\npower = \"x^1.5 + ln(x)*x\""));
    let mut local = Local::new(&problem.dynamics.equations, 1);
    for (x, slope) in [(-0.5, 3.0), (0.25, 0.75 + 0.25_f64.ln() + 1.0)] {
        assert!((local.jacobian(&problem.point(&[x, 0.0], &[0.0], &[]))[(1, 0)] - slope).abs() < 1e-12, "at {x}");
    }
}

#[test]
fn a_switch_within_a_sample_is_placed_closely() {
    let problem = read(&driven_by("if(x > 0, -1, 0)", ""));
    let step = Sampled::new(&problem).unwrap().step;
    for share in [0.02, 0.21, 0.47, 0.55, 0.93] {
        // At unit speed, the cart reaches zero after this share of the sample.
        let speed = step.evaluate(&problem.point(&[-0.1 * share, 1.0], &[0.0], &[]))[1];
        assert!((speed - (1.0 - 0.1 * (1.0 - share))).abs() < 0.1 / 40.0, "{speed} for {share}");
    }
}

#[test]
fn new_names_yield_to_a_file_s_own() {
    let text = driven_by(
        "delay(x) + floor",
        "[tables]\ndelay = { axes = [0, 1], values = [0, 2] }\n[define]\nfloor = \"floor(2.5)\"",
    );
    assert!((acceleration(&read(&text), 0.5) - 3.0).abs() < 1e-12);
}

#[test]
fn a_delay_is_that_of_exact_discretisation() {
    let problem =
        read(&driven_by("delay(u, 3) - delay(u, 5)/2", "").replace("x = \"speed\"", "x = \"delay(u, 1) - x\""));
    assert_eq!((problem.states.len(), problem.measurements.len()), (7, 2));
    for (step, seen) in step_response(&problem, &[1.0], 12).into_iter().enumerate() {
        let since = |delay: usize| 0.1 * step.saturating_sub(delay) as f64;
        assert!((seen[0] - (1.0 - (-since(1)).exp())).abs() < 1e-6, "{seen:?} at step {step}");
        assert!((seen[1] - (since(3) - since(5) / 2.0)).abs() < 1e-12, "{seen:?} at step {step}");
    }
    refused(&driven_by("delay(u, 0.5)", ""), Invalid, "0.5", "whole number");
}

#[test]
fn transfer_functions_have_their_exact_step_responses() {
    let text = "dt = 0.25\nhorizon = 50\ncost = \"y^2 + z^2\"\n[controls]\nu = {}\nv = {}\n[transfer]\n\
        y = { start = 0, u = { num = 3, den = [2, 1], delay = 0.5 }, v = { num = [-4, 2], den = [1, 3, 2], delay = 1 } }\n\
        z = { start = 0, u = { num = [1, 3], den = [1, 0], delay = 1.25 } }";
    let problem = read(text);
    assert_eq!([problem.controls[0].delay, problem.controls[1].delay], [2, 4]);
    for (step, seen) in step_response(&problem, &[1.0, 2.0], 30).into_iter().enumerate() {
        let since = |delay: f64| (0.25 * step as f64 - delay).max(0.0);
        let from_v = 1.0 - 6.0 * (-since(1.0)).exp() + 5.0 * (-2.0 * since(1.0)).exp();
        let y = 3.0 * (1.0 - (-since(0.5) / 2.0).exp()) + 2.0 * from_v;
        let z = f64::from(step >= 5) + 3.0 * since(1.25);
        // The integrator is chosen for a ten-thousandth of each step's change.
        assert!((seen[0] - y).abs() < 3e-4 && (seen[1] - z).abs() < 1e-12, "{seen:?} at step {step}, not {y} and {z}");
    }
    refused(&text.replace("1.25", "1.3"), Invalid, "1.3", "whole number of samples");
    refused(&text.replace("[1, 3]", "[1, 1, 3]"), Invalid, "[1, 1, 3]", "no higher degree");
}

#[test]
fn a_mass_matrix_is_inverted() {
    let problem = read(&extended("[mass]\nx = { x = 2, speed = \"x\" }\nspeed = { x = 1, speed = \"mass\" }"));
    let found = slopes(&problem, &[0.5, 3.0], &[4.0], &[]);
    assert!((2.0 * found[0] + 0.5 * found[1] - 3.0).abs() + (found[0] + 2.0 * found[1] - 2.0).abs() < 1e-12);
    refused(
        &extended("[mass]\nx = { x = 1, speed = 2 }\nspeed = { x = 1, speed = \"mass\" }"),
        Invalid,
        "mass]",
        "singular",
    );
}

#[test]
fn an_implicit_definition_is_solved_with_its_slope() {
    let kepler = read(&driven_by("e", "[define]\ne = \"3*x + 0.6*sin(e)\""));
    let mut local = Local::new(&kepler.dynamics.equations, 1);
    for x in [-0.9, 0.0, 0.1, 1.0] {
        let (e, slope) = (acceleration(&kepler, x), local.jacobian(&kepler.point(&[x, 0.0], &[0.0], &[]))[(1, 0)]);
        assert!((e - 0.6 * e.sin() - 3.0 * x).abs() < 1e-12 && (slope - 3.0 / (1.0 - 0.6 * e.cos())).abs() < 1e-9);
    }
    // It has no value at zero, where the iteration begins.
    let root = acceleration(&read(&driven_by("w", "[define]\nw = \"2 + x - ln(w)\"")), 0.5);
    assert!((root + root.ln() - 2.5).abs() < 1e-12);
    refused(&driven_by("w", "[define]\nw = \"w^2 + 2 + x\""), NotANumber, "w^2", "not a number");
}

#[test]
fn tables_may_be_linear_and_periodic() {
    let with = |keys: &str| {
        driven_by("f(x)", &format!("[tables]\nf = {{ axes = [0, 1, 3, 4], values = [1, 3, -1, 1], {keys} }}"))
    };
    let (linear, both, smooth) =
        (read(&with("linear = true")), read(&with("linear = true, periodic = true")), read(&with("periodic = true")));
    for (x, extended, repeated) in [(0.25, 1.5, 1.5), (2.5, 0.0, 0.0), (6.0, 5.0, 1.0), (-2.5, -4.0, 2.0)] {
        assert!((acceleration(&linear, x) - extended).abs() + (acceleration(&both, x) - repeated).abs() < 1e-12, "{x}");
    }
    let [before, at, after] = [-1e-6, 0.0, 1e-6].map(|x| acceleration(&smooth, 8.0 + x));
    assert!((at - 1.0).abs() < 1e-12 && after > at && ((after - at) / (at - before) - 1.0).abs() < 1e-4);
    refused(&with("periodic = true").replace("-1, 1],", "-1, 2],"), Invalid, "f = ", "same values at both ends");
}

#[test]
fn margins_become_uncertain_parameters() {
    let problem = read(&extended("[margins]\ngain = [0.8, 1.5]\ndelay = 0.25"));
    assert_eq!((problem.stated_margins(), problem.margins.delay), ((Some(Interval::new(0.8, 1.5)), Some(0.25)), 2.5));
    let strong = problem.point_with(&[0.0, 0.0], &[2.0], &[], &[1.5]);
    assert_eq!((problem.dynamics.equations.evaluate(&strong)[1], problem.cost().evaluate(&strong)[0]), (1.5, 4.0));
    refused(&extended("[margins]\ngain = [1.1, 1.5]"), Invalid, "[1.1", "holds 1");
}

#[test]
fn a_dead_band_narrows_what_the_plant_can_get() {
    assert_eq!(read(&edited("[-3, 3]", "[-3, 2], dead_band = 0.5")).controls[0].limits, Interval::new(-2.5, 1.5));
    refused(&edited("[-3, 3]", "[-3, 3], dead_band = 3"), Invalid, "3 }", "less than the largest");
    refused(&edited("[-3, 3]", "[-3, 3], rate = 1, dead_band = 0.5"), Conflict, "dead_band", "leap");
}

#[test]
fn a_late_sensor_reads_what_a_prompt_one_did() {
    let sensors = "[measurements]\nnow = { value = \"x + speed\" }\nlate = { value = \"x + speed\", delay = 3 }";
    let seen = step_response(&read(&extended(sensors)), &[1.0], 9);
    assert!(seen[8][1] > 0.2 && seen.windows(4).all(|steps| (steps[0][0] - steps[3][1]).abs() < 1e-12), "{seen:?}");
}

#[test]
fn starts_that_leave_next_to_nothing_are_refused() {
    let error = try_read(&extended("[define]\nsum = \"x + speed\"\n[starts]\nsum = [2.9, inf]")).unwrap_err();
    assert!(error.to_string().contains("less than a hundredth"), "{error}");
}
