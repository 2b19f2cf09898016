//! The automatic trainer against open-loop optima that IPOPT found.

use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_strategies::automatic::{Options, Trained, train};
use serde_json::Value;

fn data(file: &str) -> String {
    format!("{}/tests/data/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn trained(name: &str, effort: f64) -> (Design, Trained) {
    let design = Design::new(&costate_equations::read(data(&format!("{name}.toml")), &[]).unwrap()).unwrap();
    let trained = train(&design, &Options { seed: 1, effort }, &mut |_| {});
    (design, trained)
}

/// The cost above the best known, as a share of it.
fn excess(name: &str, effort: f64) -> f64 {
    let (design, Trained { controller, .. }) = trained(name, effort);
    let known: Value =
        serde_json::from_str(&std::fs::read_to_string(data(&format!("{name}.optimum.json"))).unwrap()).unwrap();
    let [states, references]: [Vec<Vec<f64>>; 2] =
        ["starts", "references"].map(|key| serde_json::from_value(known[key].clone()).unwrap());
    let best: Vec<f64> = serde_json::from_value(known["optimal_cost"].clone()).unwrap();
    let start = |(state, reference): (&Vec<f64>, &Vec<f64>)| {
        Start::new(design.problem(), state, reference, &design.rest(reference).control)
    };
    let starts: Vec<Start> = states.iter().zip(&references).map(start).collect();
    let system = ClosedLoop::new(design.problem(), design.sampled(), &controller).unwrap();
    let costs = system.costs(&starts, design.problem().horizon, &Conditions::default());
    costs.iter().sum::<f64>() / best.iter().sum::<f64>() - 1.0
}

#[test]
fn regulators_come_within_a_twentieth_of_a_percent() {
    for name in ["vanderpol", "tanks"] {
        let excess = excess(name, 1.0);
        assert!(excess.abs() < 5e-4, "{name} is {excess} above the optimum");
    }
}

#[test]
fn plants_that_must_first_move_away_are_found_out() {
    for name in ["pendulum", "mountaincar"] {
        let excess = excess(name, 0.5);
        assert!(excess.abs() < 0.04, "{name} is {excess} above the optimum");
    }
}

#[test]
fn a_small_effort_already_beats_the_lqr() {
    // The clipped LQR is 3.9 % above the optimum.
    assert!(excess("vanderpol", 0.05) < 0.01);
}

#[test]
fn threads_do_not_change_the_controller() {
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let [one, three] = [1, 3].map(|threads| on(threads).install(|| trained("pendulum", 0.25).1.controller));
    assert_eq!(one, three);
}
