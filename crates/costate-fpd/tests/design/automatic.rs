//! From problem files to whole controllers.

use costate_autodiff::{Lanes, Machine, Pack};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_fpd::{Error, linearised, train};
use costate_strategies::automatic::Options;

use crate::reference::*;

/// A leaky tank with a set-point, whose pump is often at its limit.
const TANK: &str = r#"
dt = 1
horizon = 30
[parameters]
leak = 0.2
[states]
level = { start = [-1, 1] }
[controls]
pump = { limits = [-0.3, 0.5] }
[references]
goal = { range = [-1, 1] }
[next]
level = "level - leak*tanh(level) + pump"
[noise]
level = "0.1"
[ideal]
level = { mean = "goal", std = 0.2 }
pump = { mean = "leak*tanh(goal)", std = 0.1 }
"#;

fn trained(design: &Design, effort: f64) -> Result<Controller, Error> {
    let controller = train(design, &Options { seed: 0, effort }, &mut |_| {})?.controller;
    controller.validate().unwrap();
    Ok(controller)
}

/// A sample in single precision, as an export would give it.
fn sample(controller: &Controller, inputs: &[f64]) -> f64 {
    let inputs: Vec<Lanes<f32>> = inputs.iter().map(|&input| Lanes::splat(input)).collect();
    Machine::new(&controller.randomised.as_ref().unwrap().sample).run(&[&inputs])[0].lane(0)
}

#[test]
fn nonlinear_plants_get_the_best_normal_controller() {
    for (problem, answer) in ["nonlinear_plain", "nonlinear_noise"].map(case) {
        let exact = costate_plants::Problem {
            margins: costate_plants::Margins::NONE,
            ..nonlinear(problem, 1).problem().clone()
        };
        let exact = Design::new(&exact).unwrap();
        let (controller, best) = (trained(&exact, 0.4).unwrap(), &answer["best_gaussian"]);
        let found: Vec<_> =
            numbers(&problem["states"]).iter().map(|&x| controller_components(&controller, &[x])[0]).collect();
        for (index, key) in [(1, "mean"), (2, "std")] {
            assert!(error(&found.iter().map(|part| part[index]).collect::<Vec<_>>(), &numbers(&best[key])) < 0.05);
        }
        let found = grid_rate(problem, |x| controller_components(&controller, &[x]));
        assert!((found - rate(best)).abs() < 0.003, "{found}");
    }
}

#[test]
fn a_mixture_steps_with_its_likeliest_mean_and_samples_from_both() {
    let (problem, answer) = case("nonlinear_bimodal");
    let (controller, best) = (trained(&nonlinear(problem, 2), 0.25).unwrap(), &answer["best_two_mixture"]);
    let found = grid_rate(problem, |x| controller_components(&controller, &[x]));
    assert!((found - rate(best)).abs() < 0.003, "{found}");
    // At x = 0 the weights are 0.607 and 0.393, the means 1.090 and −1.087, and both spreads 0.092.
    assert!((controller.start().step(&[0.0], &[])[0] - 1.090).abs() < 0.01);
    assert!((sample(&controller, &[0.0, 1.0, 0.58]) - 1.182).abs() < 0.015);
    assert!((sample(&controller, &[0.0, -1.0, 0.63]) + 1.179).abs() < 0.015);
}

#[test]
fn a_linear_plant_gets_the_closed_form_even_if_its_ideal_follows_the_state() {
    // With v = u + x/2 the ideal asks for x′ − x/2 = v to be small, whatever x is. So only the control's ideal, which
    // is met by v = 0 too, remains: the mean is −x/2 and the precision 1 + 4.
    let text = "dt = 1\nhorizon = 50\n[states]\nx = { start = [-1, 1] }\n[controls]\nu = {}\n[next]\nx = 'x + u'\n\
                [noise]\nx = '0.1'\n[ideal]\nx = { mean = 'x/2', std = 0.5 }\nu = { mean = '-x/2', std = 1 }\n";
    let found = controller_components(&trained(&design(text), 1.0).unwrap(), &[3.0]);
    assert!(error(&found[0], &[1.0, -1.5, 0.2_f64.sqrt()]) < 1e-9, "{found:?}");
}

#[test]
fn commands_follow_the_reference_keep_to_the_limits_and_survive_broken_sensors() {
    let controller = trained(&design(TANK), 0.1).unwrap();
    let step = |level: f64, goal: f64| controller.start().step(&[level], &[goal])[0];
    for goal in [-0.8_f64, 0.0, 0.8] {
        let holding = 0.2 * goal.tanh();
        assert!((step(goal, goal) - holding).abs() < 0.04, "{goal}: {}", step(goal, goal));
        for broken in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!((step(broken, goal) - step(goal, goal)).abs() < 1e-3);
            let drawn = |level: f64| sample(&controller, &[level, goal, 2.0, 0.5]);
            assert!((drawn(broken) - drawn(goal)).abs() < 1e-3);
        }
    }
    assert_eq!(step(0.3, f64::NAN), step(0.3, 0.0));
    for level in [-3e38, -1e10, -5.0, 0.0, 5.0, 1e10, 3e38] {
        for unit in [-1e30, -5.0, 0.0, 5.0, f64::INFINITY, f64::NAN] {
            let commands = [step(level, 0.0), sample(&controller, &[level, 0.0, unit, 0.5])];
            assert!(commands.iter().all(|command| (-0.3..=0.5).contains(command)), "{commands:?} at {level}");
        }
    }
    assert!(step(5.0, 0.0) < -0.299 && step(-5.0, 0.0) > 0.499);
}

