//! Proofs of loops whose answers are known, and of loops with faults too small for sampling.

use costate_autodiff::{Number, Tape};
use costate_controllers::{Cell, Controller};

use super::{design, work};
use crate::{Fault, Obstacle, Proof, Refusal, prove, prove_quickly};

/// A command of one brings it back from within ±2, and from nowhere else.
const RUNAWAY: &str = r#"
dt = 1
horizon = 60
cost = "x^2 + u^2"
[states]
x = { start = [-1.9, 1.9] }
[controls]
u = { limits = [-1, 1] }
[next]
x = "1.5*x + u"
"#;

const TROLLEY: &str = r#"
dt = 0.1
horizon = 100
cost = "x^2 + v^2 + u^2"
[states]
x = { start = [-1, 1] }
v = { start = [-1, 1] }
[controls]
u = { limits = [-2, 2] }
[next]
x = "x + dt*v"
v = "v + dt*u"
"#;

/// Enough work for any whole proof here. A proof that cannot be whole is given less.
const AMPLE: f64 = 20.0;
const BRIEF: f64 = 0.5;

fn attempt(text: &str, controller: &Controller, seconds: f64) -> Result<Proof, Refusal> {
    prove(&design(text), controller, &work(seconds), &mut |_| ())
}

/// The proof on one plant of the LQR for another.
fn proof(text: &str, nominal: &str, seconds: f64) -> Proof {
    attempt(text, &design(nominal).linear(), seconds).unwrap()
}

#[test]
fn a_basin_that_is_known_is_proved_up_to_its_edge_and_no_further() {
    let proof = proof(&RUNAWAY.replace("1.9", "4"), RUNAWAY, 3.0 * BRIEF);
    assert!((0.49..=0.5).contains(&proof.share), "{proof}");
    for (x, proved) in [(0.0, true), (1.95, true), (-1.95, true), (2.0, false), (-2.0, false), (3.0, false)] {
        assert_eq!(proof.covers(&[x], &[]), proved, "{x}");
    }
    assert!(proof.failure.unwrap().start.state[0].abs() >= 2.0);
}

#[test]
fn a_whole_proof_covers_the_corners_and_nothing_outside_and_runs_end_where_it_says() {
    let proof = proof(TROLLEY, TROLLEY, AMPLE);
    assert!(proof.is_whole() && proof.share == 1.0 && proof.failure.is_none(), "{proof}");
    assert!(
        proof.covers(&[1.0, -1.0], &[]) && !proof.covers(&[1.001, 0.0], &[]) && !proof.covers(&[f64::NAN, 0.0], &[])
    );
    let (mut lqr, mut state) = (design(TROLLEY).linear().start(), [1.0, 1.0]);
    for _ in 0..1000 {
        state = [state[0] + 0.1 * state[1], state[1] + 0.1 * lqr.step(&state, &[])[0]];
    }
    for (ending, value) in proof.endings.iter().zip(state) {
        assert!((value - ending.rest).abs() <= ending.within && ending.within < 0.002, "{ending:?}");
    }
}

#[test]
fn a_trap_a_millionth_of_the_range_wide_is_not_proved() {
    let bump = "exp(-((x - 0.43)/1e-6)^2 - ((v - 0.61)/1e-6)^2)";
    let text = (TROLLEY.replace("x + dt*v", &format!("x + dt*v*(1 - {bump})")))
        .replace("v + dt*u", &format!("v + dt*u*(1 - {bump})"));
    let proof = proof(&text, TROLLEY, BRIEF);
    assert!(!proof.is_whole() && !proof.covers(&[0.43, 0.61], &[]) && proof.covers(&[0.1, 0.0], &[]), "{proof}");
}

#[test]
fn a_pole_or_a_hole_in_the_equations_is_not_proved() {
    for fault in [
        "1e-30/(x - 1.2345)",
        "1e-30*sqrt(abs(x - 1.2345) - 1e-7)",
        "min(1e-300*exp(1e-3/((x - 1.2345)^2 + 1e-9)), 1e-9)",
    ] {
        let proof = proof(&RUNAWAY.replace("x + u", &format!("x + u + {fault}")), RUNAWAY, BRIEF);
        assert!(!proof.is_whole() && !proof.covers(&[1.2345], &[]) && proof.covers(&[0.5], &[]), "{fault}: {proof}");
    }
}

#[test]
fn a_limit_that_one_corner_just_breaks_is_told_from_one_that_it_just_keeps() {
    let (mut lqr, mut state, mut peak) = (design(TROLLEY).linear().start(), [1.0, 1.0], 0.0_f64);
    for _ in 0..100 {
        state = [state[0] + 0.1 * state[1], state[1] + 0.1 * lqr.step(&state, &[])[0]];
        peak = peak.max(state[0]);
    }
    let limited =
        |at: f64| TROLLEY.replace("x = { start = [-1, 1]", &format!("x = {{ limits = [-5, {at}], start = [-1, 1]"));
    assert!(proof(&limited(peak + 1e-4), TROLLEY, AMPLE).is_whole());
    let broken = proof(&limited(peak - 1e-4), TROLLEY, BRIEF);
    assert!(!broken.covers(&[1.0, 1.0], &[]) && broken.share < 1.0, "{broken}");
    assert!(matches!(broken.failure.unwrap().fault, Fault::Breach { name, .. } if name == "x"));
}

#[test]
fn a_command_beyond_the_files_limits_is_not_proved() {
    let proof = proof(&RUNAWAY.replace("[-1, 1]", "[-0.98, 0.98]"), RUNAWAY, BRIEF);
    assert!(proof.covers(&[0.5], &[]) && !proof.covers(&[1.5], &[]), "{proof}");
}

