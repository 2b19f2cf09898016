//! The design stage against solutions worked out by hand, and each of its refusals.

use costate_controllers::design::{Design, Refusal};
use costate_equations::ProblemFile;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The problem of a file that begins with a sample time of one, written with `;` for line breaks.
fn design(text: &str) -> Result<Design, Refusal> {
    let text = format!("dt = 1; horizon = 60; {text}").replace("; ", "\n");
    Design::new(&ProblemFile::from_text("test.toml", &text).problem().unwrap())
}

/// A plant with one state `x` and one control `u`.
fn scalar(cost: &str, next: &str, control: &str, more: &str) -> Result<Design, Refusal> {
    design(&format!(
        "cost = '{cost}'; {more}; [states]; x = {{ start = [-1, 1] }}; [controls]; u = {{ {control} }}; [next]; x = '{next}'"
    ))
}

fn command(design: &Design, state: &[f64], reference: &[f64]) -> f64 {
    design.linear().start().step(state, reference)[0]
}

/// The gain for `x′ = x + u` and the cost `x² + u²`.
const GOLDEN: f64 = 0.618_033_988_75;

#[test]
fn the_gain_does_not_depend_on_the_units() {
    for unit in [1e-9, 1.0, 1e9] {
        let found = scalar(&format!("x^2 + (u/{unit:e})^2"), &format!("x + u/{unit:e}"), "", "").unwrap();
        assert!((command(&found, &[0.5], &[]) / unit + 0.5 * GOLDEN).abs() < 1e-6, "in units of {unit}");
    }
}

#[test]
fn a_control_that_costs_nothing_is_deadbeat() {
    assert!((command(&scalar("x^2", "2*x + u", "", "").unwrap(), &[0.5], &[]) + 1.0).abs() < 1e-4);
}

#[test]
fn a_delayed_command_acts_on_the_predicted_state() {
    let mut controller = scalar("x^2 + u^2", "x + u", "delay = 2", "").unwrap().linear().start();
    let first = controller.step(&[1.0], &[])[0];
    let second = controller.step(&[1.0], &[])[0];
    assert!((first + GOLDEN).abs() < 1e-6 && (second + GOLDEN * (1.0 + first)).abs() < 1e-6);
}

#[test]
fn rates_and_limits_hold_whatever_is_measured() {
    let found = scalar("x^2 + (u - 1)^2", "x + u - 1", "limits = [0.7, 2], rate = 0.1", "").unwrap();
    let (mut controller, mut last) = (found.linear().start(), 1.0);
    for measured in [5.0, f64::NAN, 1e38, 5.0, 5.0, f64::NEG_INFINITY, -1e38, -5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0] {
        let now = controller.step(&[measured], &[])[0];
        assert!((now - last).abs() < 0.100_01 && now >= 0.7, "{last} to {now} at {measured}");
        last = now;
    }
    assert!(last < 0.700_001);
}

#[test]
fn the_filter_takes_a_parameter_at_its_worst_through_the_commands_in_flight() {
    let found = design(
        "cost = '100*x^2 + v^2 + u^2'; parameters.push = { value = 1, range = [0.6, 1.4] }; \
         states.x.start = [-50, 50]; states.v = { start = [-0.1, 0.1], limits = [-1, 1] }; \
         controls.u = { limits = [-0.1, 0.1], delay = 3 }; next.x = 'x + v'; next.v = 'v + push*u'",
    );
    let (mut controller, mut sent) = (found.unwrap().linear().start(), vec![0.0; 3]);
    let (mut x, mut v, mut fastest) = (-50.0, 0.0, 0.0_f64);
    for step in 0..30 {
        sent.push(controller.step(&[x, v], &[])[0]);
        (x, v) = (x + v, v + 1.4 * sent[step]);
        fastest = fastest.max(v);
    }
    assert!((0.97..=1.0).contains(&fastest), "{fastest}");
}

#[test]
fn the_filter_keeps_a_curved_limit() {
    let limit = "[define]; heat = 'u^3 + u + x'; [limits]; heat = [-1.5, 1.5]";
    let found = scalar("100*x^2 + u^2", "x + 0.1*u", "limits = [-3, 3]", limit).unwrap();
    for x in [-1.0, 0.7] {
        let u = command(&found, &[x], &[]);
        assert!((1.48..=1.5).contains(&(u.powi(3) + u + x).abs()), "u = {u}");
    }
}

#[test]
fn rest_points_follow_curves_and_kinks() {
    let references = "[references]; r = { range = [0.2, 3] }";
    let curved = scalar("(x - r)^2", "x - 0.1*(sqrt(x + 2) - u)", "limits = [0, 4]", references).unwrap();
    let kinked = scalar("(x - min(r, 1))^2 + u^2", "x + u", "limits = [-1, 1]", references).unwrap();
    for r in (0..=28).map(|tenth| 0.2 + 0.1 * f64::from(tenth)) {
        assert!((command(&curved, &[r], &[r]) - (r + 2.0).sqrt()).abs() < 1e-3);
        assert!((kinked.rest(&[r]).state[0] - r.min(1.0)).abs() < 1e-3);
    }
}

