//! Margins, dead bands, real sensors and take-over, each tried on a simulation of its own.

use std::f64::consts::{PI, TAU};

use costate::ProblemFile;
use costate::controllers::design::Design;
use costate::controllers::observer;
use costate::verify::Settings;
use costate::{Checked, Controller, Options, Problem};

use crate::{Desk, assert_near, example};

const VALVE: &str = include_str!("../hardware/valve_takeover.toml");
const COLD_START: &str = include_str!("../hardware/cold_start.toml");
/// `x′ = x + u`, whose optimal gain is the inverse of the golden ratio.
const TANK: &str = "dt = 2\nhorizon = 60\ncost = \"x^2 + u^2\"\n[states]\nx = { start = [-1, 1] }\n\
                    [controls]\nu = { limits = [-5, 5] }\n[next]\nx = \"x + u\"\n";

fn read(text: &str) -> Problem {
    ProblemFile::from_text("p.toml", text).problem().unwrap_or_else(|error| panic!("{error}"))
}

fn solve(text: &str) -> Checked {
    costate::solve(&read(text), &Options { effort: 0.5, ..Options::default() }).unwrap()
}

#[track_caller]
fn passed(text: &str) -> Checked {
    let checked = solve(text);
    assert!(checked.verdict.passed(), "{}\n{}", checked.verdict, checked.verdict.causes().join("\n"));
    checked
}

/// The LQR behind its estimator.
fn lqr(text: &str) -> Controller {
    let design = Design::new(&read(text)).unwrap();
    observer::complete(&design, &design.linear_law()).unwrap()
}

fn passes(text: &str, controller: &Controller) -> bool {
    costate::verify::passes(&Design::new(&read(text)).unwrap(), controller, &Settings::default()).unwrap()
}

#[test]
fn a_pole_stays_up_at_every_corner_of_its_margins() {
    let Checked { trained, verdict, .. } = passed(example("loose_cart"));
    assert!(verdict.to_string().contains("Price of margins") && verdict.price.is_some_and(|it| it.with > it.without));
    for (gain, late) in [(0.7, false), (0.7, true), (1.3, false), (1.3, true)] {
        let (mut running, [mut x, mut v, mut theta, mut omega], mut last) =
            (trained.controller.start(), [1.0, 0.5, 0.25, 0.5_f64], 0.0);
        for _ in 0..300 {
            let command = running.step(&[x, v, theta, omega], &[])[0];
            let force = gain * if late { std::mem::replace(&mut last, command) } else { command };
            for _ in 0..50 {
                let push = (force + 0.05 * omega * omega * theta.sin()) / 1.1;
                let alpha = (9.8 * theta.sin() - theta.cos() * push) / (2.0 / 3.0 - 0.05 * theta.cos().powi(2) / 1.1);
                (v, omega) = (v + 1e-3 * (push - 0.05 * alpha * theta.cos() / 1.1), omega + 1e-3 * alpha);
                (x, theta) = (x + 1e-3 * v, theta + 1e-3 * omega);
            }
        }
        assert!(x.abs() < 0.01 && theta.abs() < 0.001, "{x} and {theta} with {gain} and {late}");
    }
}

#[test]
fn stated_margins_are_judged_with_the_limits() {
    // The LQR does not overshoot, but with a sample of delay or twice the gain it does, though it stays stable.
    let limited = TANK.replace("start = [-1, 1]", "start = [0, 1], limits = [-0.1, 2]");
    let controller = lqr(&limited);
    for (margins, kept) in [("gain = [0.5, 1.5]", true), ("gain = [1, 2]", false), ("delay = 2", false)] {
        assert_eq!(passes(&format!("{limited}[margins]\n{margins}"), &controller), kept, "{margins}");
    }
}

#[test]
fn margins_that_cannot_be_had_fail_and_name_some_that_can() {
    // With a pole at 2, no gain serves actuators that differ by a factor of more than 3, and no filter more than 9.
    let unstable = TANK.replace("x + u\"", "2*x + u\"").replace("[-5, 5]", "[-50, 50]");
    let verdict = solve(&format!("{unstable}[margins]\ngain = [0.3, 3.3]\ndelay = 0")).verdict;
    let advice = verdict.causes().pop().unwrap();
    assert!(!verdict.passed() && advice.contains("can be had"), "{advice}");
    passed(&format!("{unstable}[margins]\n{}\ndelay = 0", advice.split('`').nth(1).unwrap()));
}

