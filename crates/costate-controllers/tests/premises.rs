//! Files whose claims about their variables are untrue are refused for that, and their sound neighbours are not.

use costate_controllers::design::{Design, Refusal};
use costate_equations::ProblemFile;
use costate_plants::chapter::{PoleCart, Task};

/// A problem in `u` and in the states given, with `;` between lines.
fn design(cost: &str, states: &str, equations: &str) -> Result<Design, Refusal> {
    let text = format!(
        "dt = 0.05; horizon = 200; cost = '{cost}'; [controls]; u = {{ limits = [-3, 3] }}; [states]; {states}; {equations}"
    );
    Design::new(&ProblemFile::from_text("test.toml", text.replace(';', "\n")).problem().unwrap())
}

fn mass(equations: &str) -> Result<Design, Refusal> {
    design("x^2 + v^2 + u^2", "x = { start = [-1, 1] }; v = { start = [-1, 1] }", equations)
}

#[test]
fn a_control_that_acts_only_through_its_sign_is_a_switch() {
    for force in ["sign(u) - x", "(1 + sign(u - 0.3))/2 - x"] {
        let refusal = mass(&format!("[derivatives]; x = 'v'; v = '{force} - v'")).unwrap_err();
        assert_eq!(refusal, Refusal::Switch("u".into()));
    }
    assert!(mass("[derivatives]; x = 'v'; v = 'u*(1 + 0.2*sign(u))'").is_ok());
}

#[test]
fn nothing_rests_on_the_value_of_sign_at_zero() {
    for (equations, name) in [
        ("[derivatives]; x = 'v'; v = 'u + 0.3*sign(u)'", "u"),
        ("[derivatives]; x = 'v'; v = 'u + 0.3*sign(x)'", "x"),
        ("[derivatives]; x = 'v'; v = 'u + 0.3*sign(v)'", "v"),
        ("[next]; x = 'x + dt*v'; v = 'v + dt*(u - 1 - 0.3*sign(v))'", "v"),
    ] {
        let Err(Refusal::RestsOnJump { state, variable, .. }) = mass(equations) else { panic!("{equations}") };
        assert_eq!([state, variable], ["v", name]);
    }
    for force in ["0.3*sign(x - 2)", "0.3*tanh(v/1e-4)", "sign(v)*sqrt(abs(v))"] {
        assert!(mass(&format!("[derivatives]; x = 'v'; v = 'u - {force}'")).is_ok(), "{force}");
    }
}

#[test]
fn a_faint_jump_as_in_the_textbook_pole_cart_is_left_to_the_verdict() {
    assert!(mass("[next]; x = 'x + dt*v'; v = 'v + dt*(u - 0.0005*sign(v))'").is_ok());
    assert!(Design::new(&PoleCart::new(Task::AngleAndPosition, 1.0, 0.05).problem(1.0, 0.2).unwrap()).is_ok());
}

#[test]
fn friction_counts_at_rest_only_where_the_plant_slides() {
    let holding = |cost: &str| {
        let found = design(cost, "v = { start = [-1, 1] }", "[derivatives]; v = 'u - 0.6 - 0.3*sign(v) - v'").unwrap();
        found.rest(&[]).control[0]
    };
    assert!((holding("v^2 + change(u)^2") - 0.6).abs() < 1e-6);
    assert!((holding("(v - 0.5)^2 + change(u)^2") - 1.4).abs() < 1e-6);
}

#[test]
fn friction_beyond_the_actuator_is_refused_with_the_force_that_it_takes() {
    let with_friction = |size: f64| mass(&format!("[derivatives]; x = 'v'; v = '2*u - {size}*sign(v)'"));
    let Err(Refusal::Jammed { control, needed }) = with_friction(7.0) else { panic!("2u is at most 6") };
    assert!(control == "u" && (needed - 3.5).abs() < 1e-6 && with_friction(5.9).is_ok());
}

#[test]
fn an_angle_must_come_round_if_starts_lie_beyond_half_a_turn() {
    let heading = |error: &str, end: f64, force: &str| {
        let states = format!("a = {{ start = [-{end}, {end}], angle = true }}; w = {{ start = [-1, 1] }}");
        design(&format!("({error})^2 + u^2"), &states, &format!("[derivatives]; a = 'w'; w = 'u - w - {force}'"))
    };
    for (error, force) in [("a - 90", "0"), ("wrap((a - 90)*pi/180)", "0"), ("wrap(a)", "sin(a*pi/180)")] {
        let refusal = heading(error, 180.0, force).unwrap_err();
        assert!(matches!(&refusal, Refusal::NotAnAngle { state, .. } if state == "a"), "{refusal}");
        assert!(refusal.to_string().contains("degrees"));
    }
    assert!(heading("wrap(a - 1)", 7.0, "sin(a)").is_ok() && heading("a", 1.0, "0").is_ok());
}

#[test]
fn a_free_state_may_drift_or_level_off_but_not_explode() {
    let beside = |slope: &str| {
        let states = "x = { start = [-1, 1] }; z = { start = [-1, 1], free = true }";
        design("x^2 + u^2", states, &format!("[derivatives]; x = 'u'; z = '{slope}'"))
    };
    let Err(Refusal::RunsAway { state, growth }) = beside("0.2*z + x") else { panic!("z grows") };
    assert!(state == "z" && (growth - (0.2_f64 * 0.05).exp()).abs() < 1e-9);
    assert!(matches!(beside("z^2"), Err(Refusal::RunsAway { .. })));
    for slope in ["1 + x", "z - z^3", "2 + sin(z)"] {
        assert!(beside(slope).is_ok(), "{slope}");
    }
}

#[test]
fn both_signs_of_a_half_angle_take_the_short_way() {
    let states = "c = { start = [-1, 1], free = true }; s = { start = [-0.3, 0.3] }; w = { start = [-0.3, 0.3] }";
    let equations = "[derivatives]; c = '-s*w/2'; s = 'c*w/2'; w = 'u'";
    let controller = design("s^2 + w^2 + u^2", states, equations).unwrap().linear();
    let [near, far] = [1.0, -1.0].map(|side| controller.start().step(&[0.99 * side, 0.1 * side, 0.0], &[])[0]);
    // With equal weights on a chain of integrators, the LQR's gain on the first is one, as `dt` goes to zero.
    assert!(near == far && (near + 0.1).abs() < 0.005, "{near} and {far}");
}
