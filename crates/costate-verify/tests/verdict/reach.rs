//! What other commands could have done: at a fraction of the cost, or from a start that fails.

use costate_controllers::closed_loop::{ClosedLoop, Start, feasible_run};
use costate_plants::Interval;
use costate_verify::{Gap, Optimum};

use crate::{LAG, MASS, design, fails, judge, planted};

/// The gap for which the LQR fails, and the words for it.
#[track_caller]
fn gap(text: &str) -> (Gap, String) {
    let design = design(text);
    let verdict = judge(&design, &design.linear());
    let Optimum::FarAbove(gap) = verdict.optimum.clone() else { panic!("{verdict}") };
    assert!(!verdict.passed());
    (gap, verdict.causes().join(" "))
}

#[test]
fn a_deadline_is_not_met_by_resting() {
    let text = MASS.replace("100", "20").replace("x^2 + v^2 + u^2", "u^2 + 100*exp(-50*(t - 2)^2)*(x - 1)^2");
    let text =
        text.replace("[-1, 1]", "[-0.1, 0.1]").replace("[controls]", "t = { start = 0, free = true }\n[controls]");
    let (gap, causes) = gap(&format!("{text}t = '1'"));
    // Resting pays 100·(e^-0.5 + e^-2 + e^-4.5). A unit move in 1.9 s takes 3/1.9³ of effort, or 4.4 in steps.
    assert!((gap.cost - 75.3).abs() < 3.0 && (gap.reachable - 4.4).abs() < 0.5, "{gap:?}");
    assert!(causes.contains("not a rest point") && gap.restless.contains(&"x".into()), "{causes}");
}

#[test]
fn a_pendulum_that_should_swing_is_not_passed_for_standing_still() {
    let text = MASS.replace("x^2 + v^2 + u^2", "(v^2/2 + 9.81*(cos(0.5) - cos(x)))^2 + 0.01*u^2");
    let text = text.replace("v = \"u\"", "v = 'u - 0.1*v - 9.81*sin(x)'").replace("[-5, 5]", "[-6, 6]");
    let (gap, causes) = gap(&text.replace("x = { start = [-1, 1]", "x = { start = [-0.8, 0.8]"));
    assert!(causes.contains("not a rest point") && gap.restless.contains(&"v".into()), "{causes}");
}

#[test]
fn a_law_that_arrives_at_many_times_the_cost_fails() {
    // With a cheap command, the optimum costs x₀². A loop with the pole p costs that over 1 − p²: 2.3 and 7.4 times.
    let design = design(&LAG.replace("x^2 + u^2", "x^2 + 1e-6*u^2"));
    let with_pole = |pole: f64| judge(&design, &planted(&design, 0, |z| vec![z[0] * (pole - 0.9)]));
    assert!(with_pole(0.75).passed());
    let slow = with_pole(0.93);
    let Optimum::FarAbove(gap) = &slow.optimum else { panic!("{slow}") };
    assert!((gap.cost / gap.reachable * (1.0 - 0.93 * 0.93) - 1.0).abs() < 1e-3 && gap.restless.is_empty());
    assert!(!slow.passed() && !slow.causes().join(" ").contains("task"));
}

#[test]
fn a_run_that_has_not_arrived_is_compared_with_one_that_has() {
    // The optimum of x′ = x + u, ℓ = x² + u² costs φ·x₀², and its pole is 1/φ². This law has the pole 0.7.
    let design = design(&LAG.replace("a = 0.9", "a = 1").replace("60", "4"));
    let verdict = judge(&design, &planted(&design, 0, |z| vec![z[0] * -0.3]));
    let (golden, left) = (0.5 + 1.25_f64.sqrt(), 0.49_f64.powi(4));
    let exact = 1.09 * (1.0 - left) / 0.51 / golden + left - 1.0;
    assert!(matches!(verdict.optimum, Optimum::Compared { excess, .. } if (excess - exact).abs() < 1e-4), "{verdict}");
}

#[test]
fn a_failure_tells_a_lost_start_from_a_hopeless_one() {
    // With u within ±1, x′ = 2x + u can be brought back from within ±1 and from nowhere else.
    let doubling = LAG.replace("a = 0.9", "a = 2").replace("u = {}", "u = { limits = [-1, 1] }");
    let prospect = |starts: &str| {
        let design = design(&doubling.replace("start = [-1, 1]", starts));
        let timid = planted(&design, 0, |z| vec![Interval::new(-0.5, 0.5).clip(z[0] * -1.6)]);
        let (verdict, _) = fails(&design, &timid);
        (verdict.prospect.map(|it| it.savable), verdict.causes().join(" "))
    };
    let (lost, hopeless) = (prospect("start = [0.95, 0.99]"), prospect("start = [1.01, 1.05]"));
    assert!(lost.0 == Some(true) && lost.1.contains("training lost it"), "{lost:?}");
    assert!(hopeless.0 == Some(false) && hopeless.1.contains("widen a limit"), "{hopeless:?}");
}

#[test]
fn a_run_that_fails_after_a_change_of_reference_is_taken_up_there() {
    let text = LAG.replace("x^2 + u^2", "(x - r)^2").replace("start = [-1, 1]", "start = 0, limits = [-1.2, 1.2]");
    let design = design(&format!("{text}[references]\nr = {{ range = [-1, 1] }}"));
    // It overshoots by 15 %, which only a step of more than 4/3 toward an end turns into a breach.
    let (verdict, _) = fails(&design, &planted(&design, 0, |z| vec![z[1] * 1.15 - z[0] * 1.05]));
    let prospect = verdict.prospect.unwrap();
    assert!(prospect.savable && verdict.failures[0].changes.iter().any(|change| change.time == prospect.time));
}

#[test]
fn the_commands_found_keep_a_wall_a_rate_and_a_delay() {
    // Two steps of delay, and four in which the force grows to 2, leave a braking distance of 0.588 from a speed of one.
    let text = MASS.replace("x = { start = [-1, 1]", "x = { start = [-1, 1], limits = [-1, 1]");
    let design = design(&text.replace("[-5, 5]", "[-2, 2], rate = 5, delay = 2"));
    let system = ClosedLoop::new(design.problem(), design.sampled(), &design.linear()).unwrap();
    let search =
        |x: f64| feasible_run(&design, &system, &Start::new(design.problem(), &[x, 1.0], &[], &[0.0]), &[0.01; 2]);
    assert_eq!(search(0.43), Ok(None));

    let controls = search(0.39).unwrap().expect("there is room to brake").controls;
    let (mut x, mut v, mut last) = (0.39_f64, 1.0_f64, 0.0);
    for (step, force) in controls.iter().map(|control| control[0]).enumerate() {
        assert!(force.abs() <= 2.0 && (force - last).abs() <= 0.5 + 1e-12 && (step >= 2 || force == 0.0));
        for _ in 0..100 {
            (x, v, last) = (x + v * 1e-3 + force * 0.5e-6, v + force * 1e-3, force);
            assert!(x.abs() <= 1.0);
        }
    }
    assert!(x.abs() <= 0.01 && v.abs() <= 0.01);
}
