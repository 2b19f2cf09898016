//! The automatic trainer against open-loop optima that IPOPT found.

use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_strategies::automatic::{Learnt, Options, Stage, Trained, learn, train};
use serde_json::Value;

fn data(file: &str) -> String {
    format!("{}/tests/data/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn read(name: &str) -> Design {
    Design::new(&costate_equations::read(data(&format!("{name}.toml")), &[]).unwrap()).unwrap()
}

fn trained(name: &str, effort: f64) -> (Design, Trained) {
    let design = read(name);
    let trained = train(&design, &Options { seed: 1, effort }, &mut |_| {});
    (design, trained)
}

/// The cost above the best known, as a share of it.
fn excess(name: &str, effort: f64) -> f64 {
    let (design, Trained { controller, .. }) = trained(name, effort);
    excess_of(name, &design, &controller)
}

fn excess_of(name: &str, design: &Design, controller: &Controller) -> f64 {
    let known: Value =
        serde_json::from_str(&std::fs::read_to_string(data(&format!("{name}.optimum.json"))).unwrap()).unwrap();
    let [states, references]: [Vec<Vec<f64>>; 2] =
        ["starts", "references"].map(|key| serde_json::from_value(known[key].clone()).unwrap());
    let best: Vec<f64> = serde_json::from_value(known["optimal_cost"].clone()).unwrap();
    let start = |(state, reference): (&Vec<f64>, &Vec<f64>)| {
        Start::new(design.problem(), state, reference, &design.rest(reference).control)
    };
    let starts: Vec<Start> = states.iter().zip(&references).map(start).collect();
    let system = ClosedLoop::new(design.problem(), design.sampled(), controller).unwrap();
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
    // The clipped LQR is stuck below the top, or in another well.
    // One start that takes a swing too many costs 2 to 3 %, and which do differs between instruction sets.
    for (name, bound) in [("pendulum", 0.015), ("mountaincar", 0.04), ("junction", 0.05)] {
        let excess = excess(name, 1.0);
        assert!(excess.abs() < bound, "{name} is {excess} above the optimum");
    }
}

#[test]
fn a_little_noise_or_uncertainty_does_not_hide_the_other_wells() {
    let plain = std::fs::read_to_string(data("junction.toml")).unwrap();
    let design = |text: &str| {
        Design::new(&costate_equations::ProblemFile::from_text("junction.toml", text).problem().unwrap()).unwrap()
    };
    let uncertain = plain.replace("damping = 0.15", "damping = { value = 0.15, range = [0.14, 0.16] }");
    assert_ne!(uncertain, plain);
    for text in [format!("{plain}[noise]\nvoltage = 0.005"), uncertain] {
        let controller = train(&design(&text), &Options { seed: 1, effort: 0.5 }, &mut |_| {}).controller;
        // A law that leaves runs in another well costs several times the optimum.
        let excess = excess_of("junction", &design(&plain), &controller);
        assert!(excess.abs() < 0.2, "{excess} for {text}");
    }
}

#[test]
fn the_search_goes_deeper_where_cheaper_ways_are_known() {
    // The first pair of explorers is 6 to 10 % above the optimum. A seed's result moves by several per cent with the
    // processor's rounding, so three are tried.
    let (design, mut gain) = (read("acrobot"), 0.0);
    let excesses = [0, 1, 2].map(|seed| {
        let Learnt { design, law, log, .. } = learn(&design, &Options { seed, effort: 1.0 }, &mut |_| {});
        let cost = |stage| log.iter().find(|entry| entry.stage == stage).expect("the stage was gone through").cost;
        gain += cost(Stage::Explore) - cost(Stage::Deepen);
        let controller = design.controller(|errors, references| errors[0].graph().call(&law, &[errors, references]));
        excess_of("acrobot", &design, &controller)
    });
    assert!(gain > 0.0 && excesses.iter().any(|excess| excess.abs() < 0.055), "{gain}, {excesses:?}");
}

#[test]
fn an_optimal_lqr_gets_no_network() {
    for (next, is_linear) in [("1.1*x + u", true), ("1.1*x + x^3 + u", false)] {
        let design = scalar(100, &format!("[next]\nx = '{next}'"));
        assert_eq!(train(&design, &Options::default(), &mut |_| {}).controller == design.linear(), is_linear);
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

/// A plant with one state and one control.
fn scalar(horizon: usize, rest: &str) -> Design {
    let text = format!(
        "dt = 1\nhorizon = {horizon}\ncost = 'x^2 + 0.1*u^2'\n[states]\nx = {{ start = [-1, 1] }}\n[controls]\nu = {{}}\n{rest}"
    );
    Design::new(&costate_equations::ProblemFile::from_text("scalar.toml", &text).problem().unwrap()).unwrap()
}

/// The gain of its controller at 0.3.
fn scalar_gain(horizon: usize, rest: &str) -> f64 {
    -train(&scalar(horizon, rest), &Options::default(), &mut |_| {}).controller.start().step(&[0.3], &[])[0] / 0.3
}

#[test]
fn noise_that_grows_with_the_command_makes_the_law_cautious() {
    // The expected value p x² solves p = 1 + 1.21 p − 1.21 p² / (0.1 + 1.5 p), so the gain is 0.7066; the LQR's is 1.01.
    let gain = scalar_gain(100, "[next]\nx = '1.1*x + u'\n[noise]\nx = 'sqrt(0.01 + 0.5*u^2)'");
    assert!((gain - 0.7066).abs() < 0.05, "{gain}");
}

#[test]
fn a_finely_sampled_plant_gets_the_law_of_continuous_time() {
    let text = "dt = 0.001\nhorizon = 8000\ncost = 'x^2 + x^4 + u^2'\n\
                states.x.start = [-2, 2]\ncontrols.u = {}\nderivatives.x = 'u'";
    let design = Design::new(&costate_equations::ProblemFile::from_text("fine.toml", text).problem().unwrap()).unwrap();
    let controller = train(&design, &Options::default(), &mut |_| {}).controller;
    for x in [-1.5, -0.4, 0.8, 1.7_f64] {
        // The solution of Hamilton, Jacobi and Bellman's equation.
        let (command, exact) = (controller.start().step(&[x], &[])[0], -x * x.hypot(1.0));
        assert!((command / exact - 1.0).abs() < 0.03, "{command} for {exact}");
    }
}

#[test]
fn a_generous_horizon_changes_nothing() {
    // A gain 3 % off would cost under 0.1 %.
    let [short, long] = [100, 1_000_000].map(|horizon| scalar_gain(horizon, "[next]\nx = '1.1*x + x^3 + u'"));
    assert!((short - long).abs() < 0.03 * short, "{short} and {long}");
}

#[test]
fn the_log_tells_a_regulator_from_a_swing_up_and_the_critic_comes_back() {
    let learnt = |name: &str| learn(&read(name), &Options { seed: 1, effort: 0.5 }, &mut |_| {});
    let (regulated, swung) = (learnt("vanderpol"), learnt("pendulum"));
    assert_eq!(regulated.log.iter().map(|entry| entry.stage).collect::<Vec<_>>(), [Stage::Regulate]);
    assert_eq!(swung.log[0].stage, Stage::Explore);
    // Near rest the critic is the Riccati solution.
    let (costate, slope) =
        (regulated.agent.unwrap().costate().evaluate(&[1e-3, 0.0]), &regulated.design.linearised().costate);
    assert!((costate[0] / (1e-3 * slope[(0, 0)]) - 1.0).abs() < 0.02, "{costate:?}");
}
