//! The paper's adaptive critic, off line and on line.

use costate_autodiff::Number;
use costate_fpd::{Covariance, Densities, Error, Normal, Rule, Schedule, Settings, Task};
use serde_json::Value::Null;

use crate::reference::*;

#[test]
fn the_target_s_fixed_point_is_the_true_costate() {
    for (problem, answer) in LINEAR.map(case) {
        assert!(matrix_error(&probed_curvature(problem), &answer["probe"]["M"]) < 1e-9);
    }
}

#[test]
fn an_affine_critic_finds_the_optimum_with_set_points_from_zero_weights() {
    let (problem, answer) = case("linear_3x2");
    let task = linear(problem, &problem["set_point"]).task().unwrap();
    let agent = learn(&task, scattered(16, 3, 2.0, 0), &Settings::default()).unwrap();
    let law = learned_law(&agent, 3);
    assert!(law_errors(&slopes(3, |x| agent.costate(x)), &law, &answer["optimal"]).iter().all(|&error| error < 1e-6));
    assert!(error(&law.density.mean, &numbers(&answer["set_point"]["c0"])) < 1e-6);
    assert!(error(&agent.costate(&[0.0; 3]), &numbers(&answer["set_point"]["p"])) < 1e-6);
}

#[test]
fn the_paper_s_covariances_keep_the_gain_and_lose_on_the_rate() {
    let (problem, answer) = case("section5");
    let plant = linear(problem, &Null);
    let rate = |covariance| {
        let settings = Settings {
            critic_units: 5,
            covariance,
            random_start: true,
            rounds: 40,
            rule: Some(Rule::product(&[2; 3])),
            ..Settings::default()
        };
        let law = learned_law(&learn(&plant.task().unwrap(), scattered(48, 2, 4.0, 0), &settings).unwrap(), 2);
        assert!(matrix_error(&law.gain, &answer["optimal"]["C"]) < 0.02);
        plant.evaluate(law).unwrap().constant
    };
    assert!(error(&[rate(Covariance::Ideal)], &numbers(&answer["ideal_covariance"]["rate"])) < 1e-3);
    assert!(rate(Covariance::Residual) > 3.1);
}

#[test]
fn policy_iteration_needs_a_stabilising_start_and_says_so() {
    // With zero weights the controller does nothing, which suffices only if the plant is stable.
    let learnt = |pole: f64| {
        let task = Task::trace(1, 1, |x, u| {
            let unit = |mean| Normal::independent(&[mean], &[x[0].constant(1.0)]);
            let centred = || unit(x[0].constant(0.0));
            Densities { plant: unit(x[0] * pole + u[0]).into(), ideal_state: centred(), ideal_control: centred() }
        });
        let settings = Settings { schedule: Schedule::PolicyIteration, ..Settings::default() };
        learn(&task.unwrap(), scattered(8, 1, 1.0, 0), &settings)
    };
    // W = 1 + W / (4 + 4 W), and C = −W / (2 + 2 W).
    let weight = (1.0 + 65_f64.sqrt()) / 8.0;
    assert!((learned_law(&learnt(0.5).unwrap(), 1).gain[0] + weight / (2.0 + 2.0 * weight)).abs() < 1e-7);
    assert_eq!(learnt(2.0).unwrap_err(), Error::Diverged { round: 1 });
}

#[test]
fn a_mixture_finds_both_modes_and_their_weights() {
    let (problem, answer) = case("nonlinear_bimodal");
    let settings = Settings {
        critic_units: 6,
        controller_units: 4,
        components: 2,
        covariance: Covariance::PerState,
        rule: Some(Rule::product(&[5, 3])),
        rounds: 50,
        ..Settings::default()
    };
    let agent = learn(&Task::new(&nonlinear(problem, 2)).unwrap(), scattered(48, 1, 3.0, 0), &settings).unwrap();
    let found = grid_rate(problem, |x| components(&agent.density(&[x])));
    assert!((found - rate(&answer["best_two_mixture"])).abs() < 0.005, "{found}");
}

#[test]
fn on_line_learning_masters_an_unstable_plant_that_it_has_never_seen() {
    let (problem, answer) = case("linear_2x1");
    let (mut online, state) = (learn_on_line(problem, 2_000), [0.0; 2]);
    let excess =
        linear(problem, &Null).evaluate(learned_law(online.agent(), 2)).unwrap().constant - rate(&answer["optimal"]);
    assert!(excess < 0.05, "{excess}");
    let noise = online.model().unwrap().density(&state, &[0.0]).likeliest().covariance_matrix();
    assert!(matrix_error(&noise, &problem["noise_cov"]) < 0.15, "{noise}");
    assert!(online.observe(&state, &[f64::NAN], &state).is_err());
}