#[test]
fn rest_commands_are_exact_for_many_references() {
    let each = |line: &str| ["a", "b", "c", "d"].map(|name| line.replace('#', name)).join("; ");
    let [states, controls, references, next] = [
        "# = { start = [-1, 1] }",
        "u# = { limits = [-9, 9] }",
        "r# = { range = [-2, 2] }",
        "# = '# + 0.1*(u# - sin(a + b*c/2 - d + #))/(2 + cos(a - #))'",
    ]
    .map(each);
    for effort in ["change(u#)^2", "(u# - sin(a + b*c/2 - d + #))^2"] {
        let cost = each(&format!("(# - r#)^2 + {effort}")).replace("; ", " + ");
        let text = format!("cost = '{cost}'; [states]; {states}; [controls]; {controls}; [references]; {references}");
        let (found, at) = (design(&format!("{text}; [next]; {next}")).unwrap(), [1.7, -1.9, 0.8, 0.3]);
        for (command, own) in found.mapped_rest(0.0, &at).1.into_iter().zip(at) {
            let exact = (at[0] + at[1] * at[2] / 2.0 - at[3] + own).sin();
            assert!((command - exact).abs() < 1e-5, "{effort}: {command} for {exact}");
        }
    }
}

#[test]
fn a_ramp_is_tracked_without_lag() {
    // The cost spares the command that keeps pace, so that is what the optimum gives on the ramp.
    let text = "cost = '(x - r)^2 + (u - pace)^2'; [states]; x = { start = [-1, 1] }; [controls]; u = {}; [references]; \
        r = { range = [-1, 1] }; pace = { range = [-0.1, 0.1] }; [next]; x = 'x + u'; r = 'r + pace'";
    assert!((command(&design(text).unwrap(), &[40.0], &[40.0, 0.07]) - 0.07).abs() < 1e-4);
}

#[test]
fn a_state_that_the_cost_ignores_is_steered_only_if_it_has_a_tolerance() {
    let text = "cost = 'v^2 + u^2'; [states]; x = { start = [2, 4] }; v = { start = [-1, 1] }; [controls]; u = {}; \
        [next]; x = 'x + v'; v = 'v + u'";
    let unsteered = design(text).unwrap();
    assert!((command(&unsteered, &[4.0, 1.0], &[]) + GOLDEN).abs() < 1e-6 && unsteered.notes()[0].contains("`x`"));
    let found = design(&text.replace("[2, 4]", "[2, 4], tolerance = 0.01")).unwrap();
    assert!((found.rest(&[]).state[0] - 3.0).abs() < 1e-3 && found.notes()[0].contains("tie"));
    assert!(command(&found, &[4.0, 0.0], &[]) < 0.0);
    let free = design(&text.replace("[2, 4]", "[2, 4], free = true")).unwrap();
    assert!((command(&free, &[1e6, 1.0], &[]) + GOLDEN).abs() < 1e-6 && free.notes().is_empty());
}

#[test]
fn refusals_name_their_cause() {
    let text = "cost = 'a^2 + b^2 + c^2 + u^2'; [states]; a = { start = [-1, 1] }; b = { start = [-1, 1] }; \
        c = { start = [-1, 1] }; [controls]; u = {}; [next]; a = '1.1*a + u'; b = '1.1*b + u'; c = '2*c + a + u'";
    let Err(Refusal::NotStabilisable { states, growth }) = design(text) else { panic!("a − b is out of reach") };
    assert!(states == ["a", "b"] && (growth - 1.1).abs() < 1e-6);
    assert!(design(&text.replace("1.1", "0.9")).is_ok());

    let myopic = scalar("x^2 + u^2", "2*x + u", "", "discount = 0.3");
    assert!(matches!(myopic, Err(Refusal::UnstableDiscount { .. })));
    assert!(scalar("x^2 + u^2", "2*x + u", "", "discount = 0.4").is_ok());
    // Resting costs 1.5 x², but swinging to and fro earns.
    let shaken = scalar("2*x^2 - 2*u^2", "0.5*x + u", "", "");
    assert_eq!(shaken.err(), Some(Refusal::NoMinimum { variables: vec!["u".into()] }));
    let far = scalar("(x - r)^2", "0.5*x + u", "limits = [-1, 1]", "[references]; r = { range = [0, 3] }");
    assert!(matches!(far, Err(Refusal::OutOfReach { needed, .. }) if (needed - 1.5).abs() < 1e-6));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

    #[test]
    fn the_enlarged_step_matches_differences(point in prop::collection::vec(-0.2..0.2_f64, 12), pick in 0..9_usize) {
        let found = design(
            "cost = '(x - r)^2 + 1 - cos(a) + u^2 + change(w)^2 + w^2'; [states]; x = { start = [-1, 1] }; \
            a = { start = [-1, 1], angle = true }; [controls]; u = { delay = 2 }; w = { limits = [-9, 9] }; \
            [references]; r = { range = [-1, 1] }; [derivatives]; x = '0.3*sin(a) + u*cos(x/2)'; a = '(w - a^3)/9'",
        ).unwrap();
        let (step, mut point) = (found.step(), point[..found.step().inputs()].to_vec());
        let total = |point: &[f64]| step.evaluate(point).iter().sum::<f64>();
        let (forward, backward) = found.step_halves();
        let notes = forward.evaluate(&point).split_off(step.outputs().len());
        let slope = backward.evaluate(&[notes, vec![1.0; step.outputs().len()]].concat())[pick];
        point[pick] += 1e-6;
        let above = total(&point);
        point[pick] -= 2e-6;
        prop_assert!((slope - (above - total(&point)) / 2e-6).abs() < 1e-6 * (1.0 + slope.abs()));
    }
}