#[test]
fn the_reported_margins_are_those_of_the_textbook() {
    let checked = passed(TANK);
    let found = &checked.verdict.margins.as_ref().unwrap().at_rest.as_ref().unwrap().loops[0];
    // The open loop is k/(z − 1), with magnitude k/(2 sin(θ/2)) and phase −(π + θ)/2.
    let gain = (5_f64.sqrt() - 1.0) / 2.0;
    let crossover = 2.0 * (gain / 2.0).asin();
    assert_near(found.gain.high, 2.0 / gain, 1e-3);
    assert_near(found.phase, ((PI - crossover) / 2.0).to_degrees(), 1e-3);
    assert_near(found.delay, 2.0 * (PI - crossover) / 2.0 / crossover, 1e-3);
    assert!(found.gain.low == 0.0 && checked.html("tank").contains("Frequency response"));
}

#[test]
fn a_dead_band_is_made_up_for_and_a_wider_one_is_found_out() {
    let with = |width: f64| TANK.replace("[-5, 5]", &format!("[-0.7, 0.7], dead_band = {width}"));
    let controller = lqr(&with(0.2));
    for (x, command) in [(0.0, 0.0), (0.1, -0.261_803), (-0.1, 0.261_803), (3.0, -0.7)] {
        assert!((controller.start().step(&[x], &[])[0] - command).abs() < 1e-5, "at {x}");
        assert!((controller.guarded().step.evaluate(&[x, 0.0, 0.0])[0] - command).abs() < 1e-5, "at {x}");
    }
    assert!(passes(&with(0.2), &controller) && !passes(&with(0.3), &controller));
}

#[test]
fn a_slow_and_late_camera_brings_a_cart_home_on_a_slope() {
    let (mut running, mut positions, mut v) = (passed(example("camera")).trained.controller.start(), vec![-1.0], 0.0);
    for step in 0..600 {
        let picture = if step % 4 == 0 && step >= 6 { positions[step - 6] } else { f64::NAN };
        v += 0.02 * (running.step(&[picture], &[0.7])[0] - 0.2 * v - 0.3);
        positions.push(positions[step] + 0.02 * v);
    }
    assert!(positions[500..].iter().all(|x| (x - 0.7).abs() < 2e-3), "{}", positions[600]);
}

#[test]
fn a_bias_is_learnt_where_it_shows_and_fails_where_it_does_not() {
    let biased = format!("{TANK}[measurements]\nlevel = {{ value = \"x\", bias = [-0.2, 0.2] }}");
    assert!(!passes(&biased, &lqr(&biased)));
    let tolerant = biased.replace("start = [-1, 1]", "start = [-1, 1], tolerance = 0.3");
    assert!(passes(&tolerant, &lqr(&tolerant)));

    let (mut running, mut x) = (lqr(&biased.replace("x + u\"", "0.8*x + u\"")).start(), 1.0);
    for _ in 0..100 {
        x = 0.8 * x + running.step(&[x + 0.2], &[])[0];
    }
    assert!(x.abs() < 0.01, "{x}");
}

#[test]
fn a_counter_that_wraps_leaves_no_cell_to_grow() {
    let text = include_str!("../hardware/spindle.toml");
    for late in [0, 2] {
        let mut running = lqr(&text.replace("step =", &format!("delay = {late}, step ="))).start();
        // A year into the run.
        let (mut angles, mut speed, mut worst) = (vec![1e10_f64], 0.0, 0.0_f64);
        for step in 0..20_000_usize {
            let counts =
                step.checked_sub(late).map_or(f64::NAN, |then| (angles[then] / TAU * 4096.0).round() % 65536.0);
            let settled = 20.0 * running.step(&[counts * TAU / 4096.0], &[300.0])[0];
            let gone = (speed - settled) * -(-0.01_f64).exp_m1();
            angles.push(angles[step] + 1e-3 * settled + gone / 10.0);
            speed -= gone;
            worst = if step < 1000 { 0.0 } else { worst.max((speed - 300.0).abs()) };
        }
        assert!(worst < 0.1, "{worst}");
        assert!(running.memory.iter().all(|cell| cell.0[0].abs() < 400.0));
    }
    let cautions = passed(&text.replace(", wraps = \"32*pi\"", "")).verdict.cautions;
    assert!(cautions.iter().any(|caution| caution.contains("`wraps`")), "{cautions:?}");
}

