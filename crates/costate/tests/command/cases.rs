//! Awkward plants: each gets the right controller, or a refusal that names the cause.
//!
//! Gains are exact discrete LQR solutions, and costs those of open-loop optimisation over the horizon.

use std::f64::consts::TAU;

use crate::{Desk, Run, assert_near, example};

/// Checks the rest command, and the gain around the rest state.
#[track_caller]
fn with_gain(name: &str, rest: &[f64], command: f64, gain: &[f64]) -> Desk {
    let desk = Desk::trained(example(name));
    let (controller, problem) = (desk.controller(), costate::read(desk.path("p.toml"), &[]).unwrap());
    let act = |state: &[f64]| controller.start().step(state, &[])[0];
    assert!((act(rest) - command).abs() < 1e-4 * problem.controls[0].limits.radius(), "{}", act(rest));
    let (mut error, mut size) = (0.0_f64, 0.0_f64);
    for (index, (state, gain)) in problem.states.iter().zip(gain).enumerate() {
        let nudge = state.start.radius() / 100.0;
        let nudged = |by: f64| {
            let mut state = rest.to_vec();
            state[index] += by;
            act(&state)
        };
        (error, size) = (error.hypot((nudged(-nudge) - nudged(nudge)) / 2.0 - gain * nudge), size.hypot(gain * nudge));
    }
    assert!(error <= 0.03 * size, "the gain is {} off", error / size);
    desk
}

#[track_caller]
fn near_optimal(desk: &Desk, state: &str, optimum: f64) -> Run {
    let run = desk.simulate(&format!("--state={state}"));
    assert_near(run.cost(), optimum, 0.03);
    run
}

fn refusal(name: &str, words: &str) -> String {
    let desk = Desk::with(example(name));
    let said = desk.stop(2, "train p.toml --out out", words);
    assert!(!desk.path("out").exists());
    said
}

#[test]
fn a_mode_that_no_control_reaches_is_refused_by_name() {
    assert!(!refusal("one_fan", "far_cell").contains("near_cell"));
}

#[test]
fn a_discount_with_an_unstable_optimum_is_refused() {
    refusal("myopic", "discount");
}

#[test]
fn sampling_at_a_kilohertz() {
    near_optimal(&with_gain("kilohertz", &[0.0, 0.0], 0.0, &[0.999_134, 1.731_051]), "1,1", 5465.1);
}

#[test]
fn a_stiff_motor_without_substeps() {
    let desk = with_gain("stiff_motor", &[0.2, 200.0], 6.2, &[0.001_601_67, 0.053_339_3]);
    assert_near(desk.simulate("--state=-1,0").last("speed"), 200.0, 1e-4);
}

#[test]
fn a_heading_turns_the_short_way() {
    let desk = with_gain("heading", &[3.0, 0.0], 0.0, &[2.919_225, 1.513_852]);
    assert!(near_optimal(&desk, "-3,0", 1.1064).column("rudder")[0] < 0.0);
    let [here, a_turn_on] = [2.9, 2.9 + TAU].map(|heading| desk.controller().start().step(&[heading, 0.0], &[])[0]);
    assert_near(a_turn_on, here, 1e-4);
}

#[test]
fn a_delay_is_designed_for() {
    near_optimal(&with_gain("late_lift", &[0.0, 0.0], 3.27, &[84.025_34, 13.029_92]), "0.2,0.3", 105.31);
}

#[test]
fn a_rest_point_short_of_the_goal_is_found_and_told() {
    let desk = with_gain("oven", &[115.238_095], 47.619_048, &[1.710_687]);
    let notes = desk.json("out/report.json")["notes"].to_string();
    assert!(notes.contains("4.76") && notes.contains("power"), "{notes}");
}

#[test]
fn a_state_limit_is_kept() {
    let desk = with_gain("speed_limit", &[0.0, 0.0], 0.0, &[2.762_35, 2.507_54]);
    for (state, optimum) in [("5,0", 498.17), ("5,0.5", 580.63)] {
        assert!(near_optimal(&desk, state, optimum).peak("speed") <= 1.0 + 1e-5);
    }
}

#[test]
fn a_rate_limit_is_designed_for() {
    let desk = Desk::trained(example("slow_steering"));
    for (state, optimum) in [("1,0", 21.583), ("1,0.5", 42.992)] {
        let commands = [vec![0.0], near_optimal(&desk, state, optimum).column("steer")].concat();
        assert!(commands.array_windows().all(|[before, after]| (after - before).abs() <= 0.1001));
    }
}
