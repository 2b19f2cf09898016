//! Jobs that no controller does, each of which must fail for its own cause.

use costate::Options;
use costate::verify::Fault;

use crate::{passed, solved, text};

/// The first fault, and all the causes.
#[track_caller]
fn failed(text: &str) -> (Fault, String) {
    let verdict = solved(text, Options { effort: 0.2, ..Options::default() }).verdict;
    assert!(!verdict.passed(), "{verdict}");
    (verdict.failures[0].fault.clone(), verdict.causes().join(" "))
}

#[test]
fn a_load_that_jumps_too_far_asks_for_a_rate_and_passes_with_one() {
    let (fault, causes) = failed(&text("load_step"));
    assert!(
        matches!(fault, Fault::Limit { .. }) && causes.contains("then `load` = ") && causes.contains("`rate`"),
        "{causes}"
    );
    passed(&text("load_step").replace("range = [-1, 1] }", "range = [-1, 1], rate = 0.5 }"));
}

#[test]
fn a_pendulum_that_gusts_blow_over() {
    let (fault, causes) = failed(&text("gusts"));
    assert!(
        matches!(fault, Fault::Astray { .. }) && causes.contains("`theta`") && causes.contains("noise"),
        "{causes}"
    );
}

#[test]
fn a_goal_that_the_actuator_cannot_reach_on_every_plant() {
    let (fault, causes) = failed(&text("out_of_reach"));
    assert!(matches!(fault, Fault::OutOfReach { control, .. } if control == "power"), "{causes}");
}

#[test]
fn a_target_that_moves_too_fast_unless_that_error_is_tolerated() {
    let (fault, causes) = failed(&text("too_fast"));
    assert!(matches!(fault, Fault::Astray { state, .. } if state == "x") && causes.contains("faster"), "{causes}");
    let tolerant = text("too_fast").replace("x = { start = [-1, 1]", "x = { start = [-1, 1], tolerance = 1.5");
    assert!(solved(&tolerant, Options { effort: 0.2, ..Options::default() }).verdict.passed());
}

#[test]
fn states_that_the_cost_weighs_are_judged_even_if_free() {
    let (fault, causes) = failed(&text("free_car"));
    assert!(matches!(fault, Fault::Astray { .. }) && causes.contains("`free`"), "{causes}");
}