#[test]
fn an_angle_is_brought_home_the_short_way_round() {
    let text = "dt = 1\nhorizon = 30\n[states]\nheading = { start = [2, 4], angle = true }\n[controls]\nturn = {}\n\
                [next]\nheading = 'heading + sin(turn)'\n[noise]\nheading = '0.05'\n\
                [ideal]\nheading = { mean = 3, std = 0.2 }\nturn = { mean = 0, std = 0.3 }\n";
    let controller = trained(&design(text), 0.1).unwrap();
    let [beyond, wrapped] =
        [3.5, 3.5 - std::f64::consts::TAU].map(|heading| controller.start().step(&[heading], &[])[0]);
    assert!(beyond < -0.25 && (beyond - wrapped).abs() < 1e-4, "{beyond} and {wrapped}");
}

#[test]
fn the_seed_alone_decides_the_controller() {
    let design = design(&TANK.replace("leak = 0.2", "leak = { value = 0.2, range = [0.1, 0.3] }"));
    let with = |seed| train(&design, &Options { seed, effort: 0.05 }, &mut |_| {}).unwrap().controller;
    assert_eq!(with(1), with(1));
    assert_ne!(with(1), with(2));
    assert_ne!(with(1), linearised(&design).unwrap());
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (from, to, named) in [
        ("0.5] }", "0.5], delay = 1 }", "`delay` of `pump`"),
        ("0.5] }", "0.5], rate = 1 }", "`rate` of `pump`"),
        ("dt = 1", "dt = 1\ndiscount = 0.99", "`discount`"),
        ("dt = 1", "dt = 1\noffset_free = true", "`offset_free`"),
        ("dt = 1", "dt = 1\ncomponents = 17", "`components`"),
        ("start = [-1, 1]", "start = [-1, 1], limits = [-3, 3]", "limits on `level`"),
        ("[noise]", "goal = '0.9*goal'\n[noise]", "moving reference `goal`"),
        ("[noise]", "[measurements]\ngauge = { value = 'level', noise = 0.1 }\n[noise]", "`[measurements]`"),
        ("\"0.1\"", "'0.1*level'", "noise of `level` has the standard deviation"),
        ("leak*tanh(goal)", "pump/2", "reads `pump`"),
    ] {
        let problem = costate_equations::ProblemFile::from_text("tank.toml", TANK.replace(from, to)).problem();
        let message = problem.map_or_else(
            |why| why.to_string(),
            |problem| trained(&Design::new(&problem).unwrap(), 0.01).unwrap_err().to_string(),
        );
        assert!(message.contains(named.trim_matches('`')), "{to}: {message}");
    }
}

#[test]
fn a_plant_that_the_noise_drives_away_is_reported_as_divergence() {
    let text = "dt = 1\nhorizon = 30\n[states]\nx = { start = [-0.1, 0.1] }\n[controls]\nu = { limits = [-0.2, 0.2] }\n\
                [next]\nx = '2*x + u'\n[noise]\nx = '0.3'\n[ideal]\nx = { mean = 0, std = 0.3 }\nu = { mean = 0, std = 1 }\n";
    assert!(matches!(trained(&design(text), 0.05), Err(Error::RanAway { state, .. }) if state == "x"));
}

#[test]
fn a_control_whose_effect_is_cubic_is_not_lost_to_the_closed_form_s_large_commands() {
    let problem = serde_json::json!({
        "next_mean": "0.9*x + 0.2*u + 0.3*u^3",
        "next_std": "sqrt(0.01 + 0.03*x^2)",
        "ideal_state_std": 0.2,
        "ideal_control_std": 1.0,
    });
    let controller = trained(&nonlinear(&problem, 1), 0.3).unwrap();
    // Value iteration on a grid gives 1.23417.
    let found = grid_rate(&problem, |x| controller_components(&controller, &[x]));
    assert!((found - 1.23417).abs() < 0.003, "{found}");
}

#[test]
fn an_optimum_without_margins_gives_up_a_little_gain() {
    // At rest x′ = 1.8 x + u. With 15 % more gain and the mean of two commands, a gain above 2 / 1.15 is unstable.
    let (problem, answer) = case("nonlinear_plain");
    let controller = trained(&nonlinear(problem, 1), 0.4).unwrap();
    let mean = |x: f64| controller_components(&controller, &[x])[0][1];
    let gain = (mean(-0.01) - mean(0.01)) / 0.02;
    assert!((1.65..2.0 / 1.15).contains(&gain), "{gain}");
    assert!(grid_rate(problem, |x| controller_components(&controller, &[x])) < rate(&answer["best_gaussian"]) + 0.015);
}