#[test]
fn starts_on_a_limit_are_proved() {
    let text = RUNAWAY.replace("1.9] }", "1.9], limits = [-1.9, 1.9] }");
    assert!(proof(&text, RUNAWAY, AMPLE).is_whole());
}

#[test]
fn a_start_counts_only_if_it_holds_for_every_value_of_a_parameter() {
    let text = RUNAWAY.replace("1.5*x", "a*x") + "[parameters]\na = { value = 1.5, range = [1.4, 1.6] }";
    let proof = proof(&text, RUNAWAY, BRIEF);
    // At worst, the basin ends at 1 / 0.6.
    assert!(proof.covers(&[1.5], &[]) && !proof.covers(&[1.67], &[]), "{proof}");
}

#[test]
fn references_delays_rates_and_tables_are_proved() {
    let texts = [
        TROLLEY.replace("x^2", "(x - goal)^2") + "[references]\ngoal = { range = [-1, 1] }",
        TROLLEY.replace("[-2, 2]", "[-2, 2], delay = 2"),
        TROLLEY.replace("[-2, 2]", "[-2, 2], rate = 10"),
        TROLLEY.replace("dt*u", "dt*(u - drag(v))")
            + "[tables]\ndrag = { axes = [[-3, -0.5, 0.7, 3]], values = [-1, -0.1, 0.14, 1] }",
    ];
    for text in texts {
        let proof = proof(&text, &text, AMPLE);
        assert!(proof.is_whole(), "{text}\n{proof}");
    }
}

#[test]
fn an_angle_is_proved_only_if_the_controller_wraps_it() {
    let plain = RUNAWAY.replace("1.5*x + u", "x + u").replace("1.9", "3");
    let angle = plain.replace("3] }", "3], angle = true }").replace("x^2", "wrap(x)^2");
    assert!(proof(&angle, &angle, AMPLE).is_whole());
    assert_eq!(proof(&angle, &plain, BRIEF).share, 0.0);
}

#[test]
fn a_loop_that_is_unstable_or_rests_beside_its_goal_is_not_proved() {
    let law = |gain: f64, offset: f64| Controller {
        step: Tape::trace(1, |_, x| vec![x[0] * gain + offset]),
        ..design(RUNAWAY).linear()
    };
    let [unstable, beside] = [law(-0.4, 0.0), law(-1.0, 0.1)].map(|law| attempt(RUNAWAY, &law, AMPLE).unwrap());
    assert_eq!(unstable.obstacle, Some(Obstacle::Unstable));
    assert!(matches!(beside.obstacle, Some(Obstacle::Elsewhere { offset, .. }) if (offset - 0.2).abs() < 1e-6));
    assert!([unstable, beside].iter().all(|it| it.share == 0.0 && it.failure.is_some() && it.theorem().is_none()));
}

#[test]
fn counted_work_gives_the_same_proof_on_any_number_of_threads() {
    let text = TROLLEY.replace("x = { start = [-1, 1]", "x = { limits = [-1.1, 1.1], start = [-1, 1]");
    let [one, three] = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| proof(&text, TROLLEY, BRIEF))
    });
    assert!(one.share < 1.0 && (one.share, one.cells) == (three.share, three.cells), "{one}\n{three}");
}

#[test]
fn a_quick_proof_is_whole_or_has_a_failing_start_or_is_not_made() {
    let (lqr, bump) = (design(RUNAWAY).linear(), "1.5*x + u + 4*exp(-((x - 0.5123)/1e-6)^2)");
    assert!(prove_quickly(&design(RUNAWAY), &lqr).unwrap().is_whole());
    let mut x =
        prove_quickly(&design(&RUNAWAY.replace("1.5*x + u", bump)), &lqr).unwrap().failure.unwrap().start.state[0];
    for _ in 0..20 {
        x = 1.5 * x + lqr.start().step(&[x], &[])[0] + 4.0 * (-((x - 0.5123) / 1e-6).powi(2)).exp();
    }
    assert!(x > 2.0);
    // The very ends of this range stand still, and no cell has its centre there.
    assert!(prove_quickly(&design(&RUNAWAY.replace("1.9", "2")), &lqr).is_none());
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let lqr = design(TROLLEY).linear();
    let integrating = Controller {
        memory: vec![Cell::new("integral")],
        step: Tape::trace(3, |_, at| vec![-at[0] - at[1] - at[2], at[2] + at[0].tanh()]),
        ..lqr.clone()
    };
    let cases = [
        (TROLLEY.to_owned(), &integrating, "`integral`"),
        (format!("{TROLLEY}[noise]\nv = 0.01"), &lqr, "noise"),
        (format!("offset_free = true{TROLLEY}"), &lqr, "`offset_free`"),
        (TROLLEY.replace("[-2, 2]", "[-2, 2], delay = 15"), &lqr, "are 17 together"),
        (format!("{TROLLEY}[margins]\ndelay = 0.01"), &lqr, "`delay` in `[margins]`"),
        (TROLLEY.replace("[-2, 2]", "[-2, 2], dead_band = 0.1"), &lqr, "`dead_band`"),
        (TROLLEY.replace("dt*u", "dt*(u - 0.1*delay(x, 1))"), &lqr, "`delay()`"),
        (RUNAWAY.to_owned(), &lqr, "inputs are [x, v]"),
    ];
    for (text, controller, words) in cases {
        let refusal = attempt(&text, controller, AMPLE).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}
