//! Integrators and rest points against exact solutions.

use costate_autodiff::{Number, Tape};
use costate_plants::rest::{RestError, RestSolver};
use costate_plants::{Control, Interval, Method, Plant, Problem, ProblemError, Sampled, Signals, State, Time};

/// Declares a continuous plant from its derivatives and its cost, in `x` and `u`.
macro_rules! plant {
    (|$x:ident, $u:ident| [$($slope:expr),*], $cost:expr) => {{
        struct Made;
        impl Plant for Made {
            const TIME: Time = Time::Continuous;
            fn dynamics<N: Number>(&self, at: Signals<'_, N>, result: &mut [N]) {
                let ($x, $u) = (at.state, at.control[0]);
                result.iter_mut().zip([$($slope),*]).for_each(|(result, slope)| *result = slope);
            }
            fn cost<N: Number>(&self, at: Signals<'_, N>) -> N {
                let ($x, $u) = (at.state, at.control[0]);
                $cost
            }
        }
        Made
    }};
}

fn pose(plant: &impl Plant, starts: &[(f64, f64)], limit: f64) -> Result<Problem, ProblemError> {
    let states = starts.iter().zip(["x", "y"]).map(|(&(low, high), name)| State::new(name, low, high));
    states
        .fold(Problem::builder(0.1, 100), |it, state| it.state(state))
        .control(Control::new("u", -limit, limit))
        .build(plant)
}

#[test]
fn each_method_has_its_order() {
    // x′ = −x³ and x′ = x − x³ have closed forms.
    let derivatives = Tape::trace(1, |_, x| vec![-x[0].powi(3)]);
    let logistic = Tape::trace(1, |_, x| vec![x[0] - x[0].powi(3)]);
    let exact = [(derivatives, 1.0, 3_f64.powf(-0.5)), (logistic, 0.5, (1.0 + 3.0 * (-2.0_f64).exp()).powf(-0.5))];
    for (method, order) in [(Method::RungeKutta, 4.0), (Method::Rosenbrock, 3.0)] {
        for (derivatives, start, end) in &exact {
            let substep = method.substep(derivatives);
            let error =
                |count: u32| (0..count).fold(*start, |x, _| substep.evaluate(&[x, 1.0 / f64::from(count)])[0]) - end;
            let found = (error(128) / error(256)).abs().log2();
            assert!((found - order).abs() < 0.2, "{method:?} has order {found}");
        }
    }
}

#[test]
fn a_very_stiff_plant_takes_few_substeps() {
    // x follows u within a nanosecond, so y is a plain lag.
    let plant = plant!(|x, u| [(u - x[0]) * 1e9, x[0] - x[1]], x[1].square() + u.square());
    let problem = pose(&plant, &[(-1.0, 1.0); 2], 2.0).unwrap();
    let sampled = Sampled::new(&problem).unwrap();
    assert!(sampled.integrator.is_some_and(|it| it.method == Method::Rosenbrock && it.substeps <= 4));
    let next = sampled.step.evaluate(&problem.point(&[-1.0, 0.5], &[2.0], &[]));
    assert!((next[0] - 2.0).abs() < 1e-6 && (next[1] - (2.0 - 1.5 * (-0.1_f64).exp())).abs() < 2e-5, "{next:?}");
}

#[test]
fn a_fast_oscillation_gets_the_substeps_that_it_needs() {
    let plant = plant!(|x, u| [x[1] * 60.0, u - x[0] * 60.0], x[0].square() + u.square());
    let problem = pose(&plant, &[(-1.0, 1.0); 2], 1.0).unwrap();
    let next = Sampled::new(&problem).unwrap().step.evaluate(&problem.point(&[1.0, 0.0], &[0.0], &[]));
    assert!((next[0] - 6_f64.cos()).abs() < 1e-4 && (next[1] + 6_f64.sin()).abs() < 1e-4);
}

#[test]
fn a_forgotten_equation_is_named() {
    let plant = plant!(|x, u| [x[1] + u], x[0].square() + u.square());
    assert_eq!(pose(&plant, &[(-1.0, 1.0); 2], 1.0), Err(ProblemError::NotANumber("the equation of `y`".into())));
}

#[test]
fn the_rest_point_trades_the_goal_against_the_effort() {
    // At rest u = x, and (x − 3)² + x²/2 is least at 2; a limit of 1.5 holds it short of that.
    let plant = plant!(|x, u| [u - x[0]], (x[0] - 3.0).square() + u.square() * 0.5);
    for (limit, wanted) in [(5.0, 2.0), (f64::INFINITY, 2.0), (1.5, 1.5)] {
        let (rest, tied) = RestSolver::new(&pose(&plant, &[(-1.0, 1.0)], limit).unwrap(), &[]).search(&[]).unwrap();
        assert!((rest.state[0] - wanted).abs() < 1e-7 && (rest.control[0] - wanted).abs() < 1e-7 && !tied);
    }
}

#[test]
fn the_deepest_well_wins_and_a_tie_goes_to_the_nearest() {
    let tilted =
        plant!(|x, u| [u + x[0] * 0.0], (x[0].square() - 1.0).square() + (x[0] + 1.0).square() * 0.05 + u.square());
    let level = plant!(|x, u| [u + x[0] * 0.0], (x[0].square() - 1.0).square() + u.square());
    let search = |problem: Result<Problem, _>| RestSolver::new(&problem.unwrap(), &[]).search(&[]).unwrap();
    let (deepest, nearest) = (search(pose(&tilted, &[(-1.2, 2.0)], 1.0)), search(pose(&level, &[(-1.2, 2.0)], 1.0)));
    assert!((deepest.0.state[0] + 1.0).abs() < 1e-7 && !deepest.1);
    assert!((nearest.0.state[0] - 1.0).abs() < 1e-7 && nearest.1);
}

#[test]
fn each_missing_rest_point_has_its_cause() {
    let search = |problem: Problem| RestSolver::new(&problem, &problem.all_limits()).search(&[]).unwrap_err();
    let falling = plant!(|x, u| [x[1], u - 9.81], x[0].square() + u.square());
    assert_eq!(search(pose(&falling, &[(-1.0, 1.0); 2], 5.0).unwrap()), RestError::Drifts("y".into()));
    let greedy = plant!(|x, u| [u + x[0] * 0.0], u.square() - x[0]);
    assert_eq!(search(pose(&greedy, &[(-1.0, 1.0)], 1.0).unwrap()), RestError::Unbounded("x".into()));
    let mut fenced = pose(&greedy, &[(-1.0, 1.0)], 1.0).unwrap();
    fenced.states[0].limits = Interval::new(-2.0, 2.0);
    assert!((RestSolver::new(&fenced, &fenced.all_limits()).search(&[]).unwrap().0.state[0] - 2.0).abs() < 1e-7);
}
