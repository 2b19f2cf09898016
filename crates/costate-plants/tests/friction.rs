//! Dry friction against the closed forms of Coulomb's law.

use costate_autodiff::Number;
use costate_plants::{Control, Friction, Plant, Problem, Sampled, Signals, State, Time};

/// A plant with these derivatives in `x` and `u`, sampled at a hundred hertz.
macro_rules! problem {
    (|$x:ident, $u:ident| [$($slope:expr),*]) => {{
        struct Made;
        impl Plant for Made {
            const TIME: Time = Time::Continuous;
            fn dynamics<N: Number>(&self, at: Signals<'_, N>, result: &mut [N]) {
                let ($x, $u) = (at.state, at.control[0]);
                result.copy_from_slice(&[$($slope),*]);
            }
            fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
                at.state[0].square()
            }
        }
        let states = (0..[$(stringify!($slope)),*].len()).map(|index| State::new(format!("x{index}"), -1.0, 1.0));
        let builder = states.fold(Problem::builder(0.01, 100), |builder, state| builder.state(state));
        builder.control(Control::new("u", -3.0, 3.0)).build(&Made).unwrap()
    }};
}

/// The states after a constant command has acted for so many seconds.
fn after(problem: &Problem, start: &[f64], command: f64, seconds: usize) -> Vec<f64> {
    let step = Sampled::new(problem).unwrap().step;
    (0..100 * seconds).fold(start.to_vec(), |state, _| step.evaluate(&problem.point(&state, &[command], &[])))
}

#[track_caller]
fn assert_near(found: &[f64], exact: &[f64], tolerance: f64) {
    assert!(found.iter().zip(exact).all(|(a, b)| (a - b).abs() <= tolerance), "{found:?} is not {exact:?}");
}

#[test]
fn a_block_sticks_breaks_away_stops_and_reverses() {
    let block = problem!(|x, u| [x[1], u - x[1].sign()]);
    assert_near(&after(&block, &[0.3, 0.0], 0.99, 100), &[0.3, 0.0], 1e-12);
    assert_near(&after(&block, &[0.0, 0.0], -1.5, 2), &[-1.0, -1.0], 1e-12);
    // It stops after v²/2a. The last substep of a stop or a reversal is smoothed, which costs about a·dt².
    assert_near(&after(&block, &[0.0, 1.0], 0.5, 100), &[1.0, 0.0], 1e-4);
    // It turns after a quarter of a second at 1/8, and then gains speed at two a second.
    assert_near(&after(&block, &[0.0, 1.0], -3.0, 1), &[0.125 - 0.5625, -1.5], 5e-3);
}

#[test]
fn a_force_that_changes_within_a_step_makes_no_creep() {
    let motor = problem!(|x, u| [x[1], x[2] - x[1].sign(), (u - x[2]) * 5.0]);
    assert_near(&after(&motor, &[0.3, 0.0, -0.9], 0.9, 10), &[0.3, 0.0, 0.9], 1e-12);
}

#[test]
fn two_stacked_blocks_stick_to_each_other_and_to_the_floor() {
    // The upper one is pushed. The floor holds up to 1, and the blocks hold each other up to 2.
    let stack = problem!(|x, u| [u - (x[0] - x[1]).sign() * 2.0, (x[0] - x[1]).sign() * 2.0 - x[1].sign()]);
    assert_near(&after(&stack, &[0.0, 0.0], 0.9, 10), &[0.0, 0.0], 1e-8);
    assert_near(&after(&stack, &[0.0, 0.0], 2.0, 1), &[0.5, 0.5], 1e-6);
    assert_near(&after(&stack, &[0.0, 0.0], 5.0, 1), &[3.0, 1.0], 1e-6);
}

#[test]
fn only_a_jump_that_opposes_its_own_argument_is_friction() {
    let terms = |problem: Problem| Friction::of(&problem).map_or(0, |friction| friction.terms());
    assert_eq!(terms(problem!(|x, u| [x[1], u + (x[1] * -2.0).sign() * (x[0].square() + 1.0)])), 1);
    assert_eq!(terms(problem!(|x, u| [x[1], u - x[1].sign() * x[1].square()])), 0);
    assert_eq!(terms(problem!(|x, u| [x[1], u + x[1].sign()])), 0);
    assert_eq!(terms(problem!(|x, u| [x[1], u - x[0].sign()])), 0);
    assert_eq!(terms(problem!(|x, u| [x[1], (u - x[1]).sign()])), 0);
}
