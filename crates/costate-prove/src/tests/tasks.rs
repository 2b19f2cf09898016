//! Proofs of tasks, under a policy so simple that each run is known.

use costate_autodiff::Tape;
use costate_controllers::Controller;
use costate_controllers::task::{Method, Policy, Strictness, TaskDesign};
use costate_equations::ProblemFile;

use super::work;
use crate::{Fault, Proof, Refusal, prove};

/// At full speed, `x` is at 0.05 or more after 21 steps from the lowest start.
const DASH: &str = r#"
dt = 0.1
horizon = 30
cost = "dt"
states = { x = { start = [-2, -1] } }
controls = { u = { limits = [-1, 1] } }
next = { x = "x + dt*u" }
goal = { x = [0.05, 0.3] }
"#;

fn design(text: &str) -> TaskDesign {
    TaskDesign::new(&ProblemFile::from_text("p.toml", text).problem().unwrap()).unwrap()
}

/// The controller for a task whose policy is full speed ahead.
fn hasty(text: &str) -> Controller {
    let design = design(text);
    let seen = design.training(Method::Gradients, Strictness::default()).observed;
    let actor = Tape::trace(seen, |graph, _| vec![graph.constant(2.0)]);
    design.controller(&Policy {
        method: Method::Gradients,
        strictness: Strictness::default(),
        critic: actor.clone(),
        actor,
    })
}

fn attempt(text: &str, nominal: &str) -> Result<Proof, Refusal> {
    prove(&design(text), &hasty(nominal), &work(0.3), &mut |_| ())
}

#[test]
fn a_goal_is_proved_with_the_steps_that_it_takes_and_not_with_one_less() {
    let brief = |steps: usize| DASH.replace("= 30", &format!("= {steps}"));
    let proof = attempt(&brief(21), DASH).unwrap();
    assert!(proof.is_whole() && proof.steps == Some(21), "{proof}");
    let proof = attempt(&brief(20), DASH).unwrap();
    assert!((0.94..=0.95).contains(&proof.share) && !proof.covers(&[-1.951], &[]), "{proof}");
    assert!(matches!(proof.failure.unwrap().fault, Fault::Missed { steps: 20, .. }));
}

#[test]
fn a_goal_that_some_runs_step_over_is_proved_only_for_the_others() {
    let narrow = DASH.replace("0.3]", "0.1]");
    let proof = attempt(&narrow, &narrow).unwrap();
    assert!((0.49..=0.5).contains(&proof.share), "{proof}");
    assert!(proof.covers(&[-1.53], &[]) && !proof.covers(&[-1.57], &[]));
}

#[test]
fn a_limit_counts_up_to_the_last_state() {
    let proof = attempt(&DASH.replace("-1] }", "-1], limits = [-3, 0.12] }"), DASH).unwrap();
    assert!((0.69..=0.7).contains(&proof.share) && !proof.covers(&[-1.07], &[]), "{proof}");
}

#[test]
fn a_controller_that_would_give_up_short_of_the_goal_is_refused() {
    let angle = DASH.replace("-1] }", "-1], angle = true }");
    let named = DASH.replace("goal = { x", "define = { y = \"x + 0.1*x^3\" }\ngoal = { y");
    for text in [DASH, &angle, &named, &DASH.replace("0.3]", "inf]")] {
        assert!(attempt(text, text).unwrap().is_whole(), "{text}");
        let refusal = attempt(&text.replace("[0.05", "[0.0501"), text).unwrap_err().to_string();
        assert!(refusal.contains("other bounds on"), "{refusal}");
    }
}

#[test]
fn a_fixed_duration_is_proved_for_the_starts_that_end_within_its_bounds() {
    // The clock adds 0.1 × (0 + 0.1 + … + 2.9) = 4.35, and the command 3.
    let timed = DASH.replace("goal = { x = [0.05, 0.3] }", "final = { x = [5.6, 7] }").replace("dt*u", "dt*(u + time)");
    let proof = attempt(&timed, &timed).unwrap();
    assert!((0.749..=0.75).contains(&proof.share) && proof.steps == Some(30), "{proof}");
    assert!(proof.covers(&[-1.749, 0.0], &[]) && !proof.covers(&[-1.751, 0.0], &[]));
    let refusal = attempt(&timed.replace("= 30", "= 31"), &timed).unwrap_err().to_string();
    assert!(refusal.contains("shorter `horizon`"), "{refusal}");
}

#[test]
fn commands_in_flight_before_a_task_are_zero() {
    let late = DASH.replace("[-1, 1] }", "[-1, 1], delay = 2 }");
    let proof = attempt(&late, &late).unwrap();
    assert!(proof.is_whole() && proof.steps >= Some(23), "{proof}");
    assert!(!attempt(&late.replace("= 30", "= 22"), &late).unwrap().covers(&[-2.0], &[]));
}