#[test]
fn the_c_and_the_library_take_over_without_a_bump() {
    for text in [VALVE.to_owned(), format!("offset_free = true\n{VALVE}")] {
        let desk = Desk::trained(&text);
        desk.write("driver.c", include_str!("drivers/takeover.c"));
        let script = "cc -std=c99 -O2 -Wall -Wextra -Werror -Iout driver.c out/controller.c -lm -o driver && ./driver";
        let printed: Vec<f64> = desk.expect(0, script).stdout.lines().map(|line| line.parse().unwrap()).collect();
        let mut running = desk.controller().start();
        for _ in 0..40 {
            running.step(&[16.8], &[24.0]);
            running.track(&[20.0]);
            running.track(&[f64::NAN]);
        }
        // The motor moves 5 % in a step, and the room is far too cold.
        assert_eq!((printed, running.step(&[16.8], &[24.0])), (vec![25.0, 30.0], vec![25.0]));
    }
}

#[test]
fn an_estimator_that_tracks_winds_nothing_up() {
    let text = format!("offset_free = true\n{TANK}[measurements]\nlevel = {{ value = \"x\" }}");
    let (mut running, mut x) = (lqr(&text).start(), 0.0);
    for step in 0..50 {
        running.step(&[x], &[]);
        let manual = if step < 10 { 0.05 } else { 0.0 };
        running.track(&[manual]);
        x += manual;
    }
    let fresh = lqr(&text).start().step(&[x], &[])[0];
    assert_near(running.step(&[x], &[])[0], fresh, 1e-2);
}

#[test]
fn a_limit_that_runs_start_beyond_binds_once_it_is_regained() {
    passed(COLD_START);
    // From above the upper limit, a gain of 1.3 falls below the lower one; and from below, the other way round.
    let outside = |start: &str| TANK.replace("start = [-1, 1]", &format!("start = {start}, limits = [-0.1, 0.1]"));
    for start in ["[0.5, 1]", "[-1, -0.5]"] {
        let with_gain = |gain: f64| {
            let step = costate::autodiff::Tape::trace(1, |_, x| vec![x[0] * -gain]);
            passes(&outside(start), &Controller { step, ..lqr(TANK) })
        };
        assert!(with_gain(0.5) && !with_gain(1.3), "{start}");
    }
}

#[test]
fn starts_all_round_a_pillar_keep_clear_of_it() {
    let checked = passed(include_str!("../hardware/pillar.toml"));
    let starts = || checked.verdict.evidence.cases.iter().map(|(case, _)| &case.start.state);
    assert!(
        starts().all(|at| (at[0] + 2.2).hypot(at[1]) >= 0.9) && starts().any(|at| (at[0] + 2.2).hypot(at[1]) < 1.0)
    );
}

#[test]
fn an_arm_with_a_mass_matrix_moves_as_the_one_inverted_by_hand() {
    let (by_hand, _) = example("twolink").split_once("w1 = \"(m22").unwrap();
    let rest = "w1 = \"net1\"\nw2 = \"net2\"\n[mass]\nw1 = { w1 = \"m11\", w2 = \"m12\" }\nw2 = { w1 = \"m12\", w2 = \"m22\" }";
    let [ours, theirs] = [&format!("{by_hand}{rest}"), example("twolink")].map(|text| {
        let problem = read(text);
        problem.dynamics.equations.evaluate(&problem.point(&[0.3, -1.1, 0.7, 2.0], &[5.0, -3.0], &[0.0, 0.0]))
    });
    ours.into_iter().zip(theirs).for_each(|(ours, theirs)| assert_near(ours, theirs, 1e-12));
}

#[test]
fn delays_on_every_path_and_an_implicit_current_pass() {
    passed(include_str!("../hardware/crossed_delays.toml"));
    passed(include_str!("../hardware/solar_dae.toml"));
}
